"""`ttacope synth`: a labelled sequence from a moving camera, as a frame folder or a bag."""

import argparse
from typing import Any

from ttacope_core.cli import options
from ttacope_core.cli.options import number_between
from ttacope_core.cli.run import progress
from ttacope_core.cli.scene_options import add_scene_options, targets_from
from ttacope_core.synthesis.shifts import SENSORS, SHIFTS


def add_parser(subparsers: Any) -> None:
    summary = "write a labelled synthetic sequence"
    parser = subparsers.add_parser("synth", help=summary, description=f"{summary.capitalize()}.")
    add = parser.add_argument
    add("output", type=options.path, metavar="OUTPUT", help="a folder that does not exist yet")
    add("--bag", action="store_true", help="write a ROS 2 bag instead of a frame folder")
    add(
        "--frames",
        type=number_between(1, 1e6, int),
        default=90,
        help="at 30 Hz; default: %(default)s",
    )
    add(
        "--scene-frames",
        type=number_between(1, 1e6, int),
        metavar="N",
        help="a new scene every N frames",
    )
    add(
        "--objects",
        type=number_between(0, 20, int),
        default=6,
        help="targets; default: %(default)s",
    )
    add(
        "--clutter",
        type=number_between(0, 20, int),
        default=4,
        help="other things; default: %(default)s",
    )
    add("--held", action="store_true", help="one target is in a hand or a gripper")
    add("--sensor", choices=SENSORS, help="the kind of depth camera; default: drawn from the seed")
    shifts = "; ".join(f"{name}: {shift.description}" for name, shift in SHIFTS.items())
    add("--shift", choices=SHIFTS, default="none", metavar="NAME", help=shifts)
    add(
        "--size",
        type=number_between(64, 4096, int),
        nargs=2,
        default=(640, 480),
        metavar=("WIDTH", "HEIGHT"),
        help="default: 640 480",
    )
    add_scene_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ttacope_core.compute.devices import pick_device
    from ttacope_core.sources.writers import write_bag, write_folder
    from ttacope_core.synthesis.clips import render_clip
    from ttacope_core.synthesis.kernels import can_use_gpu

    device = "cpu" if arguments.device == "auto" and not can_use_gpu() else arguments.device
    passed = ("objects", "clutter", "held", "scene_frames", "sensor", "photos")
    clip = render_clip(
        arguments.seed,
        arguments.frames,
        arguments.shift,
        size=(arguments.size[1], arguments.size[0]),
        targets=targets_from(arguments),
        device=pick_device(device),
        **{name: getattr(arguments, name) for name in passed},
    )
    with progress(clip, arguments.frames) as frames:
        count = (write_bag if arguments.bag else write_folder)(arguments.output, frames)
    print(f"Wrote {count} labelled frames to {arguments.output}")
