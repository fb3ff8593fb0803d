"""The clip that the demos play: one object of each category on a desk."""

from collections.abc import Iterator

import numpy as np

from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import CPU, FIRST_STAMP, FPS, Labelled, Rig, render_frame
from ttacope_core.synthesis.layout import Layout
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shifts import SHIFTS

SPOTS = {
    "laptop": (-0.16, 0.0),
    "bottle": (-0.08, 0.29),
    "can": (-0.02, -0.29),
    "mug": (0.16, 0.2),
    "camera": (0.15, 0.01),
    "bowl": (0.17, -0.21),
    "box": (-0.28, -0.38),
    "plate": (-0.3, 0.42),
    "fruit": (0.27, 0.11),
}
CLEAN_COLOR = {"gain": 1.0, "gamma": 0.48, "saturation": 1.0, "defocus": 0.8, "grain": 0.004}


def demo_clip(frames: int = 40, seed: int = 13) -> Iterator[Labelled]:
    rng, library = Rng(f"demo {seed}"), ShapeLibrary(f"demo {seed}", 1)
    kinds = {kind.name: kind for kind in (*library.targets, *library.clutter)}
    layout = Layout(library, rng, 0.42)
    for name, spot in SPOTS.items():
        layout.add_resting(kinds[name], "upright", spot)
    layout.add_room()
    renderer = Renderer(library, CPU, seed, 64)
    rig = Rig.draw(rng, (480, 640), "structured_light", SHIFTS["none"])
    for name, value in CLEAN_COLOR.items():
        rig.faults[name] = value
    for index in range(frames):
        swing = np.sin(2 * np.pi * index / frames)  # ends where it began, so that it loops
        pose = views.orbit(np.array([0, 0, 0.06]), 0.92, 0.2 * swing, 0.58 + 0.03 * swing)
        yield render_frame(
            renderer, layout.placed, rig, pose, index, FIRST_STAMP + index * 10**9 // FPS
        )
