"""Labelled sequences from a camera that moves round a scene."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ttacope_core.frame import Frame, Instances
from ttacope_core.objects import ObjectPose
from ttacope_core.synthesis import views
from ttacope_core.synthesis.layout import Layout, Placed, draw_kinds
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import CleanRender, Renderer, pack
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import TARGETS, Kind
from ttacope_core.synthesis.shifts import SHIFTS, Shift

FPS = 30
FIRST_STAMP = 1_000_000_000
CUT = 10 * 10**9  # nanoseconds between two scenes, so that no track carries over
MIN_VISIBLE = 0.12  # of the smallest face of its box: anything less is not labelled
UP = np.array([0.0, 0.0, 1.0])
CPU = torch.device("cpu")
Labelled = tuple[Frame, list[ObjectPose]]


@dataclass(frozen=True, eq=False)
class Rig:
    """A camera and the light it works in."""

    size: tuple[int, int]  # height, width
    light: tuple[np.ndarray, np.ndarray, float, int]
    baseline: float
    faults: np.ndarray  # one SENSOR record

    @classmethod
    def draw(cls, rng: Rng, size: tuple[int, int], sensor: str | None, shift: Shift) -> "Rig":
        baseline, record = views.random_sensor(rng, sensor, shift)
        faults = np.array([record], views.SENSOR)
        faults["motion"] = 0
        return cls(size, views.random_light(rng), baseline, faults)


def render_frame(
    renderer: Renderer,
    placed: Sequence[Placed],
    rig: Rig,
    world_from_camera: np.ndarray,
    index: int,
    stamp: int,
) -> Labelled:
    """One frame with its masks and labels. An object's id is its place in `placed`, plus one."""
    height, width = rig.size
    focal, centre = views.NATIVE_FOCAL * width / 640, (width / 2, height / 2)
    record = views.view_record(0, world_from_camera, focal, centre, rig.light, rig.baseline)
    view, faults = np.array([record], views.VIEW), rig.faults.copy()
    faults["seed"] = Rng(stamp).vector(0, 256, 2)
    clean = renderer.trace(pack([placed]), view, rig.size)
    images, _ = renderer.sense(clean, view, faults)
    clean = clean.to(CPU)
    ids = (clean.objects[0].numpy() + 1).astype(np.uint8)
    labels = _labels(
        placed, clean, np.bincount(ids.ravel(), minlength=256), world_from_camera, focal
    )
    categories = {label.id: label.category for label in labels}
    frame = Frame(
        color=(images.color[0] * 255).round().byte().permute(1, 2, 0).cpu().numpy(),
        depth=images.depth[0, 0].cpu().numpy(),
        K=np.array([[focal, 0, centre[0] - 0.5], [0, focal, centre[1] - 0.5], [0, 0, 1]]),
        stamp=stamp,
        name=f"{index:04d}",
        instances=Instances(ids * np.isin(ids, list(categories)), categories),
        world_from_camera=world_from_camera,
    )
    return frame, labels


def _labels(
    placed: Sequence[Placed],
    clean: CleanRender,
    pixels: np.ndarray,
    world_from_camera: np.ndarray,
    focal: float,
) -> list[ObjectPose]:
    camera_from_world = world_from_camera[:3, :3].T
    labels = []
    for index, one in enumerate(placed):
        category = one.entry.kind.category
        position = camera_from_world @ (one.position - world_from_camera[:3, 3])
        density = focal / max(position[2], 0.05)
        if not category or pixels[index + 1] < MIN_VISIBLE * one.face_pixels(density):
            continue
        hidden = category.has_handle and not clean.shows_handle(
            torch.tensor(index), torch.tensor(density)
        )
        rotation, size = one.labelled(UP)
        labels.append(
            ObjectPose(
                category.name,
                position,
                Rotation.from_matrix(camera_from_world @ rotation).as_quat(),
                size,
                "unknown_yaw" if hidden else one.entry.traits.symmetry,
                id=index + 1,
                has_handle=category.has_handle,
            )
        )
    return labels


def table_scene(
    library: ShapeLibrary, rng: Rng, objects: int, clutter: int, held: bool, shift: Shift
) -> Layout:
    """`objects` targets, as far as they fit, going through the categories in turn."""
    layout = Layout(library, rng, 0.1 + 0.055 * math.sqrt(objects + clutter), shift)
    kinds = rng.sample(library.targets, len(library.targets))
    kinds = [kinds[i % len(kinds)] for i in range(objects)]
    if held and kinds:
        layout.add_held(kinds.pop())
    kinds.sort(key=lambda kind: kind.name != "laptop")
    for kind in kinds + draw_kinds(library.clutter, rng, clutter):
        layout.add_resting(kind)
    layout.add_room()
    return layout


def render_clip(
    seed: int,
    frames: int,
    shift: str = "none",
    *,
    objects: int = 6,
    clutter: int = 4,
    held: bool = False,
    scene_frames: int | None = None,
    sensor: str | None = None,
    size: tuple[int, int] = (480, 640),
    targets: Sequence[Kind] = TARGETS,
    photos: Path | None = None,
    device: torch.device = CPU,
    fps: int = FPS,
) -> Iterator[Labelled]:
    """A camera swings to and fro over a still scene, which is replaced every `scene_frames`.

    One depth camera serves the whole clip, unless every frame is a scene of its own. Shapes are
    drawn apart from training's, whatever the seed.
    """
    scene_frames = scene_frames or max(frames, 1)
    library = ShapeLibrary(
        f"clip {seed}", min(4 * math.ceil(frames / scene_frames) + 2, 100), targets
    )
    renderer = Renderer(library, device, seed, 256, photos)
    conditions = SHIFTS[shift]
    for scene, first in enumerate(range(0, frames, scene_frames)):
        rng = Rng(f"{seed} scene {scene}")
        layout = table_scene(library, rng, objects, clutter, held, conditions)
        rig = Rig.draw(Rng(f"{seed} rig {scene * (scene_frames == 1)}"), size, sensor, conditions)
        middle = np.array([0, 0, 0.2 if held else 0.04])
        distance, elevation = 0.35 + layout.reach * rng(1.8, 2.8), rng(0.45, 0.85)
        phase = rng(0, 2 * math.pi)
        for index in range(first, min(first + scene_frames, frames)):
            angle = phase + (index - first) / fps * 0.6
            pose = views.orbit(
                middle,
                distance * (1 + 0.1 * math.sin(1.7 * angle)),
                0.8 * math.sin(angle),
                elevation + 0.15 * math.sin(1.3 * angle),
                0.06 * math.sin(2.1 * angle),
            )
            stamp = FIRST_STAMP + index * 10**9 // fps + scene * CUT
            yield render_frame(renderer, layout.placed, rig, pose, index, stamp)
