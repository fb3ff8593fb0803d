"""One adapting model: what it learns from and when, and its checkpoint."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import BaseModel, Field, ValidationError
from scipy.special import expit
from torch import Tensor
from typing_extensions import Self

from ttacope_core.adaptation import compaction
from ttacope_core.adaptation.duplicate_views import DuplicateViewFilter
from ttacope_core.adaptation.guard import Guard, compare
from ttacope_core.adaptation.learner import Learner
from ttacope_core.adaptation.objectives import AdaptationBatch
from ttacope_core.adaptation.replay_buffer import BufferedView, ReplayBuffer, fused_batch_from
from ttacope_core.adaptation.sensor.tuner import Tuning
from ttacope_core.compute.graphs import CudaGraphFunction
from ttacope_core.compute.streams import SideStream
from ttacope_core.config import Config
from ttacope_core.errors import InputError
from ttacope_core.estimation.estimator import Estimates, Estimator
from ttacope_core.estimation.score import OBJECTNESS
from ttacope_core.geometry.crops import Crops
from ttacope_core.io import tensor_file
from ttacope_core.networks.nocs import NocsNet
from ttacope_core.networks.pose import PoseNet
from ttacope_core.networks.spec import NetworkSpec
from ttacope_core.segmentation.mask_rcnn import MaskRcnn
from ttacope_core.tracking.fusion import View

KIND = "checkpoint"
MIN_CERTAINTY = 0.6  # that a thing is an object at all
MIN_INLIER_SHARE = 0.75  # of an object that is to label itself from one view
MAX_OBJECTS = 8  # of one frame, in a step or a check

MIN_NEED = 0.15  # of a fused batch, which is a typical error of 2 degrees
ACTIVE = "active"
NO_NEW_VIEWS = "idle: no new view of an object that is sure enough to label"
NOTHING_TO_LEARN = "idle: single views already agree with the fused poses"

AnyBatch = TypeVar("AnyBatch", bound=AdaptationBatch)


@dataclass(frozen=True, eq=False)
class Progress:
    """Replaced, whole, whenever the model changes."""

    steps: int = 0
    rejected_steps: int = 0
    rollbacks: int = 0
    last_rollback: str = ""


class _Tuned(BaseModel):
    """What a checkpoint says of its tuning to a depth camera."""

    report: str = Field(max_length=1000)
    steps: int = Field(ge=1)
    spec: NetworkSpec  # the segmenter's


def _part(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


def _certain(estimates: Estimates) -> list[int]:
    """Places in `estimates.rows`. Learning a false detection would make it score higher."""
    found = estimates.sightings[estimates.rows]
    certainty = found["detection"] * found["given_score"] * expit(found["cues"][:, OBJECTNESS])
    return np.flatnonzero((certainty >= MIN_CERTAINTY) & (found["coverage"] > 0)).tolist()


class Adapter:
    """Adapts one model: picks what to learn from, takes the steps, and makes checkpoints.

    `plan`, `remember` and `sync_weights` are for the frame's thread; a plan may run on another.
    """

    def __init__(
        self, source: NocsNet, config: Config, device: torch.device, tuning: Tuning | None = None
    ) -> None:
        """With a `tuning`, `source` is its pose network: what is kept to, and rolled back to."""
        self.spec, self.tuning = source.spec, tuning
        self.progress, self.activity = Progress(tuning.steps if tuning else 0), NO_NEW_VIEWS
        self.synced: Progress | None = None
        self._learner = Learner(source, config, device)
        self._buffer, self._duplicates, self._guard = ReplayBuffer(), DuplicateViewFilter(), Guard()
        # Batch statistics rule out padding, and so a fixed shape.
        graphs = source.FIXED_SHAPES and config.adaptation.batch_norm == "frozen"
        self._step = CudaGraphFunction(self._learner.step, device, graphs)
        comparison = partial(compare, self._learner.networks_on, config.solver.rho)
        self._compare = CudaGraphFunction(comparison, device, graphs)
        self._waited = torch.zeros(2, dtype=torch.int64)  # frames since a step; turns since a check
        self._lock = threading.Lock()
        self._stream = SideStream(device)

    @classmethod
    def read(cls, path: Path, config: Config, device: torch.device) -> Self:
        saved, details = tensor_file.read(path, KIND)
        saved = compaction.restored(saved, details.get("unchanged"))
        network, tuning = PoseNet.restore(details.get("spec"), _part(saved, "source."), path), None
        if "tuning" in details:
            try:
                tuned = _Tuned.model_validate(details["tuning"])
            except ValidationError:
                raise InputError(f"{path} is damaged: its 'tuning' cannot be read") from None
            segmenter = MaskRcnn.restore(tuned.spec, _part(saved, "segmenter."), path)
            tuning = Tuning(tuned.report, tuned.steps, network, segmenter)
        adapter = cls(network.using(config.weights.sparse_backend), config, device, tuning)
        for name, tensor in adapter._tensors().items():
            if name not in saved or saved[name].shape != tensor.shape:
                raise InputError(f"{path} is not a whole {KIND}: it has no fitting '{name}'")
            if name.startswith(("adam_square.", "steps")) and (saved[name] < 0).any():
                raise InputError(f"{path} is damaged: '{name}' is negative")
            tensor.copy_(saved[name])
        adapter._learner.choose_what_learns()
        adapter._count_steps()
        return adapter

    def encode(self, compact: bool = False) -> bytes:
        """The checkpoint, as it is between two steps. It holds no remembered views."""
        with self._locked():
            tensors = {name: t.to("cpu", copy=True) for name, t in self._tensors().items()}
        details: dict[str, Any] = {"spec": self.spec.model_dump()}
        if compact:
            tensors, unchanged = compaction.compacted(tensors)
            details |= {"format_version": 2, "unchanged": unchanged}
        if (tuning := self.tuning) and tuning.segmenter:
            tensors |= tuning.segmenter.state_dict(prefix="segmenter.")
            tuned = _Tuned(report=tuning.report, steps=tuning.steps, spec=tuning.segmenter.spec)
            details |= {"format_version": 2, "tuning": tuned.model_dump()}
        return tensor_file.encode(KIND, tensors, details)

    def _tensors(self) -> dict[str, Tensor]:
        own = {"guard": self._guard.window, "repeats": self._duplicates.thumbnails}
        return {**self._learner.tensors(), **own, "waited": self._waited}

    @property
    def source(self) -> NocsNet:
        return self._learner.source

    @property
    def segmenter(self) -> MaskRcnn | None:
        """None for the configured one."""
        return self.tuning.segmenter if self.tuning else None

    @property
    def _has_learned(self) -> bool:
        """Whether student and teacher have left the source."""
        return self.progress.steps > (self.tuning.steps if self.tuning else 0)

    def starts_from(self, network: NocsNet) -> bool:
        own, other = self.source.state_dict(), network.state_dict()
        return self.spec == network.spec and all(x.cpu().equal(other[k]) for k, x in own.items())

    def sync_weights(self, estimator: Estimator, wait: bool) -> bool:
        """Gives the estimator the newest finished weights. True if they were rolled back."""
        if self.synced is self.progress or not self._lock.acquire(blocking=wait):
            return False
        try:
            earlier, self.synced = self.synced, self.progress
            learner, settings = self._learner, self._learner.config.adaptation
            use = partial(estimator.use_weights, same_encoder=learner.holds_encoder)
            if not self._has_learned:
                use(learner.teacher, None)
            elif learner.method.has_ensemble and settings.ensemble_for != "labels":
                use(learner.teacher, learner.student)
            else:
                use(learner.student, None)
            self._stream.wait_for_caller()
        finally:
            self._lock.release()
        if earlier is None or earlier.rollbacks == self.synced.rollbacks:
            return False
        self._buffer = ReplayBuffer()  # its labels came from the weights that were dropped
        return True

    def remember(self, estimates: Estimates, views: Mapping[int, View]) -> None:
        if estimates.candidates is not None and self._learner.method.is_anchored:
            for place in _certain(estimates) if views else ():
                if view := views.get(row := estimates.rows[place]):
                    crops = estimates.candidates[row : row + 1]
                    self._buffer.add(crops, view, estimates.objects[place])

    def plan(
        self, estimates: Estimates, circled: frozenset[int], config: Config, idle: bool
    ) -> Callable[[], bool] | None:
        """Counts a frame. If a step is due and can start, the work, which says if it took one."""
        settings = config.adaptation
        frames, turns = (self._waited + 1).tolist()
        if frames < settings.interval or not idle or self.synced is not self.progress:
            self._waited[0] = frames
            return None
        check_crops = None
        if self._learner.method.is_anchored and settings.guard.enabled and self._has_learned:
            # Not only the reported objects: a ruined model reports none.
            check_crops = estimates.candidates if turns >= settings.guard.interval else None
        self._waited[0], self._waited[1] = 0, turns if check_crops is None else 0
        self._stream.wait_for_caller()
        return partial(
            self._work, estimates, circled, self._buffer.draw(settings.replays), check_crops
        )

    def _work(
        self,
        estimates: Estimates,
        circled: frozenset[int],
        drawn: list[list[BufferedView]],
        check_crops: Crops | None,
    ) -> bool:
        with self._locked():
            if check_crops is not None and (
                reason := self._rollback_reason(check_crops[:MAX_OBJECTS])
            ):
                self._learner.roll_back()
                self._guard, self._duplicates = Guard(), DuplicateViewFilter()
                self._count_steps(reason)
                return False
            fused = list(filter(None, map(fused_batch_from, drawn)))
            batches: list[AdaptationBatch] = [batch for batch in fused if batch.need > MIN_NEED]
            if fused:
                self.activity = ACTIVE if batches else NOTHING_TO_LEARN
            elif batch := self._single_views(estimates, circled):
                batches, self.activity = [self._padded(batch)], ACTIVE
            else:
                self.activity = NO_NEW_VIEWS
            for batch in batches:
                self._step(batch)
                self._count_steps()
            return bool(batches)

    def _single_views(
        self, estimates: Estimates, circled: frozenset[int]
    ) -> AdaptationBatch | None:
        """Objects that the camera circles wait for fused labels; their own would undo those."""
        crops = estimates.crops
        if crops is not None and self._learner.method.is_anchored:
            trusted = [
                place
                for place in _certain(estimates)
                if estimates.objects[place].inlier_share >= MIN_INLIER_SHARE
                and estimates.rows[place] not in circled
            ]
            crops = crops[self._duplicates.admit(crops, trusted, MAX_OBJECTS)]
        return AdaptationBatch(crops, torch.ones_like(crops.width)) if crops else None

    def _rollback_reason(self, crops: Crops) -> str:
        padded = self._padded(AdaptationBatch(crops, torch.ones_like(crops.width))).crops
        return self._guard.rollback_reason(self._compare(padded)[: len(crops)].cpu())

    def _padded(self, batch: AnyBatch) -> AnyBatch:
        """On CUDA, to a power of two, so that a few graphs serve any number of objects."""
        if not self._step.enabled:
            return batch
        return batch.padded(max(1 << (len(batch) - 1).bit_length(), MAX_OBJECTS))

    def _count_steps(self, rollback: str = "") -> None:
        progress = self.progress
        if rollback:
            progress = replace(progress, rollbacks=progress.rollbacks + 1, last_rollback=rollback)
        steps, rejected = int(self._learner.steps), int(self._learner.rejected)
        steps += self.tuning.steps if self.tuning else 0
        self.progress = replace(progress, steps=steps, rejected_steps=rejected)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Sole use of the learner, on its own stream, after all that the frames have queued."""
        with self._lock, self._stream.entered():
            yield
