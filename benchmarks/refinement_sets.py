"""What `refinement.py` measures on, and how it scores."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from ttacope_core.compute.devices import pick_device
from ttacope_core.config import Config
from ttacope_core.frame import Frame, Instances
from ttacope_core.geometry.images import Images, Masks
from ttacope_core.geometry.oriented_boxes import box_of
from ttacope_core.geometry.symmetry import SYMMETRIES
from ttacope_core.objects import ObjectPose
from ttacope_core.refinement.actions import Poses
from ttacope_core.refinement.appearance import Appearance
from ttacope_core.refinement.boxes import poses_of
from ttacope_core.refinement.episodes import Refiner
from ttacope_core.refinement.observation import no_masks
from ttacope_core.refinement.policy import Policy
from ttacope_core.refinement.surfels import Shapes
from ttacope_core.segmentation.given import given_masks
from ttacope_core.sources import open_source
from ttacope_core.sources.writers import write_folder
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.waving import render_waving
from ttacope_core.training.refiner.cases import Cases, draw_cases
from ttacope_core.training.refiner.errors import displaced, errors, spins_freely

CPU = torch.device("cpu")
IN_HAND = "ho3d_mug_in_hand"
AT_ONCE = 25
Method = Callable[[Images, Masks, Shapes, Poses], Poses]


@cache
def synthetic_cases(seed: str, count: int, mesh: bool) -> list[Cases]:
    """One view each of objects that training never drew; the shape is made from other views."""
    library, rng = ShapeLibrary(f"benchmark {seed}", 40), Rng(f"benchmark {seed}")
    renderer = Renderer(library, CPU, f"benchmark {seed}", 256)
    torch.manual_seed(0)
    cases = [draw_cases(library, renderer, rng, float(mesh))[:1] for _ in range(count)]
    return [Cases.concatenate(cases[i : i + AT_ONCE]) for i in range(0, count, AT_ONCE)]


def real_cases(data: Path) -> Iterator[Cases]:
    """Every third frame's objects, with shapes from the labels of the sequence's first frame."""
    for folder in [data / "sequences" / IN_HAND, *sorted(data.glob("sequences/ycbv*"))]:
        source = open_source(folder, masks=True)
        first, labels = source.sample(0)
        shapes = {label.id: _labelled_shape(first, label) for label in labels}
        for index in range(3, len(source), 3):
            frame, labels = source.sample(index)
            for label in labels:
                ids, masks = given_masks(frame.instances, [label.id])
                if ids and label.id in shapes:
                    images, symmetry = Images.from_frame(frame, CPU), symmetry_of(label)
                    unused = torch.zeros(1)
                    yield Cases(
                        images, masks, unused, shapes[label.id], pose(label), symmetry, unused
                    )


def _labelled_shape(frame: Frame, label: ObjectPose) -> Shapes:
    rows, columns = np.nonzero((frame.instances.ids == label.id) & (frame.depth > 0))
    rays = np.stack([columns, rows, np.ones_like(rows)], 1) @ np.linalg.inv(frame.K).T
    points = rays * frame.depth[rows, columns, None]
    inside = (
        np.abs((points - label.position) @ label.camera_from_object[:3, :3]) < 0.55 * label.size
    )
    points = np.random.RandomState(0).permutation(points[inside.all(1)])[:1024]
    appearance = Appearance()
    appearance.add(
        frame, replace(label, points=points, has_handle=label.category == "mug"), box(label), 0
    )
    return appearance.shape()


def waving_folders(options: argparse.Namespace) -> list[Path]:
    folders = [options.output / f"waving_{seed}" for seed in range(options.clips)]
    for seed, folder in enumerate(folders):
        if not folder.exists():
            write_folder(folder, render_waving(seed, 30, size=(360, 480)))
    return folders


def undetected(frame: Frame) -> Frame:
    return replace(frame, instances=Instances(np.zeros(frame.depth.shape, np.uint8), {}))


def box(found: ObjectPose) -> np.ndarray:
    found = replace(found, has_handle=found.category == "mug")
    return box_of(found)


def pose(found: ObjectPose) -> Poses:
    return poses_of(box(found)[None])


def symmetry_of(label: ObjectPose) -> torch.Tensor:
    return torch.tensor([SYMMETRIES.index(label.symmetry)])


def refiner_of(config: Config, weights: str | Path | None = None) -> Refiner:
    policy = Policy.load(config.weights.refiner if weights is None else weights)
    return Refiner(policy, pick_device(config.device), config.precision)


def acting(refiner: Refiner) -> Method:
    def method(*inputs: Images | Masks | Shapes | Poses) -> Poses:
        return refiner.refine(*(part.to(refiner.device) for part in inputs)).poses.to(CPU)

    return method


def converged(
    method: Method, batches: list[Cases], masked: bool, degrees: float, metres: float
) -> np.ndarray:
    """Percent within 2 cm and 5 degrees, 10 degrees, and 5 with an oval object's yaw counted."""
    torch.manual_seed(1)  # every method gets the same starts
    ends = []
    for cases in batches:
        ones = torch.ones(len(cases))
        starts = displaced(cases.truth, ones * degrees, ones * metres, spins_freely(cases.symmetry))
        masks = cases.masks if masked else no_masks(len(cases), CPU)
        found = method(cases.images, masks, cases.shapes, starts)
        ends.append(scored(found, cases.truth, cases.symmetry))
    turn, shift, with_yaw = np.hstack(ends)
    return 100 * (np.array([turn < 5, turn < 10, with_yaw < 5]) & (shift < 0.02)).mean(1)


def scored(found: Poses, truth: Poses, symmetry: torch.Tensor) -> np.ndarray:
    """(3, N): degrees by `ttacope eval`'s rule, metres, and degrees with an oval object's yaw."""
    is_oval = symmetry == SYMMETRIES.index("half_turn")
    by_axis = torch.where(is_oval, SYMMETRIES.index("continuous"), symmetry)
    return torch.stack([*errors(found, truth, by_axis), errors(found, truth, symmetry)[0]]).numpy()
