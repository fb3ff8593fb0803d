"""The synthetic streams of `adaptation.py`."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from adaptation_faults import FAULTS
from scipy.spatial.transform import Rotation

from ttacope_core.synthesis import clips, views
from ttacope_core.synthesis.clips import Labelled
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import TARGETS
from ttacope_core.synthesis.shifts import SHIFTS

SCENE_FRAMES = 450  # as long as a REAL275 scene
IN_VIEW = ("bottle", "laptop", "mug")  # in the long run; the other categories never appear
STARE_SHOTS = 30  # rendered once each, with their own sensor noise, and then repeated
MOVE_FRAME, MOVE_METRES = 30, 0.05
NANOSECONDS = 10**9 // clips.FPS


@dataclass(frozen=True)
class Streams:
    seed: int
    size: tuple[int, int]
    device: torch.device

    def shifted(self, shift: str, frames: int, fps: int) -> Iterator[Labelled]:
        fault, random = FAULTS.get(shift), np.random.default_rng(self.seed)
        clip = self._clip(
            0, frames, shift="none" if fault else shift, scene_frames=SCENE_FRAMES, fps=fps
        )
        for frame, labels in self._with_odometry(clip):
            yield replace(frame, depth=fault(frame.depth, random)) if fault else frame, labels

    def long_run(self, frames: int) -> Iterator[Labelled]:
        """No shift: work, a stare at one object, an empty table, garbage depth, and work again."""
        tenth, kinds = frames // 10, [kind for kind in TARGETS if kind.name in IN_VIEW]
        options = {"objects": len(kinds), "targets": kinds, "scene_frames": SCENE_FRAMES}
        shots = list(self._still(STARE_SHOTS, 1))
        empty = list(self._clip(2, STARE_SHOTS, objects=0))
        parts = [
            self._clip(1, 2 * tenth, **options),
            itertools.islice(itertools.cycle(shots), 4 * tenth),
            itertools.islice(itertools.cycle(empty), tenth),
            self._garbled(self._clip(3, tenth, **options)),
            self._clip(4, frames - 8 * tenth, **options),
        ]
        for number, part in enumerate(parts):
            yield from self._with_odometry(_restamped(part, number * 10**14))

    def unrelated(self, frames: int) -> Iterator[Labelled]:
        """Every category, in a new scene each frame."""
        return self._clip(5, frames, scene_frames=1)

    def moved(self) -> Iterator[Labelled]:
        """The first of three objects is moved once."""
        return self._with_odometry(self._still(MOVE_FRAME + 3, 3, move=True))

    def _clip(self, part: int, frames: int, **options: object) -> Iterator[Labelled]:
        seed = 10 * self.seed + part
        return clips.render_clip(seed, frames, size=self.size, device=self.device, **options)

    def _still(self, frames: int, objects: int, move: bool = False) -> Iterator[Labelled]:
        rng = Rng(f"still {self.seed}")
        library = ShapeLibrary(
            f"still {self.seed}", 2, [kind for kind in TARGETS if kind.name in IN_VIEW[::2]]
        )
        renderer = Renderer(library, self.device, self.seed, 256, None)
        placed = list(clips.table_scene(library, rng, objects, 0, False, SHIFTS["none"]).placed)
        rig = clips.Rig.draw(rng, self.size, None, SHIFTS["none"])
        camera = views.orbit(np.array([0, 0, 0.04]), 0.8, 0.0, 0.65, 0.0)
        for index in range(frames):
            if move and index == MOVE_FRAME:
                outward = placed[0].position * [1, 1, 0]
                step = outward / np.linalg.norm(outward) * MOVE_METRES
                placed[0] = replace(placed[0], position=placed[0].position + step)
            yield clips.render_frame(
                renderer, placed, rig, camera, index, (index + 1) * NANOSECONDS
            )

    def _garbled(self, stream: Iterable[Labelled]) -> Iterator[Labelled]:
        """By turns of a second: random depth, heavy noise, and another place's depth."""
        random = np.random.default_rng(self.seed)
        for index, (frame, _) in enumerate(stream):
            noise = random.random(frame.depth.shape, np.float32)
            depth = [0.2 + 2 * noise, frame.depth * (0.9 + 0.2 * noise), frame.depth[::-1, ::-1]]
            yield replace(frame, depth=depth[index // clips.FPS % 3]), []

    def _with_odometry(self, stream: Iterable[Labelled]) -> Iterator[Labelled]:
        """Camera poses as a robot reports them.

        Each step is 2% too long, and wanders by 1 cm and 1 degree per root metre of travel. The
        hand-eye calibration is about 3 mm and 0.5 degrees off, and each reading jitters.
        """
        random = np.random.default_rng(self.seed)

        def error(metres: float, degrees: float) -> np.ndarray:
            matrix = np.eye(4)
            turn = random.normal(0, degrees / 3**0.5, 3)
            matrix[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
            matrix[:3, 3] = random.normal(0, metres / 3**0.5, 3)
            return matrix

        mounting, believed, previous = error(0.003, 0.5), np.eye(4), np.eye(4)
        for frame, labels in stream:
            step = np.linalg.inv(previous) @ frame.world_from_camera
            step[:3, 3] *= 1.02
            root = np.linalg.norm(step[:3, 3]) ** 0.5
            believed, previous = believed @ step @ error(0.01 * root, root), frame.world_from_camera
            yield replace(frame, world_from_camera=believed @ mounting @ error(5e-4, 0.05)), labels


def _restamped(stream: Iterable[Labelled], start: int) -> Iterator[Labelled]:
    """At an even rate from `start`, with the pause between two scenes kept."""
    stamp, last = start, None
    for frame, labels in stream:
        stamp += NANOSECONDS if last is None else max(frame.stamp - last, NANOSECONDS)
        last = frame.stamp
        yield replace(frame, stamp=stamp), labels
