"""Recall of the boxes fitted to masks, with labelled categories hidden under unknown names.

    python benchmarks/any_object.py INPUT [--categories can box plate]

INPUT needs masks and labelled poses.
"""

import argparse
import json
from dataclasses import replace

from ttacope_core import Config, Instances, Pipeline
from ttacope_core.evaluation import recall
from ttacope_core.sources import open_source

DISGUISE = "some "


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("input")
    parser.add_argument("--categories", nargs="+", default=["can", "box", "plate"])
    options = parser.parse_args()
    source, labels, poses = open_source(options.input, masks=True), [], []
    truth = {record.frame: record.objects for record in source.labels()}
    with Pipeline(Config().updated({"adaptation.enabled": False})) as pipeline:
        for frame in source:
            own = frame.instances.categories.items()
            names = {key: DISGUISE + name for key, name in own if name in options.categories}
            found = pipeline.process(
                replace(frame, instances=Instances(frame.instances.ids, names))
            )
            poses.append([replace(x, category=x.category.removeprefix(DISGUISE)) for x in found])
            labels.append([x for x in truth[frame.name] if x.category in options.categories])
    for chosen in (options.categories, *([name] for name in options.categories)):
        pair = ([[x for x in one if x.category in chosen] for one in y] for y in (labels, poses))
        print(*chosen, json.dumps({key: round(x, 1) for key, x in recall(*pair).items()}))


if __name__ == "__main__":
    main()
