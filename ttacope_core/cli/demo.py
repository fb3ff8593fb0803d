"""`ttacope demo`: the whole pipeline on a short rendered clip, with no camera and no download."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttacope_core.cli import options
from ttacope_core.cli.outputs import check_outputs, replacing
from ttacope_core.cli.run import progress
from ttacope_core.errors import InputError

VIDEO_FPS, MAX_FRAMES = 10, 10_000


def add_parser(subparsers: Any) -> None:
    summary = "run on a short synthetic clip and show the result"
    parser = subparsers.add_parser("demo", help=summary, description=f"{summary.capitalize()}.")
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=options.path,
        default=Path("ttacope_demo"),
        metavar="DIR",
        help="where the video, picture and poses go; default: %(default)s",
    )
    add("--frames", type=int, default=40, help="the clip's length; default: %(default)s")
    add("--no-open", action="store_true", help="do not open the picture on the desktop")
    options.add_settings(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from PIL import Image

    from ttacope_core.cli.settings import config_from
    from ttacope_core.cli.video import annotated_video
    from ttacope_core.evaluation import recall
    from ttacope_core.io.pose_file import PoseRecord, write_poses
    from ttacope_core.visualization.drawing import annotate

    if not 1 <= arguments.frames <= MAX_FRAMES:
        raise InputError(f"--frames must be 1 to {MAX_FRAMES}")
    config, _ = config_from(arguments)
    arguments.output.mkdir(parents=True, exist_ok=True)
    video, picture, poses = (arguments.output / f"demo.{end}" for end in ("mp4", "png", "jsonl"))
    check_outputs({"the video": video, "the picture": picture, "the poses": poses}, [])

    from ttacope_core.pipeline import Pipeline
    from ttacope_core.synthesis.demo import demo_clip

    truth, records = [], []
    with (
        Pipeline(config) as pipeline,
        annotated_video(video, VIDEO_FPS) as draw,
        progress(demo_clip(arguments.frames), arguments.frames) as clip,
    ):
        for frame, labels in clip:
            objects = pipeline.process(replace(frame, instances=None))
            draw(frame, objects)
            truth.append(labels)
            records.append(PoseRecord.of(frame, objects))
        status = pipeline.status()
    with replacing(picture) as partial:
        Image.fromarray(annotate(frame, objects)).save(partial)
    with replacing(poses) as partial:
        write_poses(partial, records)

    scores = recall(truth, [record.objects for record in records])
    print(_listing(objects))
    print(
        f"\n{len(records)} frames on {status.device}, {status.steps} adaptation steps. "
        f"Found {scores['found']:.0f}% of the rendered objects, "
        f"{scores['10deg5cm']:.0f}% within 10° and 5 cm."
    )
    print(f"Video:   {video}\nPicture: {picture}\nPoses:   {poses}")
    has_desktop = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_desktop and sys.stdout.isatty() and not arguments.no_open:
        Image.open(picture).show()


def _listing(objects: list[Any]) -> str:
    from ttacope_core.evaluation.tables import table

    rows = [("Last frame", "score", "position (m)", "size (cm)", "symmetry")]
    for item in objects:
        position = " ".join(f"{value:6.3f}" for value in item.position)
        size = " x ".join(f"{100 * value:4.1f}" for value in item.size)
        rows.append((item.name, f"{item.score:.2f}", position, size, item.symmetry))
    return table(rows)
