"""One frame's poses, from that frame alone: masks, crops, both networks and their ensemble."""

import copy
from dataclasses import dataclass

import torch

from ttacope_core.config import Config
from ttacope_core.ensemble import pose_ensemble
from ttacope_core.errors import InputError
from ttacope_core.frame import Frame
from ttacope_core.geometry.crops import Crops, crop_objects
from ttacope_core.geometry.images import Images
from ttacope_core.networks.nocs import NocsNet
from ttacope_core.objects import ObjectPose
from ttacope_core.report import measure, report
from ttacope_core.segmentation.segmenter import Segmenter


@dataclass(frozen=True)
class Estimates:
    objects: list[ObjectPose]  # filtered, the best first, without track ids
    crops: Crops | None  # on the device, row for row with `objects`; None when there are none
    candidates: Crops | None = None  # every mask's crop, reported or not, for the guard


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("setting 'device' is cuda, but PyTorch finds no CUDA device")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


class Estimator:
    """Holds private inference copies of the networks. Call it from one thread at a time."""

    def __init__(self, config: Config, source: NocsNet) -> None:
        self.device = pick_device(config.device)
        self.spec = source.spec
        self.configure(config)
        self._segmenter = Segmenter(config, self.spec.names, self.device)
        self._teacher = copy.deepcopy(source).to(self.device).eval()
        self._student = copy.deepcopy(self._teacher)
        self._has_student = False

    def configure(self, config: Config) -> None:
        """Takes over the filter and solver settings."""
        for name in config.filter.categories:
            if name not in self.spec.names:
                raise InputError(
                    f"setting 'filter.categories': the weights know no '{name}', "
                    f"only {', '.join(self.spec.names)}"
                )
        self._config = config

    def use_weights(self, teacher: NocsNet, student: NocsNet | None) -> None:
        """Copies the weights in. Without a student, as before any step, one network runs."""
        self._teacher.load_state_dict(teacher.state_dict())
        if student is not None:
            self._student.load_state_dict(student.state_dict())
        self._has_student = student is not None

    @torch.no_grad()
    def estimate(self, frame: Frame) -> Estimates:
        images = Images.from_frame(frame, self.device)
        found = self._segmenter.segment(frame, images, self._config.filter)
        if found is None:
            return Estimates([], None)
        category = found.probabilities.argmax(1)
        crops = crop_objects(images, found.masks, category, self._teacher.CROP_SIDE)
        student = self._student(crops) if self._has_student else None
        rho, rule = self._config.solver.rho, self._config.adaptation.ensemble
        verdict = pose_ensemble(crops, self._teacher(crops), student, rho, rule)
        measured = measure(found, crops, verdict).to(torch.device("cpu"))
        rows, objects = report(measured, self.spec, self._config, frame.stamp)
        return Estimates(objects, crops[rows] if rows else None, crops)
