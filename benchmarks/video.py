"""Tracking on real video, with default settings.

    python benchmarks/video.py DATA [--only NAME ...] [--set KEY=VALUE ...]

DATA holds sequences/. Figures are for the six categories that all the sets label.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ttacope_core import Config, Frame, ObjectPose, Pipeline
from ttacope_core.evaluation import recall
from ttacope_core.evaluation.tables import table
from ttacope_core.sources import open_source

VIDEOS = ("gripper", "ho3d", "ycbv", "kitchen", "tum", "desk_monitors")
SIX = ("bottle", "bowl", "camera", "can", "laptop", "mug")
COLUMNS = ("found", "iou75", "5deg5cm", "10deg5cm")
HELD_FRAMES, HERTZ = 5, 15
QUARTER_TURN = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
Poses = list[list[ObjectPose]]


def figures(labels: Poses, poses: Poses) -> list[str]:
    labels, poses = (
        [[x for x in some if x.category in SIX] for some in y] for y in (labels, poses)
    )
    if not any(labels):
        return [""] * (len(COLUMNS) + 1)
    scores = recall(labels, poses)
    return [*(f"{scores[name]:.1f}" for name in COLUMNS), f"{scores['false_per_frame']:.2f}"]


def video(pipeline: Pipeline, folders: list[Path]) -> list[str]:
    """Also how many ids each category had, and how many of them were ever stable."""
    labels, poses = [], []
    for source in map(open_source, folders):
        pipeline.reset()
        pipeline.forget_tracks()
        poses += [pipeline.process(frame) for frame in source]
        labels += [record.objects for record in source.labels()]
    found = [one for some in poses for one in some]
    ids, stable = (
        {name: {x.id for x in found if x.category == name and x.stable >= least} for name in SIX}
        for least in (False, True)
    )
    counts = (f"{name} {len(ids[name])} ({len(stable[name])})" for name in SIX if ids[name])
    return [*figures(labels, poses), ", ".join(counts)]


def turned(frame: Frame) -> Frame:
    (fx, _, cx), (_, fy, cy), _ = frame.K
    K = [[fy, 0, cy], [0, fx, frame.depth.shape[1] - 1 - cx], [0, 0, 1]]
    return replace(frame, color=np.rot90(frame.color), depth=np.rot90(frame.depth), K=K)


def rolled(pipeline: Pipeline, folders: list[Path], turns: int) -> list[str]:
    labels, poses = [], []
    for source in map(open_source, folders):
        for frame, objects in map(source.sample, range(len(source))):
            for _ in range(turns):
                frame = turned(frame)
            found = pipeline.process(replace(frame, stamp=None))
            poses.append(
                [x.transformed(np.linalg.matrix_power(QUARTER_TURN, turns)) for x in found]
            )
            labels.append(objects)
    return [*figures(labels, poses), ""]


def rearranged(pipeline: Pipeline, folder: Path, count: int) -> list[str]:
    """Arrangements played one after another, each scored four frames after the change."""
    source, labels, poses = open_source(folder), [], []
    pipeline.forget_tracks()
    for index in range(count):
        frame, objects = source.sample(index * len(source) // count)
        for step in range(index * HELD_FRAMES, (index + 1) * HELD_FRAMES):
            found = pipeline.process(replace(frame, stamp=step * 10**9 // HERTZ))
        labels.append(objects)
        poses.append(found)
    absent = [
        not any(
            x.category == one.category and np.linalg.norm(x.position - one.position) < 0.1
            for x in truth
        )
        for truth, found in zip(labels, poses, strict=True)
        for one in found
    ]
    return [*figures(labels, poses), f"{np.mean(absent):.1%} of all {len(absent)} are not there"]


def rows(options: argparse.Namespace) -> Iterator[tuple[str, ...]]:
    root = options.data / "sequences"
    with Pipeline(Config().updated(dict(options.set))) as pipeline:
        for name in options.only:
            pipeline.reset()
            if name in VIDEOS:
                yield name, *video(pipeline, sorted(root.glob(f"{name}*")))
            elif name == "rearranged":
                yield name, *rearranged(pipeline, root / "hots_tabletop", options.arrangements)
            else:
                for turns in range(3):
                    pipeline.reset()
                    yield (
                        f"real275 at {90 * turns}°",
                        *rolled(pipeline, sorted(root.glob("real275*")), turns),
                    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add, names = parser.add_argument, [*VIDEOS, "rolled", "rearranged"]
    add("data", type=Path)
    add("--only", nargs="+", choices=names, default=names)
    add("--arrangements", type=int, default=28)
    add("--set", type=lambda x: x.split("=", 1), action="append", default=[], metavar="KEY=VALUE")
    print(table([("", *COLUMNS, "false a frame", "ids (stable)"), *rows(parser.parse_args())]))


if __name__ == "__main__":
    main()
