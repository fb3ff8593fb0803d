"""Score weights frame by frame, on scenes and shapes that they never trained on.

    python benchmarks/accuracy.py CACHE [--data DIR] [--only SET ...] [--set KEY=VALUE ...]

Synthetic sets are rendered into CACHE once. DIR holds meshes/CATEGORY/ (y up), photos/ and
sequences/; without it only the procedural sets run.
"""

import argparse
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttacope_core import Config, Pipeline
from ttacope_core.evaluation import recall
from ttacope_core.evaluation.tables import table
from ttacope_core.sources import open_source
from ttacope_core.sources.writers import write_folder
from ttacope_core.synthesis.clips import render_clip
from ttacope_core.synthesis.shapes.catalogue import TARGETS, Kind
from ttacope_core.synthesis.shapes.imported import mesh_kind

SYNTHETIC: dict[str, dict[str, Any]] = {
    "tables": {"objects": 8, "clutter": 8},
    "in_hand": {"objects": 1, "clutter": 6, "held": True},
    "clutter_only": {"objects": 0, "clutter": 18},
    "meshes": {"objects": 6, "clutter": 8},
}
REAL = ("real275", "ycbv", "ho3d", "hots", "gripper", "osd_boxes")
SIX = ("bottle", "bowl", "camera", "can", "laptop", "mug")
DIAGONALS = {
    "bottle": (0.18, 0.3),
    "bowl": (0.18, 0.3),
    "camera": (0.15, 0.24),
    "can": (0.13, 0.2),
    "laptop": (0.42, 0.52),
    "mug": (0.15, 0.19),
}
COLUMNS = ("found", "iou50", "iou75", "5deg2cm", "5deg5cm", "10deg5cm", "false_per_frame")


def mesh_targets(folder: Path) -> Iterator[Kind]:
    """Their yaw is arbitrary, so they are labelled as round: only their axis is scored."""
    for kind in TARGETS[: len(SIX)]:
        meshes = mesh_kind(kind.name, folder / kind.name, "continuous", "y", DIAGONALS[kind.name])
        yield replace(kind, make=meshes.make)


def folders_of(name: str, options: argparse.Namespace) -> list[Path]:
    if name in REAL:
        return sorted(options.data.glob(f"sequences/{name}*"))
    folder = options.cache / f"{name}_{options.frames}"
    if not folder.exists():
        targets = list(mesh_targets(options.data / "meshes")) if name == "meshes" else TARGETS
        clip = render_clip(7, options.frames, scene_frames=1, targets=targets, **SYNTHETIC[name])
        write_folder(folder, clip)
    return [folder]


def score(pipeline: Pipeline, name: str, folders: list[Path]) -> Iterator[tuple[str, ...]]:
    """A row for the six categories that every set labels, and for each new one that this does."""
    labels, poses = [], []
    for source in map(open_source, folders):
        for frame, objects in map(source.sample, range(len(source))):
            poses.append(pipeline.process(frame))
            labels.append(objects)
    for group in (SIX, ("box",), ("plate",), *[("can",), ("mug",)] * (name == "hots")):
        truth, found = (
            [[x for x in some if x.category in group] for some in y] for y in (labels, poses)
        )
        title, count = name if group is SIX else f"{name}: {group[0]}", sum(map(len, truth))
        if group == ("mug",):
            title += (
                f" ({sum(x.symmetry == 'none' for some in found for x in some)} given a handle)"
            )
        if count:
            scores = recall(truth, found)
            yield (
                title,
                str(count),
                *(f"{scores[x]:.{2 if x == COLUMNS[-1] else 1}f}" for x in COLUMNS),
            )
        elif group is SIX:
            yield title, "0", *[""] * (len(COLUMNS) - 1), f"{sum(map(len, found)) / len(found):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("cache", type=Path)
    add("--data", type=Path, default=os.environ.get("TTACOPE_TEST_DATA"))
    add("--frames", type=int, default=100, help="unrelated scenes in each synthetic set")
    add("--only", nargs="+", choices=[*SYNTHETIC, *REAL], default=[*SYNTHETIC, *REAL])
    add("--set", type=lambda x: x.split("=", 1), action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    alone = {"adaptation.enabled": False, "tracking.enabled": False}
    config = Config().updated(alone | dict(options.set))
    rows = [("set", "objects", *COLUMNS)]
    for name in options.only:
        if options.data or name not in ("meshes", *REAL):
            with Pipeline(config) as pipeline:
                rows += score(pipeline, name, folders_of(name, options))
    print(table(rows))


if __name__ == "__main__":
    main()
