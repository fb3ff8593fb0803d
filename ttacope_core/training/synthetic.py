"""Endless synthetic examples: worker processes plan scenes, and the device renders them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ttacope_core.geometry.images import Images
from ttacope_core.geometry.symmetry import SYMMETRIES
from ttacope_core.segmentation.inputs import FOCAL
from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import MIN_VISIBLE
from ttacope_core.synthesis.layout import MAX_PLACED, Placed, random_scene
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import CleanRender, Renderer, pack
from ttacope_core.synthesis.rng import Rng
from ttacope_core.training.examples import (
    NOT_A_TARGET,
    SCENE_SIZE,
    WRONG_HINTS,
    Closeups,
    Scenes,
    Truth,
)
from ttacope_core.training.workers import endless

CLOSEUP_SIDE = 160
REUSES = 3  # tracing costs more than a sensor does, so each trace serves several noisy images
VIEW_TRIES, PER_SCENE = 3, 6
MIN_CLOSEUP_VISIBLE = 0.2  # of the smallest face of its box; less is left out of the loss
CLUTTER_SHARE = 0.22  # of close-ups, to teach the network to say "none of them"


@dataclass(frozen=True)
class _Plan:
    scenes: np.ndarray
    views: np.ndarray
    faults: np.ndarray  # (REUSES, B)
    columns: dict[str, np.ndarray]


class _Planner:
    def __init__(self, library: ShapeLibrary, rng: Rng) -> None:
        self.library, self.rng = library, rng
        self.scenes: list[list[Placed]] = []
        self.views: list[Any] = []
        self.faults: list[Any] = []
        self.rows: list[dict[str, Any]] = []

    def add_view(
        self, pose: np.ndarray, focal: float, centre: tuple[float, float], whole: bool, **row: Any
    ) -> None:
        """Adds a view of the last scene."""
        sensors = [views.random_sensor(self.rng, borders=whole) for _ in range(REUSES)]
        light = views.random_light(self.rng)
        scene = len(self.scenes) - 1
        self.views.append(views.view_record(scene, pose, focal, centre, light, sensors[0][0]))
        self.faults.append([record for _, record in sensors])
        self.rows.append(row)

    def label(self, placed: Placed) -> int:
        kind = placed.entry.kind
        return self.library.spec.names.index(kind.name) + 1 if kind.category else NOT_A_TARGET

    def plan(self) -> _Plan:
        columns = {name: np.array([row[name] for row in self.rows]) for name in self.rows[0]}
        faults = np.array(self.faults, views.SENSOR).T.copy()
        return _Plan(pack(self.scenes), np.array(self.views, views.VIEW), faults, columns)


def _plan_scenes(library: ShapeLibrary, batch: int, rng: Rng) -> _Plan:
    planner = _Planner(library, rng)
    for _ in range(batch):
        layout = random_scene(library, rng)
        planner.scenes.append(layout.placed)
        first = layout.placed[0]
        if first.held:
            target, distance = first.position + rng.vector(-0.08, 0.08), rng.log(0.32, 1.0)
        else:
            target = rng.vector(-0.5, 0.5) * (layout.reach, layout.reach, 0) + (0, 0, 0.05)
            distance = layout.reach + rng.log(0.25, 1.15)
        links = [one for one in layout.placed if one.entry.kind.name == "robot_link"]
        if links and rng.chance(0.5):  # a robot's own arm often fills much of its view
            target, distance = (target + rng.choice(links).position) / 2, rng(0.5, 0.9)
        pose = views.random_viewpoint(rng, target, distance, first.held, layout.is_shelf)
        focal = FOCAL * rng(0.88, 1.14)
        labels, min_pixels = np.zeros(MAX_PLACED + 1, np.int64), np.full(MAX_PLACED + 1, np.inf)
        for column, placed in enumerate(layout.placed, 1):
            if placed.entry.kind.weight:
                depth = max((placed.position - pose[:3, 3]) @ pose[:3, 2], 0.1)
                face = placed.face_pixels(focal / depth)
                labels[column], min_pixels[column] = (
                    planner.label(placed),
                    max(40, 1.5 * MIN_VISIBLE * face),
                )
        centre = (SCENE_SIZE[1] / 2, SCENE_SIZE[0] / 2)
        planner.add_view(pose, focal, centre, True, labels=labels, min_pixels=min_pixels)
    return planner.plan()


def _plan_closeups(library: ShapeLibrary, batch: int, rng: Rng) -> _Plan:
    planner = _Planner(library, rng)
    while len(planner.views) < batch:
        layout = random_scene(library, rng)
        placed = layout.placed
        planner.scenes.append(placed)
        targets = [i for i, one in enumerate(placed) if one.entry.kind.category]
        clutter = [
            i for i, one in enumerate(placed) if one.entry.kind.mistaken_for and i not in targets
        ]
        chosen = targets + [0] * (2 * (placed[0].held and 0 in targets))
        chosen += [rng.choice(clutter) for _ in chosen if clutter and rng.chance(CLUTTER_SHARE)]
        limbs = [i for i in clutter if placed[i].entry.kind.name in library.scenery]
        chosen += rng.sample(limbs, min(len(limbs), 1))
        # A few from each scene, as a small batch would otherwise show a single table.
        for index in rng.sample(chosen, min(len(chosen), batch - len(planner.views), PER_SCENE)):
            _plan_closeup(planner, placed, index, layout.is_shelf)
    return planner.plan()


def _behind_something_large(target: Placed, placed: list[Placed], eye: np.ndarray) -> bool:
    large = [
        one for one in placed if one is not target and one.entry.kind.weight and one.size[2] > 0.14
    ]
    line = target.position + np.linspace(0.06, 1, 16)[:, None] * (eye - target.position)
    return any(
        (np.abs((line - one.position) @ one.rotation) < one.size / 2).all(1).any() for one in large
    )


def _plan_closeup(planner: _Planner, placed: list[Placed], index: int, level: bool) -> None:
    rng, one, names = planner.rng, placed[index], planner.library.spec.names
    diagonal = float(np.linalg.norm(one.size))
    distance = max(rng.log(0.3, 1.0) if one.held else rng(0.35, 1.6), diagonal * 1.1)
    for _ in range(VIEW_TRIES):
        pose = views.random_viewpoint(rng, one.position, distance, one.held, level)
        if not _behind_something_large(one, placed, pose[:3, 3]):
            break
    focal = min(rng(420, 1100), CLOSEUP_SIDE * distance / diagonal / 1.25)
    centre = [CLOSEUP_SIDE / 2 + rng.noise(3) for _ in range(2)]
    if rng.chance(0.16):  # cut by the image's edge
        centre[rng.randrange(2)] = abs(
            rng.one(0, CLOSEUP_SIDE) - rng(0, 0.27) * focal * diagonal / distance
        )

    # The top of a can or a box cannot be seen, so it is the end that points up, or at the camera.
    upward = 2 * pose[2, :3] + (0, -0.7, -0.7)
    rotation, size = one.labelled(pose[:3, :3] @ upward)
    rotation = pose[:3, :3].T @ rotation
    if one.entry.traits.reversible and rotation[:, 2] @ upward < 0:
        rotation = rotation * (1, -1, -1)
    kind, label = one.entry.kind, planner.label(one)
    hint = label - 1
    if not kind.category or rng.chance(WRONG_HINTS):
        likely = [name for name in kind.mistaken_for if name in names]
        hint = names.index(rng.choice(likely if likely and rng.chance(0.7) else names))
    # Only what is not a target may join a mask that is to be called "none of them".
    joins = [
        other.entry.kind.name not in ("block", "wall")
        and not (other.entry.kind.category and not label)
        for other in placed
    ]
    planner.add_view(
        pose,
        focal,
        (centre[0], centre[1]),
        False,
        rotation=rotation,
        position=(0.0, 0.0, distance),
        size=size,
        label=label,
        symmetry=SYMMETRIES.index(one.entry.traits.symmetry),
        hint=hint,
        index=index,
        has_handle=bool(kind.category and kind.category.has_handle),
        density=focal / distance,
        min_pixels=MIN_CLOSEUP_VISIBLE * one.face_pixels(focal / distance),
        joins=[False, *joins, *[False] * (MAX_PLACED - len(placed))],
    )


@dataclass(frozen=True)
class Synthetic:
    library: ShapeLibrary
    renderer: Renderer
    workers: int

    def scenes(self, batch: int, seed: str) -> Iterator[Scenes]:
        for clean, images, _, column in self._render(_plan_scenes, batch, seed, SCENE_SIZE):
            yield Scenes(images, clean.objects.long() + 1, column["labels"], column["min_pixels"])

    def closeups(self, batch: int, seed: str) -> Iterator[Closeups]:
        size = (CLOSEUP_SIDE, CLOSEUP_SIDE)
        for clean, images, owner, column in self._render(_plan_closeups, batch, seed, size):
            index, objects = column["index"].view(-1, 1, 1), clean.objects
            truth = Truth(*(column[name] for name in Truth.__dataclass_fields__))
            hidden = column["has_handle"] & ~clean.shows_handle(index, column["density"])
            symmetry = torch.where(hidden, SYMMETRIES.index("unknown_yaw"), truth.symmetry)
            others = column["joins"].gather(1, objects.flatten(1).long() + 1).view_as(objects)
            visible = objects == index
            visible &= (visible.sum((1, 2)) >= column["min_pixels"]).view(-1, 1, 1)
            truth = replace(truth, symmetry=symmetry)
            yield Closeups(images, visible, owner == index, others, truth)

    def _render(
        self,
        plan: Callable[[ShapeLibrary, int, Rng], _Plan],
        batch: int,
        seed: str,
        size: tuple[int, int],
    ) -> Iterator[tuple[CleanRender, Images, Tensor, dict[str, Tensor]]]:
        # A trace's later uses wait a round, so that no two steps in a row see the same scenes.
        waiting: list[tuple[CleanRender, _Plan, dict[str, Tensor]]] = []
        for made in endless(partial(plan, self.library, batch), seed, self.workers):
            columns = {name: self._upload(values) for name, values in made.columns.items()}
            clean = self.renderer.trace(made.scenes, made.views, size)
            waiting = [(clean, made, columns), *waiting[: REUSES - 1]]
            for use, (clean, earlier, columns) in enumerate(waiting):
                yield (
                    clean,
                    *self.renderer.sense(clean, earlier.views, earlier.faults[use]),
                    columns,
                )

    def _upload(self, values: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(values.astype(np.float32) if values.dtype == float else values)
        return tensor.to(self.renderer.device, non_blocking=True)
