"""Options that several commands share."""

import argparse
import sys
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttacope_core.experiments import EXPERIMENTS

if TYPE_CHECKING:
    from ttacope_core.sources import Source

INPUT_HELP = "a frame folder, a NOCS, BOP or TUM data set, or a bag (MCAP, SQLite or ROS 1)"


def path(text: str) -> Path:
    """The shell leaves the tilde of --output=~/poses.jsonl alone."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def number_between(
    low: float, high: float, kind: Callable[[str], float] = float
) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low:g} and {high:g}")
        return kind(text)

    return number


def add_settings(parser: argparse.ArgumentParser, one_method: bool = True) -> None:
    """What `settings.config_from` reads."""
    group = parser.add_argument_group("settings")
    parser.set_defaults(no_adapt=False, experiment=None)
    if one_method:
        group.add_argument("--no-adapt", action="store_true", help="keep the weights as they are")
        group.add_argument(
            "--experiment",
            choices=EXPERIMENTS,
            metavar="NAME",
            help="the settings of a row of `ttacope tables`, such as tent, pl-f or tta-cope",
        )
    group.add_argument("--device", choices=("auto", "cpu", "cuda"), help="default: auto")
    group.add_argument(
        "--config", type=path, metavar="FILE", help="YAML settings, or the node's parameter file"
    )
    add_set(group)


def add_set(group: Any) -> None:
    group.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change one setting, such as adaptation.interval=1; may be repeated",
    )


def add_given_masks(group: Any) -> None:
    group.add_argument(
        "--given-masks", action="store_true", help="take masks and categories from the input"
    )


def add_source(parser: argparse.ArgumentParser) -> None:
    """What `source_from` reads."""
    files = parser.add_argument_group("folders and data sets")
    files.add_argument(
        "--fps", type=number_between(1e-4, 1e4), help="treat the frames as a video at this rate"
    )
    files.add_argument(
        "--segmentation", type=path, metavar="DIR", help="NOCS: use these Mask R-CNN result pickles"
    )
    add_categories(files)
    bags = parser.add_argument_group("bags", "Topics are found unaided where there is one choice.")
    for name, what in (
        ("color", "the colour image"),
        ("depth", "the depth image"),
        ("info", "the colour image's camera_info"),
        ("depth-info", "the camera_info of depth that is not aligned"),
    ):
        bags.add_argument(f"--{name}-topic", metavar="TOPIC", help=what)
    bags.add_argument(
        "--world-frame", metavar="FRAME", help="a TF frame that stands still; default: odom or root"
    )
    bags.add_argument(
        "--max-skew",
        type=number_between(0, 10),
        metavar="SECONDS",
        help="largest gap between paired colour and depth stamps; default: 0.04",
    )
    depth = parser.add_argument_group("depth in bags and frame folders")
    depth.add_argument(
        "--depth-unit",
        type=number_between(1e-6, 1),
        metavar="METRES",
        help="one unit of depth; default: the input's, or 0.001 for integers and 1 for floats",
    )
    depth.add_argument(
        "--depth-along-rays",
        action="store_const",
        const=True,
        help="depth is the distance to the camera's centre, as some simulators give it, not z",
    )


def add_categories(group: Any) -> None:
    group.add_argument(
        "--categories", type=path, metavar="FILE", help="BOP: the category of each object"
    )


def source_from(arguments: argparse.Namespace, location: Path, **defaults: Any) -> "Source":
    from ttacope_core.sources import open_source

    return open_source(location, **defaults | source_options(arguments))


def source_options(arguments: argparse.Namespace) -> dict[str, Any]:
    from ttacope_core.sources import SourceOptions

    given = {field.name: getattr(arguments, field.name, None) for field in fields(SourceOptions)}
    return {name: value for name, value in given.items() if value is not None}


def tell(lines: Iterable[str]) -> None:
    """Standard output is for results."""
    for line in lines:
        print(line, file=sys.stderr)
