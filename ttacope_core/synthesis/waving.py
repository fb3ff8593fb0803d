"""Labelled sequences of one object that a hand or a gripper waves before a still camera."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import CPU, FIRST_STAMP, FPS, Labelled, Rig, render_frame
from ttacope_core.synthesis.layout import Layout, draw_kinds
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import TARGETS, Kind
from ttacope_core.synthesis.shifts import SHIFTS

SWING, TWIST = 0.08, math.radians(20)  # to either side, along and about each axis; metres
HERTZ = (0.8, 1.4)


def render_waving(
    seed: int,
    frames: int,
    kind: Kind | None = None,
    size: tuple[int, int] = (480, 640),
    hidden: bool = False,
) -> Iterator[Labelled]:
    """About 2 cm and 6 degrees from one frame to the next. The object's id is 1.

    Without a `kind`, seeds go through the categories in turn. Shapes are never training's.
    With `hidden`, the hand is waved without the object.
    """
    kind = kind or TARGETS[seed % len(TARGETS)]
    rng, library = Rng(f"{seed} waving"), ShapeLibrary(f"waving {seed}", 1, [kind])
    renderer, layout = Renderer(library, CPU, seed, 128), Layout(library, rng, 0.3)
    layout.add_held(kind)
    moving = sum(one.entry.kind.name != "torso" for one in layout.placed)
    for other in draw_kinds(library.clutter, rng, 6):
        layout.add_resting(other)
    layout.add_room()
    rig, held = Rig.draw(rng, size, None, SHIFTS["none"]), layout.placed[0]
    distance = rng(0.4, 0.6) + float(np.linalg.norm(held.size))
    camera = views.orbit(held.position, distance, rng(-0.5, 0.5), rng(0.1, 0.6))
    rates = 2 * math.pi * rng.vector(*HERTZ, 6) * np.sign(rng.vector(-1, 1, 6))
    for index in range(frames):
        wave = np.sin(rates * index / FPS)
        turn, centre = (
            Rotation.from_rotvec(wave[:3] * TWIST).as_matrix(),
            held.position + wave[3:] * SWING,
        )
        moved = [
            replace(
                one,
                rotation=turn @ one.rotation,
                position=centre + turn @ (one.position - held.position),
            )
            for one in layout.placed[:moving]
        ]
        stamp = FIRST_STAMP + index * 10**9 // FPS
        frame, labels = render_frame(
            renderer, moved[hidden:] + layout.placed[moving:], rig, camera, index, stamp
        )
        yield replace(frame, world_from_camera=None), labels
