"""`ttacope check`: whether a checkpoint beats the source weights for a recording's depth camera."""

import argparse
import json
from typing import Any

from ttacope_core.cli import options


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="say whether a checkpoint is better than the source weights, without labels",
        description="Measure the depth camera's faults in INPUT, copy them onto rendered scenes, "
        "and compare CHECKPOINT with the configured weights on those.",
    )
    add = parser.add_argument
    add("checkpoint", type=options.path, metavar="CHECKPOINT", help="an adapted model")
    add("input", type=options.path, metavar="INPUT", help=options.INPUT_HELP)
    add("--json", action="store_true", help="print the verdict and its evidence as JSON")
    options.add_settings(parser, one_method=False)
    options.add_source(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ttacope_core.cli.settings import config_from

    config, for_bags = config_from(arguments)
    source = options.source_from(arguments, arguments.input, masks=False, **for_bags)

    from ttacope_core.evaluation.checkpoints import check_checkpoint

    result = check_checkpoint(arguments.checkpoint, source, config)
    print(json.dumps(result) if arguments.json else f"{result['verdict']}: {result['reason']}")
