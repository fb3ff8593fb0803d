"""One frame's poses, before tracking: masks, crops, both networks and their ensemble."""

import ctypes
import platform
import weakref
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import torch

from ttacope_core.compute.graphs import CudaGraphFunction
from ttacope_core.compute.inference_copy import InferenceCopy, inference_dtype
from ttacope_core.compute.streams import leased_stream
from ttacope_core.config import Config, Ensemble
from ttacope_core.errors import InputError
from ttacope_core.estimation.ensemble import pose_ensemble
from ttacope_core.estimation.selection import PoseBatch, measure, report
from ttacope_core.frame import Frame
from ttacope_core.geometry.crops import Crops, crop_objects
from ttacope_core.geometry.images import Images
from ttacope_core.networks.nocs import NocsNet, Prediction
from ttacope_core.objects import ObjectPose
from ttacope_core.segmentation.segmenter import Candidates, Segmenter

# Objects at a time. CUDA graphs are recorded for just these counts, ahead of need, and smaller
# groups are padded. A CPU goes by the small one, whose activations stay in its cache.
FEW, MANY = 8, 24


@dataclass(frozen=True)
class _Fixed:
    """The settings that are compiled into a graph."""

    rho: float
    rule: Ensemble
    shares_encoder: bool


@dataclass(frozen=True)
class Estimates:
    objects: list[ObjectPose]  # filtered, the best first, without track ids
    candidates: Crops | None = None  # on the device: every mask's crop, reported or not
    rows: tuple[int, ...] = ()  # of `candidates`, for each of `objects`

    @cached_property
    def crops(self) -> Crops | None:
        """Row for row with `objects`; None when there are none."""
        if self.candidates is None or not self.rows:
            return None
        return self.candidates[torch.tensor(self.rows).to(self.candidates.width.device)]


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("setting 'device' is cuda, but PyTorch finds no CUDA device")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _follows_masks(config: Config) -> bool:
    when = config.tracking.follow_masks
    wanted = when == "always" or (when == "adapting" and config.adaptation.enabled)
    return wanted and config.tracking.enabled


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the kernel, and faulting them back in costs 15% of a frame."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 128 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 16 << 20)  # above a frame's, below a model's


class Estimator:
    """Holds private inference copies of the networks. Call it from one thread at a time."""

    def __init__(self, config: Config, source: NocsNet) -> None:
        self.device = pick_device(config.device)
        if self.device.type == "cpu":
            _keep_freed_memory()
        self.spec = source.spec
        self.configure(config)
        dtype = inference_dtype(config.precision, self.device)
        self._segmenter = Segmenter(config, self.spec.names, self.device, dtype)
        self._teacher, self._student = (
            InferenceCopy(source, self.device, dtype, config.precision == "auto") for _ in range(2)
        )
        self._has_student = False
        self._encoder_of: weakref.ref[NocsNet] | None = None  # whose encoder serves both networks
        self._locate = CudaGraphFunction(
            self._locate_group, self.device, source.FIXED_SHAPES, urgent=True
        )
        self._beside = leased_stream(self, self.device, True) if self._locate.enabled else None
        self._recorded_for: Hashable = None

    def configure(self, config: Config) -> None:
        """Takes over the filter and solver settings."""
        for name in config.filter.categories:
            if name not in self.spec.names:
                raise InputError(
                    f"setting 'filter.categories': the weights know no '{name}', "
                    f"only {', '.join(self.spec.names)}"
                )
        self._config = config

    def use_weights(
        self, teacher: NocsNet, student: NocsNet | None, same_encoder: bool = False
    ) -> None:
        """Copies the weights in. Without a student, as before any step, one network runs.

        `same_encoder` promises that the two have equal encoders, which never learn.
        """
        skipped = ("encoder.",) if same_encoder else ()
        is_known = self._encoder_of is not None and self._encoder_of() is teacher
        self._teacher.refresh(teacher, skipped if is_known else ())
        if student is not None:
            self._student.refresh(student, skipped)
        self._has_student = student is not None
        self._encoder_of = weakref.ref(teacher) if same_encoder else None

    @torch.no_grad()
    def estimate(self, frame: Frame) -> Estimates:
        images = Images.from_frame(frame, self.device)
        follow = _follows_masks(self._config)
        found, pending = self._segmenter.segment(frame, images, self._config.filter, follow)
        is_shared = self._encoder_of is not None
        settings = _Fixed(self._config.solver.rho, self._config.adaptation.ensemble, is_shared)
        self._record_ahead(images, found, settings)
        # A GPU is given the first group before the count is known, so that it never stands idle.
        ahead = self._locate.enabled and len(found) > 0
        groups = [self._run(images, found[:FEW], settings)] if ahead else []
        if not (count := int(pending)):
            return Estimates([])
        size = MANY if self._locate.enabled else FEW
        for start in range(FEW * ahead, count, size):
            groups.append(self._run(images, found[start : min(start + size, count)], settings))
        if self.device.type == "cuda":
            torch.cuda.current_stream().synchronize()
        crops, measured = zip(*groups, strict=True)
        rows, objects = report(
            PoseBatch.concatenate(measured), count, self.spec, self._config, frame.stamp
        )
        return Estimates(objects, Crops.concatenate(crops)[:count], tuple(rows))

    def _run(self, images: Images, group: Candidates, settings: _Fixed) -> tuple[Crops, PoseBatch]:
        """The crops on the device, and the measurements on their way to the host; both padded."""
        if self._locate.enabled and len(group) not in (FEW, MANY):
            group = group.zero_padded(FEW if len(group) < FEW else MANY)
        crops, measured = self._locate(images, group, self._has_student, settings)
        measured = measured.map(lambda tensor: tensor.to("cpu", non_blocking=True))
        return crops.map(torch.clone) if self._locate.enabled else crops, measured

    def _record_ahead(self, images: Images, found: Candidates, settings: _Fixed) -> None:
        """So that neither more objects nor the first adaptation step stalls a frame."""
        shapes = (images.depth.shape, found.masks.maps.shape[1:], settings)
        if self._locate.enabled and shapes != self._recorded_for:
            for count, has_student in product((MANY, FEW), (True, False)):
                self._locate(images, found[:0].zero_padded(count), has_student, settings)
            self._recorded_for = shapes

    def _locate_group(
        self, images: Images, found: Candidates, has_student: bool, settings: _Fixed
    ) -> tuple[Crops, PoseBatch]:
        side = self._teacher.network.CROP_SIDE
        crops = crop_objects(images, found.masks, found.probabilities.argmax(1), side)
        encoded = self._teacher.network.encode_image(crops) if settings.shares_encoder else None
        teacher, student = (
            self._both(crops, encoded)
            if has_student
            else (self._teacher.network(crops, encoded), None)
        )
        verdict = pose_ensemble(crops, teacher, student, settings.rho, settings.rule)
        return crops, measure(found, crops, verdict)

    def _both(
        self, crops: Crops, encoded: tuple[torch.Tensor, ...] | None
    ) -> tuple[Prediction, Prediction]:
        """Side by side on a GPU, which one small network leaves mostly idle."""
        if self._beside is None:
            return self._teacher.network(crops, encoded), self._student.network(crops, encoded)
        main = torch.cuda.current_stream()
        self._beside.wait_stream(main)
        with torch.cuda.stream(self._beside):
            student = self._student.network(crops, encoded)
        teacher = self._teacher.network(crops, encoded)
        main.wait_stream(self._beside)
        return teacher, student
