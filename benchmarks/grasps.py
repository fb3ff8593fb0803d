"""How often the first grasp closes on an object's true mesh without the hand hitting it.

    python benchmarks/grasps.py [--seed 1] [--scenes 100] [--estimated]

Each scene has one object of each category, standing, lying or upside down.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

from ttacope_core import Config, Pipeline
from ttacope_core.evaluation.tables import table

sys.path.insert(0, str(Path(__file__).parents[1] / "test/manipulation"))

from grasp_trials import trials

OUTCOMES = ("no grasp", "holds", "finger hits", "palm hits", "misses")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scenes", type=int, default=100)
    parser.add_argument("--estimated", action="store_true", help="from one picture, not the truth")
    options = parser.parse_args()
    config = Config().updated({"adaptation.enabled": False})
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with Pipeline(config) as pipeline:
        for category, outcome in trials(
            options.seed, options.scenes, pipeline if options.estimated else None
        ):
            counts[category][outcome] += 1
    rows = [("category", *OUTCOMES, "holds, % of grasps")]
    for name, count in [*sorted(counts.items()), ("all", sum(counts.values(), Counter()))]:
        share = 100 * count["holds"] / max(count.total() - count["no grasp"], 1)
        rows.append((name, *(str(count[outcome]) for outcome in OUTCOMES), f"{share:.1f}"))
    print(table(rows))


if __name__ == "__main__":
    main()
