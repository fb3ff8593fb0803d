"""`ttacope train`: a network, or pose and segmenter both for a category of the user's own."""

import argparse
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

from ttacope_core.cli import options
from ttacope_core.cli.options import number_between
from ttacope_core.cli.scene_options import add_scene_options, require, targets_from
from ttacope_core.errors import InputError

NETWORKS = {"pose": ("pose",), "segmenter": ("segmenter",), "both": ("pose", "segmenter")}
DEFAULT_MINUTES = 10.0


def add_parser(subparsers: Any) -> None:
    summary = "train on synthetic scenes or labelled data"
    parser = subparsers.add_parser(
        "train",
        help=summary,
        description=f"{summary.capitalize()}. The same command resumes a run that was stopped.",
    )
    add = parser.add_argument
    add(
        "network", choices=(*NETWORKS, "refiner"), help="which to train; both is pose and segmenter"
    )
    add(
        "-o",
        "--output",
        type=options.path,
        default=Path("runs"),
        metavar="DIR",
        help="for weights and TensorBoard logs; default: %(default)s",
    )
    add(
        "--minutes",
        type=number_between(0.001, 1e6),
        help=f"each network's whole time; default: {DEFAULT_MINUTES:g} without --steps",
    )
    add("--steps", type=number_between(1, 1e9, int), help="the whole run's steps, for each network")
    add(
        "--init",
        metavar="FROM",
        help="shipped (the default), imagenet, random, or a weights file or a folder of them",
    )
    add(
        "--preset",
        choices=("default", "paper"),
        default="default",
        help="paper: the paper's pose network and schedule, for 50 epochs from imagenet",
    )
    add(
        "--sparse-backend",
        choices=("torch", "minkowski"),
        default="torch",
        help="for the paper's network; default: %(default)s",
    )
    add(
        "--data",
        type=options.path,
        action="append",
        default=[],
        metavar="DIR",
        help="CAMERA, REAL, BOP or a frame folder, which may add categories; may be repeated",
    )
    add("--batch", type=number_between(2, 4096, int), help="examples per step and process")
    add("--learning-rate", type=number_between(1e-9, 1), metavar="RATE", help="Adam's peak")
    add("--shapes", type=number_between(1, 10_000, int), help="synthetic shapes per category")
    add(
        "--workers",
        type=number_between(0, 256, int),
        help="processes that plan scenes or read images",
    )
    add("--compile", action="store_true", help="use torch.compile: slower to start, faster after")
    add_scene_options(parser)
    footage = parser.add_argument_group(
        "the refiner, from masks alone", "The groups below say how to read INPUT."
    )
    footage.add_argument(
        "--pose-free",
        type=options.path,
        action="append",
        default=[],
        metavar="INPUT",
        help="learn by reinforcement from an unlabelled bag or frame folder; may be repeated",
    )
    options.add_given_masks(footage)
    options.add_set(footage)
    options.add_source(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    as_published = arguments.preset == "paper"
    if as_published and arguments.network != "pose":
        raise InputError("--preset paper is for the pose network alone")
    _check_refiner_options(arguments)
    arguments.init = arguments.init or ("imagenet" if as_published else "shipped")
    require("train", "tensorboard", *["timm"] * (arguments.init == "imagenet"))
    if arguments.network == "both" and Path(arguments.init).is_file():
        raise InputError("to train both networks, --init takes the folder that holds both files")
    from ttacope_core.training import paper, recipe
    from ttacope_core.training.ranks import join_ranks

    arguments.targets = targets_from(arguments)
    if as_published and not (arguments.minutes or arguments.steps):
        arguments.steps = paper.STEPS
    arguments.minutes = arguments.minutes or (None if arguments.steps else DEFAULT_MINUTES)
    plan = recipe.Recipe(**{f.name: getattr(arguments, f.name) for f in fields(recipe.Recipe)})
    with join_ranks(arguments.device) as ranks:
        for kind in NETWORKS.get(arguments.network, ("refiner",)):
            if kind == "refiner":
                path, progress = _train_refiner(arguments, plan, ranks)
            else:
                path, progress = recipe.run(kind, plan, ranks)
            if ranks.rank == 0:
                print(
                    f"{kind}: {progress.steps} steps, {progress.examples} examples, "
                    f"{progress.seconds / 60:.1f} minutes in all. "
                    f"Use it with --set {shlex.quote(f'weights.{kind}={path}')}"
                )


def _check_refiner_options(arguments: argparse.Namespace) -> None:
    if arguments.network == "refiner":
        if arguments.data:
            raise InputError("the refiner learns from recordings with --pose-free, not --data")
        if arguments.init == "imagenet":
            raise InputError("the refiner has no ImageNet weights; use --init random")
    elif arguments.pose_free:
        raise InputError("--pose-free is for the refiner alone")
    if arguments.pose_free:
        require("rl", "torchrl")
        if arguments.category:
            raise InputError("with --pose-free, categories come from --set weights.pose=FILE")
        return
    from ttacope_core.sources import SourceOptions

    for name in ("set", "given_masks", *(field.name for field in fields(SourceOptions))):
        if getattr(arguments, name, None):
            raise InputError(f"--{name.replace('_', '-')} goes with --pose-free")


def _train_refiner(arguments: argparse.Namespace, plan: Any, ranks: Any) -> Any:
    from ttacope_core.cli.settings import assignments, changed
    from ttacope_core.config import Config
    from ttacope_core.training.refiner import recipe

    if not arguments.pose_free:
        return recipe.imitate(plan, ranks)
    config = changed(Config(device=arguments.device), assignments(arguments.set))
    sources = [
        options.source_from(arguments, path, masks=arguments.given_masks)
        for path in arguments.pose_free
    ]
    return recipe.reinforce(plan, ranks, sources, config)
