"""The inputs that speed.py times, rendered once into a folder."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ttacope_core.sources import open_source
from ttacope_core.sources.writers import write_bag, write_folder
from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import CPU, FPS, Labelled, Rig, render_clip, render_frame
from ttacope_core.synthesis.layout import Layout
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shifts import SHIFTS

VIEWS, SPACING = 24, 0.2


def rows(
    count: int, size: tuple[int, int] = (480, 640), moving: bool = False
) -> Iterator[Labelled]:
    """Objects in rows, so that all are in sight, from a camera that swings at 22° a second.

    Or the camera stands still, and the objects slide at 6 cm a second.
    """
    rng, library = Rng("rows"), ShapeLibrary("rows", 6)
    kinds = itertools.cycle(x for x in library.targets if x.name not in ("laptop", "plate"))
    layout, across = Layout(library, rng, 0.9), int(np.ceil(np.sqrt(count * 1.3)))
    for index in range(count):
        row, column = divmod(index, across)
        spot = np.subtract((row, column), ((count - 1) // across / 2, (min(across, count) - 1) / 2))
        layout.add_resting(next(kinds), "upright", tuple(SPACING * spot))
    things = list(layout.placed)
    layout.add_room()
    room, renderer = layout.placed[len(things) :], Renderer(library, CPU, 0, 64)
    rig, distance = Rig.draw(rng, size, "structured_light", SHIFTS["none"]), 0.3 + 0.2 * across
    clip = []
    for index, swing in enumerate(np.linspace(-0.15, 0.15, VIEWS)):
        shift = np.array([0, moving * swing / 6.5, 0])
        placed = [replace(one, position=one.position + shift) for one in things]
        pose = views.orbit(np.zeros(3), distance, swing * (not moving), 0.95)
        clip.append(render_frame(renderer, placed + room, rig, pose, index, index))
    return looped(clip, 4 * VIEWS)


def looped(clip: list[Labelled], length: int) -> Iterator[Labelled]:
    to_and_fro = itertools.cycle(clip + clip[-2:0:-1])
    for index, (frame, labels) in zip(range(length), to_and_fro, strict=False):
        yield replace(frame, name=f"{index:04d}", stamp=(FPS + index) * 10**9 // FPS), labels


def stream(cache: Path) -> list[Labelled]:
    source = open_source(input_of("stream", cache))
    return [source.sample(index) for index in range(len(source))]


INPUTS: dict[str, Callable[[Path], Iterable[Labelled]]] = {
    "stream": lambda _: render_clip(41, 270, scene_frames=90),
    "no_poses": lambda cache: ((replace(x, world_from_camera=None), y) for x, y in stream(cache)),
    "unrelated": lambda _: render_clip(42, 40, scene_frames=1),
    **{f"{count}_objects": partial(lambda n, _: rows(n), count) for count in (1, 6, 20, 40)},
    "1280x720": lambda _: rows(6, (720, 1280)),
    "all_moving": lambda _: rows(6, moving=True),
    "long_bag": lambda cache: looped(stream(cache)[:90], 900),
}


def input_of(name: str, cache: Path) -> Path:
    if not (path := cache / name).exists():
        cache.mkdir(parents=True, exist_ok=True)
        (write_bag if name == "long_bag" else write_folder)(path, INPUTS[name](cache))
    return path
