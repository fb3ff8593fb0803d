"""Tables and a plot from the results that `adaptation.py` has written so far."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

FIXED = "no-adapt"
METRICS = ("found", "iou50", "iou75", "5deg2cm", "5deg5cm", "10deg2cm", "10deg5cm")
Runs = list[dict[str, Any]]


def report(folder: Path) -> str:
    runs = defaultdict(list)
    for path in sorted(folder.glob("*.json")):
        run = json.loads(path.read_text())
        runs[run["experiment"]].append(run)
    by_shift = defaultdict(list)
    for run in runs["shifted"]:
        by_shift[run["arguments"][1]].append(run)
    parts = []
    if by_shift:
        parts += [_shifts(by_shift), _calibration(by_shift)]
        _plot(by_shift, folder / "adaptation.png")
    for name, table in (("long_run", _long_run), ("real", _real), ("moved", _moved)):
        parts += [table(runs[name])] if runs[name] else []
    return "\n\n".join(parts) + "\n"


def _table(title: str, head: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    cells = [[f"{x:.1f}" if isinstance(x, float) else str(x) for x in line] for line in lines]
    return "\n".join([title, "", *(f"| {' | '.join(line)} |" for line in cells)])


def _methods(run: dict[str, Any]) -> list[str]:
    return [name for name in run["status"] if name != FIXED]


def _gains(scores: Iterable[dict[str, Any]], method: str, kind: str, metric: str) -> np.ndarray:
    pairs = ((one[f"{method}/{kind}"], one[f"{FIXED}/{kind}"]) for one in scores if one)
    return np.array([adapted[metric] - fixed[metric] for adapted, fixed in pairs])


def _shifts(by_shift: dict[str, Runs]) -> str:
    rows = []
    shifted = [run for shift, runs in by_shift.items() if shift != "none" for run in runs]
    for shift, runs in (by_shift | ({"all but none": shifted} if shifted else {})).items():
        whole, late = ([run[part] for run in runs] for part in ("whole", "second_half"))
        for method in _methods(runs[0]):
            names = [
                f"{name}/{kind}" for kind in ("single", "published") for name in (FIXED, method)
            ]
            gains = _gains(whole, method, "single", "5deg5cm")
            seeds = np.array([run["arguments"][0] for run in runs])
            by_seed = ", ".join(f"{gains[seeds == seed].mean():+.1f}" for seed in np.unique(seeds))
            rows.append(
                [
                    shift,
                    method,
                    *(np.mean([one[name]["5deg5cm"] for one in whole]) for name in names),
                    f"{gains.mean():+.1f} ({by_seed})",
                    f"{_gains(late, method, 'single', '5deg5cm').mean():+.1f}",
                    f"{_gains(whole, method, 'single', 'iou75').mean():+.1f}",
                    sum(run["status"][method]["rollbacks"] for run in runs),
                ]
            )
    head = ["Shift", "Method", "Source", "Learned", "Source, fused", "Learned, fused"]
    head += ["Gain from learning (by seed)", "In the second half", "In IoU75", "Rollbacks"]
    return _table("Recall at 5°5cm over the whole stream, in percent:", head, rows)


def _calibration(by_shift: dict[str, Runs]) -> str:
    names = [
        f"{part}_within_{level}" for part in ("position", "tilt", "spin") for level in (68, 95)
    ]
    names.append("score_auroc")
    rows = [
        [shift, *(np.nanmean([run["calibration"].get(x, np.nan) for run in runs]) for x in names)]
        for shift, runs in by_shift.items()
    ]
    head = ["Shift", *(name.replace("_", " ") for name in names)]
    return _table("Published poses, in percent:", head, rows)


def _long_run(runs: Runs) -> str:
    rows = []
    for method in _methods(runs[0]):
        for title, kind, scores in (
            ("the stream", "published", [one for run in runs for one in run["tenths"]]),
            ("new scenes afterwards", "single", [run["new_scenes"] for run in runs]),
            ("categories never in view", "single", [run["never_in_view"] for run in runs]),
        ):
            gains = (f"{_gains(scores, method, kind, metric).mean():+.1f}" for metric in METRICS)
            rows.append([method, title, *gains])
    table = _table("No shift, points gained over not adapting:", ["Method", "On", *METRICS], rows)
    memory = (f"- seed {run['arguments'][0]}: {run['megabytes']}" for run in runs)
    return "\n".join([table, "", "Megabytes held after each tenth of the stream:", "", *memory])


def _real(runs: Runs) -> str:
    rows = []
    for run in runs:
        name, given = run["arguments"]
        wander = (f"{k} {v['degrees']:.2f}° {v['mm']:.2f} mm" for k, v in run["wander"].items())
        steadiness = ", ".join(wander)
        for method, status in run["status"].items():
            scores = run["scores"].get(f"{method}/published", {})
            rows.append(
                [
                    name + (", given masks, second pass" if given else ""),
                    method,
                    status["steps"],
                    run["objects_per_frame"][f"{method}/published"],
                    *(scores.get(metric, "") for metric in ("found", "iou75", "5deg5cm")),
                    steadiness if method == _methods(run)[0] else "",
                ]
            )
    head = [
        "Sequence",
        "Method",
        "Steps",
        "Objects a frame",
        "Found",
        "IoU75",
        "5°5cm",
        "RMS wander",
    ]
    return _table("Real sequences:", head, rows)


def _moved(runs: Runs) -> str:
    errors = ", ".join(f"{run['third_frame_mm']:.1f}" for run in runs)
    return f"An object moved by 5 cm, in the third frame, by seed: {errors} mm from its new place."


def _plot(by_shift: dict[str, Runs], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = min(len(by_shift), 5)
    rows = -(-len(by_shift) // columns)
    figure = Figure(figsize=(max(2.5 * columns, 6), 2.2 * rows + 0.6), layout="constrained")
    for place, (shift, runs) in enumerate(by_shift.items(), 1):
        axes = figure.add_subplot(rows, columns, place, title=shift)
        frames = list(runs[0]["over_time"])
        for color, method in enumerate(runs[0]["status"]):
            for kind, style in (("single", "-"), ("published", ":")):
                values = [
                    np.mean([run["over_time"][at][f"{method}/{kind}"]["5deg5cm"] for run in runs])
                    for at in frames
                ]
                label = (method + ", fused" * (kind == "published")) if place == 1 else None
                axes.plot(list(map(int, frames)), values, f"C{color}{style}", label=label)
    figure.supxlabel("frame")
    figure.supylabel("recall at 5°5cm, %")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)
