"""`ttacope eval`: scores against labels, or steadiness without them."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttacope_core.cli import options
from ttacope_core.cli.outputs import check_outputs, replacing
from ttacope_core.errors import InputError

if TYPE_CHECKING:
    from ttacope_core.io.pose_file import PoseRecord

PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "eval",
        help="score poses against labels, or their steadiness without labels",
        description="With LABELS: the NOCS benchmark's mAP, end-to-end recall and errors. "
        "Without: jitter, dropouts and inlier share over time.",
    )
    add = parser.add_argument
    add(
        "labels",
        nargs="?",
        type=options.path,
        metavar="LABELS",
        help="a labels file, a labelled input, or a folder of NOCS result pickles",
    )
    add(
        "poses",
        type=options.path,
        metavar="POSES",
        help="the output of `run`, a bag of the node, or a folder of NOCS result pickles",
    )
    add("--json", action="store_true", help="print JSON rather than tables")
    add("--plot", type=options.path, metavar="FILE", help="draw the curves (.png, .pdf or .svg)")
    add(
        "--iou",
        choices=("corrected", "original", "oriented"),
        default="corrected",
        help="the box overlap behind mAP; default: %(default)s",
    )
    add(
        "--missing",
        choices=("error", "skip", "miss"),
        default="error",
        help="what a labelled frame with no line in POSES is; default: %(default)s",
    )
    add(
        "--compare",
        type=options.path,
        action="append",
        default=[],
        metavar="POSES",
        help="without LABELS: another run to show beside it; may be repeated",
    )
    add("--poses-topic", metavar="TOPIC", help="where a bag has several topics of poses")
    options.add_categories(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ttacope_core.evaluation import align, evaluate, plots, steadiness, tables

    if arguments.plot and arguments.plot.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"--plot must end in one of {', '.join(PLOT_SUFFIXES)}")
    if arguments.labels and arguments.compare:
        raise InputError("--compare is for runs without LABELS; score each run on its own")
    check_outputs({"--plot": arguments.plot}, [arguments.labels, arguments.poses])
    if arguments.labels:
        labels = read_labels(arguments.labels, arguments)
        frames = align(labels, _poses(arguments.poses, arguments), arguments.missing)
        result = evaluate(*frames, arguments.iou)
        text = tables.score_tables(result)
        figure = plots.precision_curves(*frames, arguments.iou) if arguments.plot else None
    else:
        paths = [arguments.poses, *arguments.compare]
        runs = {str(path): steadiness(_poses(path, arguments)) for path in paths}
        result, text = {"runs": runs}, tables.steadiness_tables(runs)
        figure = plots.steadiness_curves(runs) if arguments.plot else None
    if figure is not None:
        with replacing(arguments.plot) as partial:
            figure.savefig(partial, dpi=120)
    print(json.dumps(result, indent=2) if arguments.json else text)


def read_labels(path: Path, arguments: argparse.Namespace) -> Iterator["PoseRecord"]:
    from ttacope_core.io.pose_file import read_poses
    from ttacope_core.sources import is_bag
    from ttacope_core.sources.folder import LABELS_FILE, labels_file
    from ttacope_core.sources.nocs_results import read_results, result_files

    if is_bag(path) or (path / LABELS_FILE).exists():
        yield from read_poses(labels_file(path))
    elif not path.is_dir():
        yield from read_poses(path)
    elif result_files(path):
        yield from read_results(path, truth=True)
    else:
        source = options.source_from(arguments, path)
        yield from source.labels()
        options.tell(f"Note: {note}" for note in source.notes)


def _poses(path: Path, arguments: argparse.Namespace) -> Iterator["PoseRecord"]:
    from ttacope_core.io.pose_file import read_poses
    from ttacope_core.sources import is_bag
    from ttacope_core.sources.nocs_results import read_results, result_files

    if path.exists() and is_bag(path):
        from ttacope_core.sources.bags.detections import read_detections
        from ttacope_core.sources.bags.recording import Recording
        from ttacope_core.visualization.review import is_review, read_review

        bag = Recording(path)
        if is_review(bag) and not arguments.poses_topic:
            yield from read_review(bag)
        else:
            yield from read_detections(bag, arguments.poses_topic)
        options.tell([f"Note: {bag.damage}"] if bag.damage else [])
    elif not path.is_dir():
        yield from read_poses(path)
    elif result_files(path):
        yield from read_results(path, truth=False)
    else:
        raise InputError(f"{path} holds no poses; make a poses file with `ttacope run`")
