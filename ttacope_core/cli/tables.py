"""`ttacope tables`: the paper's Tables 3 to 5 on any input."""

import argparse
import json
from typing import Any

from ttacope_core.cli import options
from ttacope_core.cli.evaluate import read_labels
from ttacope_core.cli.run import progress
from ttacope_core.errors import InputError
from ttacope_core.experiments import EXPERIMENTS, TABLES


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "tables",
        help="compare the methods of the paper's Tables 3 to 5",
        description="Run each method from the source weights over the inputs, taken as one "
        "stream. With labels it prints mAP, and without them steadiness.",
    )
    add = parser.add_argument
    add("inputs", nargs="+", type=options.path, metavar="INPUT", help=options.INPUT_HELP)
    add("--table", type=int, choices=TABLES, action="append", help="only this; may be repeated")
    add(
        "--labels",
        type=options.path,
        metavar="LABELS",
        help="in place of the input's own; anything that `ttacope eval` takes",
    )
    add("--json", action="store_true", help="print JSON rather than tables")
    options.add_given_masks(parser)
    options.add_settings(parser, one_method=False)
    options.add_source(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ttacope_core.cli.settings import assignments, config_from

    config, for_bags = config_from(arguments)
    varied = {f"adaptation.{key}" for key in EXPERIMENTS["tta-cope"]["adaptation"]}
    if overruled := varied & set(assignments(arguments.set)):
        raise InputError(f"each method has its own '{min(overruled)}', so --set cannot change it")
    if config.autosave.directory:
        raise InputError("each method starts afresh, so setting 'autosave.directory' must be empty")
    sources = [
        options.source_from(arguments, path, masks=arguments.given_masks, **for_bags)
        for path in arguments.inputs
    ]
    if arguments.labels and len(sources) > 1:
        raise InputError("--labels goes with a single INPUT")
    if arguments.labels:
        labels = [list(read_labels(arguments.labels, arguments))]
    else:
        every = [list(source.labels()) for source in sources]
        labels = [lines if any(line.objects for line in lines) else [] for lines in every]
    if len(sources) > 1 and not all(labels):
        raise InputError(f"{sources[labels.index([])].path} has no labelled poses; give it alone")

    from ttacope_core.evaluation.comparison import measure, paper_tables

    numbers = sorted(set(arguments.table or TABLES))
    names = list(dict.fromkeys(name for number in numbers for name in TABLES[number]))
    rows = {}
    for count, name in enumerate(names, 1):
        options.tell([f"{count}/{len(names)} {name}"])
        parts = (progress(source, len(source)) for source in sources)
        rows[name] = measure(config.updated(EXPERIMENTS[name]), parts, labels)
    options.tell(f"Note: {note}" for source in sources for note in source.notes)
    print(json.dumps(rows, indent=2) if arguments.json else paper_tables(rows, numbers))
