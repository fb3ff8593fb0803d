"""A further category, end to end: teapots.

python benchmarks/own_category.py meshes DIR      # writes DIR/train and DIR/test
ttacope train both --category teapot DIR/train none --minutes 6 --output RUN
python benchmarks/own_category.py score DIR RUN   # on scenes of the test meshes
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

from ttacope_core import Config, Pipeline
from ttacope_core.evaluation import evaluate
from ttacope_core.evaluation.tables import table
from ttacope_core.synthesis.clips import render_clip
from ttacope_core.synthesis.mesh import Finish, ball, joined, lathe, tube
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import TARGETS
from ttacope_core.synthesis.shapes.imported import mesh_kind

COUNTS, FRAMES = {"train": 20, "test": 10}, 40
COLUMNS = ("found", "iou50", "iou75", "5deg5cm", "10deg5cm")


def teapot(rng: Rng) -> trimesh.Trimesh:
    """In metres, z up, with its spout toward x."""
    radius, height, along = rng(0.055, 0.085), rng(0.08, 0.14), np.linspace(0, 1, 9)
    belly = radius * (0.6 + 0.4 * np.sin(np.pi * along ** rng(0.6, 1.2)))
    outline = [(0, 0), *zip(belly, along * height, strict=True), (0, height * rng(1.03, 1.2))]
    bend = np.linspace(0, 1, 6)
    reach, rise = radius * (0.8 + rng(0.7, 1.1) * bend), rng(0.25, 0.45) + 0.55 * bend**1.6
    angle = np.linspace(-1.7, 1.7, 9)
    loop = -radius * 0.85 - rng(0.035, 0.055) * np.cos(angle), 0.55 + 0.3 * np.sin(angle)
    paint = Finish.PAINT
    parts = [
        lathe(outline, paint),
        ball([rng(0.008, 0.014)] * 3, paint).at(z=outline[-1][1] + 0.005),
        tube(np.stack([reach, 0 * bend, rise * height], 1), 0.018 - 0.011 * bend, paint),
        tube(np.stack([loop[0], 0 * angle, loop[1] * height], 1), rng(0.005, 0.008), paint),
    ]
    corners = joined(parts).corners.reshape(-1, 3)
    return trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3))


def write_meshes(folder: Path) -> None:
    for part, count in COUNTS.items():
        (folder / part).mkdir(parents=True)
        for index in range(count):
            teapot(Rng(f"{part} {index}")).export(folder / part / f"{index}.ply")


def score(folder: Path, run: Path) -> None:
    targets = [*TARGETS, mesh_kind("teapot", folder / "test", "none")]
    clip = list(render_clip(7, FRAMES, objects=9, clutter=4, scene_frames=1, targets=targets))
    trained = {kind: str(run / f"{kind}.safetensors") for kind in ("pose", "segmenter")}
    rows = [("weights", "category", *COLUMNS)]
    for name, weights in (("shipped", {}), ("trained", trained)):
        with Pipeline(
            Config().updated(
                {"adaptation.enabled": False, "tracking.enabled": False, "weights": weights}
            )
        ) as model:
            poses = [model.process(replace(frame, instances=None)) for frame, _ in clip]
        scores = evaluate([labels for _, labels in clip], poses)["categories"]
        groups = {"teapot": [scores.pop("teapot")], "the others": list(scores.values())}
        for group, members in groups.items():
            means = (np.mean([one["recall"][column] for one in members]) for column in COLUMNS)
            rows.append((name, group, *(f"{mean:.0f}" for mean in means)))
    print(table(rows))


if __name__ == "__main__":
    {"meshes": write_meshes, "score": score}[sys.argv[1]](*map(Path, sys.argv[2:]))
