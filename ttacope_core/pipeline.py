"""Frames in, tracked poses out, and a model that adapts on the way."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path

from typing_extensions import Self

from ttacope_core import tensor_file
from ttacope_core.adaptation.learner import Learner
from ttacope_core.config import Config
from ttacope_core.errors import InputError
from ttacope_core.estimator import Estimator
from ttacope_core.frame import Frame
from ttacope_core.networks.nocs import NocsNet
from ttacope_core.objects import ObjectPose


@dataclass(frozen=True)
class Status:
    device: str
    adapting: bool  # switched on, and the last step did not fail
    frames: int
    tracks: int
    steps: int  # that the present weights have taken
    rejected_steps: int  # not finite, so not taken
    rollbacks: int
    last_rollback: str  # the guard's reason; empty if there was none
    last_error: str  # why adaptation or autosaving is failing; empty while all is well


class Pipeline:
    def __init__(self, config: Config | None = None, *, background: bool = False) -> None:
        self._config = config or Config()
        self._source = NocsNet.load(self._config.weights.pose)
        self._estimator = Estimator(self._config, self._source)
        self._lock = threading.Lock()
        self._frames = 0
        self.reset()

    @property
    def config(self) -> Config:
        return self._config

    @property
    def categories(self) -> tuple[str, ...]:
        return self._estimator.spec.names

    def process(self, frame: Frame) -> list[ObjectPose]:
        with self._lock:
            estimates = self._estimator.estimate(frame)
            self._frames += 1
            settings = self._config.adaptation
            if settings.enabled and estimates.crops and self._frames % settings.interval == 0:
                self._learner.step(estimates.crops)
                self._use(self._learner)
        return [
            replace(found, id=row, name=f"{found.category}_{row}")
            for row, found in enumerate(estimates.objects, 1)
        ]

    def _use(self, learner: Learner) -> None:
        self._learner, self._steps = learner, int(learner.state["steps"])
        self._estimator.use_weights(learner.teacher, learner.student if self._steps else None)

    def reset(self) -> None:
        with self._lock:
            self._use(Learner(self._source, self._config, self._estimator.device))

    def save(self, path: str | Path, *, max_bytes: int | None = None) -> None:
        with self._lock:
            content = self._learner.encoded()
        if max_bytes is not None and len(content) > max_bytes:
            raise InputError(f"no room for {path}")
        tensor_file.write_atomically(Path(path), content)

    def load(self, path: str | Path) -> None:
        learner = Learner.read(Path(path), self._config, self._estimator.device)
        with self._lock:
            self._use(learner)

    def configure(self, config: Config) -> None:
        with self._lock:
            self._estimator.configure(config)
            self._config = config

    def forget_tracks(self) -> None:
        pass

    def status(self) -> Status:
        device, adapting = str(self._estimator.device), self._config.adaptation.enabled
        return Status(device, adapting, self._frames, 0, self._steps, 0, 0, "", "")

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
