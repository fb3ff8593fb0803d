"""Scores as tables for the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

HEADINGS = {
    "found": "found",
    "iou50": "IoU50",
    "iou75": "IoU75",
    "5deg2cm": "5°2cm",
    "5deg5cm": "5°5cm",
    "10deg2cm": "10°2cm",
    "10deg5cm": "10°5cm",
}
ERROR_HEADINGS = {
    "position_mm": "position mm",
    "width_mm": "width mm",
    "rotation_deg": "rotation °",
}
STEADINESS_HEADINGS = {
    "position_jitter_mm": "position jitter mm",
    "rotation_jitter_deg": "rotation jitter °",
    "size_jitter_mm": "size jitter mm",
    "dropout_percent": "dropouts %",
    "inlier_share": "inlier share",
    "objects_per_frame": "objects per frame",
}


def table(rows: Iterable[Sequence[str]]) -> str:
    """The first column to the left, the others to the right."""
    cells = list(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    )


def score_tables(scores: Mapping[str, Any]) -> str:
    """For what `evaluate` returns."""
    rows = [*scores["categories"].items(), ("mean", scores)]
    tables = [
        table(
            [(title, *(HEADINGS[name] for name in scores[key]))]
            + [(name, *(f"{value:.1f}" for value in row[key].values())) for name, row in rows]
        )
        for key, title in (
            ("map", f"mAP % ({scores['iou']} IoU)"),
            ("recall", "End-to-end recall %"),
        )
    ]
    errors = [("Error: median / 95th", *ERROR_HEADINGS.values())]
    for name, row in [*rows[:-1], ("all", scores)]:
        values = (row["errors"].get(key) for key in ERROR_HEADINGS)
        errors.append(
            (name, *("{median:.1f} / {p95:.1f}".format(**x) if x else "-" for x in values))
        )
    totals = (
        f"{scores['frames']} frames, {scores['objects']} labelled objects, "
        f"{scores['false_detections']} false detections ({scores['false_per_frame']:.2f} a frame)"
    )
    return "\n\n".join([*tables, table(errors), totals])


def steadiness_tables(runs: Mapping[str, Mapping[str, Any]]) -> str:
    """For what `steadiness` returns, under each run's name."""
    headings = {
        "frames": "frames",
        "tracks": "tracks",
        "dropouts": "dropouts",
    } | STEADINESS_HEADINGS
    totals = [
        (title, *(cell(run[key]) for run in runs.values())) for key, title in headings.items()
    ]
    tables = [table([("", *runs), *totals])]
    for name, run in runs.items():
        keys = ("first_frame", *STEADINESS_HEADINGS)
        rows = [[cell(window[key]) for key in keys] for window in run["over_time"]]
        tables.append(f"{name}\n" + table([("from frame", *STEADINESS_HEADINGS.values()), *rows]))
    return "\n\n".join(tables)


def cell(value: float | None, decimals: int = 2) -> str:
    return (
        "-" if value is None else str(value) if isinstance(value, int) else f"{value:.{decimals}f}"
    )
