"""Synthetic images of an object, each with a shape that a track could have made of other views."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.geometry.images import Images, Masks, grid_of
from ttacope_core.geometry.symmetry import FREE_SPIN, SYMMETRIES, Symmetry, handle_offset
from ttacope_core.refinement.actions import Poses, rotation_by
from ttacope_core.refinement.completion import completed, painted
from ttacope_core.refinement.meshes import surface_of
from ttacope_core.refinement.sighting import Sighting
from ttacope_core.refinement.surfels import Shapes
from ttacope_core.synthesis import views
from ttacope_core.synthesis.layout import Layout, Placed, draw_kinds
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer, pack
from ttacope_core.synthesis.rng import Rng
from ttacope_core.training.augment import imperfect_masks
from ttacope_core.training.examples import Closeups, Truth

SIDE, VIEWS = 112, 3
DIAGONALS_ACROSS = 2.3
MIN_VISIBLE, MIN_POINTS = 0.35, 60  # of the smallest face of its box; depth pixels
HELD_SHARE, MESH_SHARE = 0.45, 0.2
SIGHTING_ERROR = (math.radians(1.5), 0.008)  # at most, as deviations per axis; radians, diagonals
CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class Cases(Batch):
    images: Images
    masks: Masks  # as a segmenter would give them
    measured: Tensor  # (B, 1, H, W) the pixels whose depth is on the object
    shapes: Shapes
    truth: Poses
    symmetry: Tensor  # (B,) index into SYMMETRIES: what this image and shape leave undecided
    label: Tensor  # (B,) index of its category


def draw_cases(
    library: ShapeLibrary,
    renderer: Renderer,
    rng: Rng,
    mesh_share: float = MESH_SHARE,
    gone: bool = False,
) -> Cases:
    """Two or more views of one object in a new scene, on the CPU.

    With `gone`, one more view follows, from which the object has been taken away.
    """
    while True:
        placed = _scene(library, rng)
        shots = _render_closeup(library, renderer, placed, rng, gone)
        good = (shots.measured.sum((1, 2)) >= MIN_POINTS).nonzero()[:, 0].tolist()
        if len(good) > 1:
            break
    shots = shots[good + [VIEWS] * gone]
    one, truth = placed[0], shots.truth
    has_handle = bool(one.entry.kind.category and one.entry.kind.category.has_handle)
    poses = Poses(truth.rotation, truth.position)
    sightings = [_sighting(shots[row : row + 1], rng) for row in range(len(good))]
    shapes, symmetries = [], []
    for row in range(len(shots)):
        others = sightings[:row] + sightings[row + 1 :]
        others = rng.sample(others, rng.randint(1, len(others)))
        symmetry: Symmetry = one.entry.traits.symmetry
        if rng.chance(mesh_share):
            surface = surface_of(library.corners(one.entry) * one.scale, one.size, has_handle)
            shapes.append(painted(surface, one.size, others, symmetry in FREE_SPIN))
        else:
            if has_handle and all(sighting.spins for sighting in others):
                symmetry = "unknown_yaw"
            shapes.append(completed(others, symmetry, has_handle))
        is_unknown = SYMMETRIES[int(truth.symmetry[row])] == "unknown_yaw"
        hidden = is_unknown or (has_handle and bool(shapes[-1].spins))
        symmetries.append(SYMMETRIES.index("unknown_yaw" if hidden else symmetry))
    return Cases(
        shots.images,
        imperfect_masks(shots),
        shots.measured[:, None],
        Shapes.concatenate(shapes),
        poses,
        torch.tensor(symmetries),
        truth.hint,
    )


def _scene(library: ShapeLibrary, rng: Rng) -> list[Placed]:
    """The object comes first, with others close enough to hide it and to be taken for it."""
    layout = Layout(library, rng, rng.log(0.14, 0.4))
    kind = draw_kinds(library.targets, rng, 1)[0]
    if rng.chance(HELD_SHARE):
        layout.add_held(kind)
    else:
        layout.add_resting(kind, spot=(0.0, 0.0))
    for other in draw_kinds([*library.targets, *library.clutter], rng, rng.randint(2, 12)):
        layout.add_resting(other)
    layout.add_room()
    return layout.placed


def _render_closeup(
    library: ShapeLibrary, renderer: Renderer, placed: list[Placed], rng: Rng, gone: bool
) -> Closeups:
    one, count = placed[0], VIEWS + gone
    has_handle = bool(one.entry.kind.category and one.entry.kind.category.has_handle)
    diagonal = float(np.linalg.norm(one.size))
    middle = one.position - one.rotation[:, 0] * has_handle * handle_offset(one.size)
    distance = max(rng.log(0.3, 1.0) if one.held else rng(0.35, 1.4), diagonal * 1.2)
    density = min(SIDE / diagonal / DIAGONALS_ACROSS, 900 / distance)
    azimuth, elevation = rng(-1, 1), rng(-0.2, 0.8) if one.held else rng(0.25, 1.1)
    swing, light = rng(0.1, 0.8), views.random_light(rng)
    baseline, sensor = views.random_sensor(rng)
    cameras, records, faults = [], [], np.array([sensor] * count, views.SENSOR)
    faults["seed"] = rng.vector(0, 256, 2 * count).reshape(count, 2)
    faults["motion"] *= rng.vector(0, 1, count)[:, None]
    for _ in range(count):
        height = np.clip(elevation + rng(-0.6, 0.6) * swing, -0.3 if one.held else 0.1, 1.5)
        camera = views.orbit(middle, distance, azimuth + rng(-1, 1) * swing, height, rng.noise(0.3))
        # Off centre, or the image's edge would give away where the object is.
        x, y = SIDE * rng.vector(0.33, 0.67, 2)
        light = views.random_light(rng) if rng.chance(0.3) else light
        cameras.append(camera)
        records.append(views.view_record(0, camera, density * distance, (x, y), light, baseline))
    view = np.array(records, views.VIEW)
    view["scene"][VIEWS:] = 1
    without = [replace(one, position=one.position - (0, 0, 100)), *placed[1:]]
    clean = renderer.trace(pack([placed, without]), view, (SIDE, SIDE))
    images, owner = renderer.sense(clean, view, faults)
    clean, visible = clean.to(CPU), clean.objects.cpu() == 0
    enough = visible.sum((1, 2), keepdim=True) >= MIN_VISIBLE * one.face_pixels(density)
    hidden = ~clean.shows_handle(torch.tensor(0), torch.tensor(density)) & has_handle
    own, unknown = (SYMMETRIES.index(s) for s in (one.entry.traits.symmetry, "unknown_yaw"))
    category = torch.full((count,), library.spec.names.index(one.entry.kind.name))
    truth = Truth(
        torch.tensor(np.array(cameras)[:, :3, :3].swapaxes(1, 2) @ one.rotation).float(),
        torch.tensor([[0, 0, distance]] * count),
        torch.tensor(one.size).float().expand(count, 3),
        category + 1,
        torch.where(hidden, unknown, own),
        category,
    )
    holder = (clean.objects == 1) & one.held
    return Closeups(images.to(CPU), visible, (owner.cpu() == 0) & enough, holder, truth)


def _sighting(shot: Closeups, rng: Rng) -> Sighting:
    """With a pose and a size that are a little off, as the pose network's are."""
    images, truth, steps = shot.images, shot.truth.map(lambda x: x[0]), torch.arange(SIDE) + 0.5
    chosen = shot.measured[0] & shot.visible[0]
    chosen = chosen if chosen.sum() >= MIN_POINTS / 2 else shot.measured[0]
    plane = (grid_of(steps, steps)[chosen] - images.centre) / images.focal
    points = torch.nn.functional.pad(plane, (0, 1), value=1.0) * images.depth[0, 0, chosen, None]
    noise = torch.tensor(rng.arrays().standard_normal((3, 3), np.float32)) * rng(0, 1)
    rotation = truth.rotation @ rotation_by(noise[:1] * SIGHTING_ERROR[0])[0]
    centre = truth.position + noise[1] * SIGHTING_ERROR[1] * truth.size.norm()
    spins = SYMMETRIES[int(truth.symmetry)] in FREE_SPIN
    if spins and rng.chance(0.5):
        rotation = rotation @ rotation_by(torch.tensor([[0, 0, rng(-3, 3)]]))[0]
    return Sighting(
        ((points - centre) @ rotation).numpy(),
        images.color[0][:, chosen].T.numpy(),
        (-centre @ rotation).numpy(),
        (truth.size * (1 + 0.05 * noise[2])).numpy(),
        spins,
    )
