"""One frame's poses, before tracking: masks, crops, both networks and their ensemble."""

import weakref
from dataclasses import dataclass
from functools import cached_property, partial

import torch

from ttacope_core.compute.batch import Batch
from ttacope_core.compute.devices import pick_device
from ttacope_core.compute.grouped import GroupedFunction
from ttacope_core.compute.inference_copy import InferenceCopy
from ttacope_core.compute.streams import SideBySide
from ttacope_core.config import Config, Ensemble
from ttacope_core.errors import InputError
from ttacope_core.estimation.ensemble import pose_ensemble
from ttacope_core.estimation.selection import PoseBatch, measure, select_objects
from ttacope_core.frame import Frame
from ttacope_core.geometry.crops import Crops, crop_objects
from ttacope_core.geometry.images import Images
from ttacope_core.networks.nocs import NocsNet
from ttacope_core.objects import ObjectPose
from ttacope_core.segmentation.segmenter import Candidates, Segmenter


@dataclass(frozen=True)
class _Fixed:
    """The settings that are compiled into a graph."""

    rho: float
    rule: Ensemble
    shares_encoder: bool
    has_student: bool


@dataclass(frozen=True, eq=False)
class _Located(Batch):
    crops: Crops
    poses: PoseBatch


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


def _follows_masks(config: Config) -> bool:
    when = config.tracking.follow_masks
    wanted = when == "always" or (when == "adapting" and config.adaptation.enabled)
    return wanted and config.tracking.enabled


class Estimator:
    """Estimates one frame's poses, with its own copies of the networks. Not thread-safe."""

    def __init__(self, config: Config, source: NocsNet) -> None:
        self.device = pick_device(config.device)
        self.spec = source.spec
        self.configure(config)
        self._segmenter = Segmenter(config, self.spec.names, self.device)
        self._teacher, self._student = (
            InferenceCopy(source, self.device, config.precision, integers=True) for _ in range(2)
        )
        self._has_student = False
        self._encoder_of: weakref.ref[NocsNet] | None = None  # whose encoder serves both networks
        self._locate = GroupedFunction(self._locate_group, self.device, source.FIXED_SHAPES)
        self._side_by_side = SideBySide(self.device)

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
        """The objects in `frame` that can be trusted and were asked for."""
        config, images = self._config, Images.from_frame(frame, self.device)
        found, count = self._segmenter.segment(frame, images, config.filter, _follows_masks(config))
        fixed = partial(
            _Fixed, config.solver.rho, config.adaptation.ensemble, self._encoder_of is not None
        )
        self._locate.prepare(images, found, [fixed(True), fixed(False)])
        if not int(count):
            return Estimates([])
        located = self._locate(images, found[: int(count)], fixed(self._has_student))
        rows, objects = select_objects(located.poses, self.spec, config, frame.stamp)
        return Estimates(objects, located.crops, tuple(rows))

    def _locate_group(self, images: Images, found: Candidates, settings: _Fixed) -> _Located:
        teacher, student = self._teacher.network, self._student.network
        crops = crop_objects(images, found.masks, found.probabilities.argmax(1), teacher.CROP_SIDE)
        encoded = teacher.encode_image(crops) if settings.shares_encoder else None
        taught, learning = partial(teacher, crops, encoded), partial(student, crops, encoded)
        both = self._side_by_side(taught, learning) if settings.has_student else (taught(), None)
        ensemble = pose_ensemble(crops, both[0], both[1], settings.rho, settings.rule)
        return _Located(crops, measure(found, crops, ensemble))
