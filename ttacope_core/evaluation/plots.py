"""Precision curves and steadiness over time, as matplotlib figures."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.evaluation.boxes import Boxes, Frames
from ttacope_core.evaluation.overlap import IouKind
from ttacope_core.evaluation.precision import Benchmark
from ttacope_core.evaluation.tables import STEADINESS_HEADINGS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ANY_DEGREES, ANY_CENTIMETRES = 360, 100


def precision_curves(labels: Frames, poses: Frames, iou: IouKind = "corrected") -> "Figure":
    """Average precision against each of the three thresholds, as the field's papers plot it."""
    figure = _figure(12, 4)
    benchmark = Benchmark(Boxes.of(labels), Boxes.of(poses), iou)
    overlaps, degrees, centimetres = range(101), range(61), [x / 4 for x in range(41)]
    panels = {
        f"3D IoU, {iou} (%)": (overlaps, benchmark.at_iou([x / 100 for x in overlaps])),
        "Rotation error (°)": (degrees, benchmark.at_pose([(x, ANY_CENTIMETRES) for x in degrees])),
        "Position error (cm)": (
            centimetres,
            benchmark.at_pose([(ANY_DEGREES, x) for x in centimetres]),
        ),
    }
    row = figure.subplots(1, 3, sharey=True)
    for axes, (title, (thresholds, curves)) in zip(row, panels.items(), strict=True):
        for values in curves.values():
            axes.plot(thresholds, values, linewidth=1.2)
        axes.plot(thresholds, np.mean(list(curves.values()), 0), "k", linewidth=2.2)
        axes.set(xlabel=title, xlim=(0, thresholds[-1]), ylim=(0, 101))
        axes.grid(alpha=0.3)
    row[0].set_ylabel("Average precision (%)")
    _legend(row[2], [*benchmark.categories, "mean"])
    return figure


def steadiness_curves(runs: Mapping[str, Mapping[str, Any]]) -> "Figure":
    """A panel for each figure of `steadiness`, with a line for each run."""
    figure = _figure(12, 6.5)
    panels = figure.subplots(2, 3, sharex=True).ravel()
    for axes, (key, title) in zip(panels, STEADINESS_HEADINGS.items(), strict=True):
        for run in runs.values():
            points = np.array([(x["first_frame"], x[key]) for x in run["over_time"]], float)
            axes.plot(*points.T, marker="o", markersize=3)
        axes.set(title=title, xlabel="Frame", ylim=(0, None))
        axes.grid(alpha=0.3)
    _legend(panels[0], list(runs))
    return figure


def _legend(axes: Any, names: list[str]) -> None:
    """The names are the user's, so dollar signs in them are not mathematics."""
    for text in axes.legend(axes.get_lines(), names).get_texts():
        text.set_parse_math(False)


def _figure(width: float, height: float) -> "Figure":
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("plots need matplotlib: pip install matplotlib") from None
    return Figure((width, height), layout="constrained")
