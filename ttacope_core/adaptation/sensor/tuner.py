"""Watches the depth camera, and has the networks tuned to it once if it is unfamiliar."""

import logging
import os
import pickle
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from ttacope_core.adaptation.sensor.faults import DepthFaults, measure_faults
from ttacope_core.frame import Frame
from ttacope_core.networks.nocs import NocsNet
from ttacope_core.segmentation.mask_rcnn import MaskRcnn

SAMPLES, STRIDE = 8, 4  # frames that are measured; frames from one to the next
PAUSE = 900  # frames, after which a familiar camera is measured again
TRAINING = "ttacope_core.adaptation.sensor.training"
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Job:
    faults: DepthFaults
    steps: int


@dataclass(frozen=True, eq=False)
class Tuning:
    """It has networks only if they beat the source's on scenes that they were not trained on."""

    report: str
    steps: int = 0
    pose: NocsNet | None = None
    segmenter: MaskRcnn | None = None


class SensorTuner:
    """Training has its own process, at the lowest priority. Only offline do frames wait for it."""

    def __init__(self, is_live: bool) -> None:
        self._is_live = is_live
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = ThreadPoolExecutor(1, "ttacope-tuning")
        self.reset()

    def reset(self) -> None:
        """Stops any training, and starts to watch again."""
        if self._process is not None:
            self._process.kill()
        self.report, self.error, self._wait = "not measured", "", 1
        self._samples: list[DepthFaults] = []
        self._result: Future[Tuning] | None = None
        self._is_done = False

    @property
    def is_training(self) -> bool:
        return self._result is not None

    def advance(self, frame: Frame, steps: int) -> Tuning | None:
        """Takes in a frame. Returns the networks to go on with, once, if tuning has won."""
        if self._result is None and not self._is_done and (faults := self._watch(frame)):
            self.report = f"{faults}; tuning to it"
            _log.warning("unfamiliar depth camera: %s, which takes a few minutes", self.report)
            self._start(Job(faults, steps))
        if self._result is None or (self._is_live and not self._result.done()):
            return None
        result, self._result, self._is_done = self._result, None, True
        try:
            tuning = result.result()
        except ChildProcessError as error:
            self.report = self.error = str(error)
            return None
        self.report = tuning.report
        return tuning if tuning.pose else None

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
        self._thread.shutdown()

    def _watch(self, frame: Frame) -> DepthFaults | None:
        self._wait -= 1
        if self._wait > 0:
            return None
        if (sample := measure_faults(frame)) is None:
            self._wait = STRIDE * (1 if self._samples else SAMPLES)
            return None
        self._samples.append(sample)
        self._wait = STRIDE
        if len(self._samples) < SAMPLES:
            return None
        faults, self._samples, self._wait = DepthFaults.pooled(self._samples), [], PAUSE
        self.report = f"{faults}; familiar"
        return faults if faults.is_unfamiliar else None

    def _start(self, job: Job) -> None:
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        environment |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
        pipe = subprocess.PIPE
        process = self._process = subprocess.Popen(
            [sys.executable, "-m", TRAINING], stdin=pipe, stdout=pipe, stderr=pipe, env=environment
        )

        def finish() -> Tuning:
            output, errors = process.communicate(pickle.dumps(job))
            if process.returncode:
                last = errors.decode(errors="replace").strip().rpartition("\n")[2]
                cause = last[:300] or f"exit status {process.returncode}"
                raise ChildProcessError(f"tuning to the depth camera failed: {cause}")
            return pickle.loads(output)

        self._result = self._thread.submit(finish)
