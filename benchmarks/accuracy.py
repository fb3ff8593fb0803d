"""Score weights end to end, without adaptation, on scenes and shapes that they never trained on.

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
    "tables": {"objects": 6, "clutter": 8},
    "in_hand": {"objects": 1, "clutter": 6, "held": True},
    "clutter_only": {"objects": 0, "clutter": 18},
    "meshes": {"objects": 6, "clutter": 8},
}
REAL = ("real275", "ycbv", "ho3d", "tum")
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
    for kind in TARGETS:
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


def score(pipeline: Pipeline, name: str, folders: list[Path]) -> list[str]:
    labels, poses = [], []
    for source in map(open_source, folders):
        pipeline.forget_tracks()
        poses += [pipeline.process(frame) for frame in source]
        labels += [record.objects for record in source.labels()]
    if not any(labels):
        # The office in the TUM sequence holds a paper cup, which may pass for a mug.
        false = [o for objects in poses for o in objects if name != "tum" or o.category != "mug"]
        return ["0", *[""] * (len(COLUMNS) - 1), f"{len(false) / len(poses):.2f}"]
    scores = recall(labels, poses)
    figures = [f"{scores[column]:.{2 if column == COLUMNS[-1] else 1}f}" for column in COLUMNS]
    return [str(sum(map(len, labels))), *figures]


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
    config = Config().updated({"adaptation.enabled": False, **dict(options.set)})
    rows = [("set", "objects", *COLUMNS)]
    for name in options.only:
        if options.data or name not in ("meshes", *REAL):
            alone = config.updated({"tracking.enabled": False}) if name in SYNTHETIC else config
            with Pipeline(alone) as pipeline:
                rows.append((name, *score(pipeline, name, folders_of(name, options))))
    print(table(rows))


if __name__ == "__main__":
    main()
