"""How often a pose is recovered, against the size of the starting error."""

import argparse
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from refinement_icp import tuned
from refinement_sets import acting, converged, real_cases, refiner_of, synthetic_cases

from ttacope_core import Config

DEGREES, HEADLINE = (0, 15, 30, 45, 60, 90), 30
METRES_PER_DEGREE = 0.05 / 30


def measure(options: argparse.Namespace, config: Config) -> Iterator[list[str]]:
    sets = {
        "Track's shape, no mask": (synthetic_cases("test", options.cases, False), False),
        "Track's shape, mask": (synthetic_cases("test", options.cases, False), True),
        "Mesh, mask": (synthetic_cases("test", options.cases, True), True),
    }
    if options.data:
        sets["Real, no mask"] = (list(real_cases(options.data)), False)
    figure = Figure((3.2 * len(sets), 3.4), layout="constrained")
    panels, refiner = figure.subplots(1, len(sets), sharey=True), acting(refiner_of(config))
    yield ["5°2cm / 10°2cm", "objects", *(f"{degrees}°" for degrees in DEGREES), "30°, with yaw"]
    for axes, (name, (cases, masked)) in zip(panels, sets.items(), strict=True):
        methods = {
            "Refiner": refiner,
            "ICP": tuned(masked, HEADLINE, HEADLINE * METRES_PER_DEGREE).refine,
            "Last pose": lambda *inputs: inputs[-1],
        }
        for label, method in methods.items():
            rates = np.array(
                [converged(method, cases, masked, x, x * METRES_PER_DEGREE) for x in DEGREES]
            )
            axes.plot(DEGREES, rates[:, 0], marker="o", label=label, clip_on=False)
            cells = (f"{fine:.0f} / {coarse:.0f}" for fine, coarse, _ in rates)
            with_yaw = f"{rates[DEGREES.index(HEADLINE), 2]:.0f}"
            yield [f"{name}: {label}", str(sum(map(len, cases))), *cells, with_yaw]
        ticks = [f"{x}°\n{x * METRES_PER_DEGREE * 100:g}" for x in DEGREES]
        axes.set(title=name, xlabel="Starting error, with cm below", ylim=(0, 100))
        axes.set_xticks(DEGREES, ticks)
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Ending within 5° and 2 cm (%)")
    panels[0].legend()
    figure.savefig(options.output / "refinement.png", dpi=90)
