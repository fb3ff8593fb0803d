"""`ttacope run`: poses for every frame of a folder, data set or bag."""

import argparse
import itertools
import sys
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ttacope_core.checks.tally import FaultTally
from ttacope_core.cli import options
from ttacope_core.cli.outputs import check_outputs, poses_output, replacing
from ttacope_core.errors import InputError


def add_parser(subparsers: Any) -> None:
    summary = "estimate poses in a frame folder, data set or bag"
    parser = subparsers.add_parser("run", help=summary, description=f"{summary.capitalize()}.")
    add = parser.add_argument
    add("input", type=options.path, metavar="INPUT", help=options.INPUT_HELP)
    add(
        "-o",
        "--output",
        type=options.path,
        metavar="FILE",
        help="the poses, a line of JSON per frame, or .mcap for a viewer; default: standard output",
    )
    add("--video", type=options.path, metavar="FILE", help="an annotated video (.mp4 or .webm)")
    options.add_given_masks(parser)
    add("--checkpoint", type=options.path, metavar="IN", help="start from an adapted model")
    add("--save", type=options.path, metavar="OUT", help="save the adapted model at the end")
    options.add_settings(parser)
    options.add_source(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ttacope_core.cli.settings import config_from
    from ttacope_core.cli.video import annotated_video, check_video_name

    config, for_bags = config_from(arguments)
    output = None if str(arguments.output) in ("-", "/dev/stdout") else arguments.output
    files = [config.weights.pose, config.weights.segmenter, config.weights.refiner]
    files += [mesh.partition("=")[2] for mesh in config.refinement.meshes]
    inputs = [arguments.input, arguments.config, arguments.categories]
    inputs += [Path(name) for name in files if name]
    outputs = {"--output": output, "--video": arguments.video}
    check_outputs(outputs, [*inputs, arguments.checkpoint])
    check_outputs({**outputs, "--save": arguments.save}, inputs)  # may continue --checkpoint
    if arguments.save and arguments.save.exists() and not arguments.save.is_file():
        raise InputError(f"--save {arguments.save} is not a regular file")
    if arguments.video:
        check_video_name(arguments.video)
    source = options.source_from(
        arguments, arguments.input, masks=arguments.given_masks, **for_bags
    )
    frames = iter(source)
    first = next(frames)  # a bad input is refused before the networks take seconds to load

    from ttacope_core.pipeline import Pipeline

    with Pipeline(config) as pipeline, ExitStack() as staged:
        if arguments.checkpoint:
            pipeline.load(arguments.checkpoint)
        # All three outputs are whole before any of them replaces an earlier file.
        model = staged.enter_context(replacing(arguments.save)) if arguments.save else None
        write = staged.enter_context(poses_output(output))
        if arguments.video:
            draw = staged.enter_context(annotated_video(arguments.video, source.fps))
        steps, count, found, start = pipeline.status().steps, 0, 0, time.perf_counter()
        faults, rejections = FaultTally(), Counter[str]()
        with progress(itertools.chain([first], frames), len(source)) as bar:
            for frame in bar:
                objects = pipeline.process(frame)
                write(frame, objects)
                if arguments.video:
                    draw(frame, objects)
                count, found = count + 1, found + len(objects)
                faults.add(pipeline.status().input_fault)
                rejections.update(() if found else pipeline.rejections)
        seconds, status = time.perf_counter() - start, pipeline.status()
        if faults.is_mostly_faulty and not found:
            raise InputError(f"no poses: {faults.lines()[0]}")
        if model:
            pipeline.save(model)

    options.tell(f"Note: {note}" for note in source.notes)
    options.tell(f"Warning: {line}" for line in faults.lines())
    if not found:
        reasons = [f"{n} detections were {why}" for why, n in rejections.most_common(3)]
        nothing = f"no {', '.join(config.filter.categories or pipeline.categories)} was detected"
        options.tell([f"Note: no poses, as {'; '.join(reasons) or nothing}"])
    options.tell(f"Note: {text}" for text in (status.last_error, status.odometry_fault) if text)
    learning = f"{max(status.steps - steps, 0)} adaptation steps"
    learning += f", {status.rollbacks} rollbacks" if status.rollbacks else ""
    options.tell(
        [f"{count} frames, {found} poses, {learning}; {count / seconds:.1f} fps on {status.device}"]
    )


def progress(items: Iterable[Any], total: int) -> Any:
    """A bar on a terminal. A log gets one only from a long run, and then sparsely."""
    from tqdm import tqdm

    seconds = 0.1 if sys.stderr.isatty() else 10
    return tqdm(
        items,
        total=total,
        unit="frame",
        leave=False,
        delay=seconds,
        mininterval=seconds,
        dynamic_ncols=True,
    )
