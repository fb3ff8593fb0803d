"""Runs methods over one stream, each from the source weights, and sets them side by side."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ttacope_core.config import Config
from ttacope_core.errors import InputError
from ttacope_core.evaluation.scores import align, mean_average_precision
from ttacope_core.evaluation.steadiness import steadiness
from ttacope_core.evaluation.tables import HEADINGS, STEADINESS_HEADINGS, cell, table
from ttacope_core.experiments import TABLES
from ttacope_core.frame import Frame
from ttacope_core.io.pose_file import PoseRecord
from ttacope_core.pipeline import Pipeline

TITLES = {3: "baselines", 4: "ensembles and self-training", 5: "update interval"}
COLUMNS = HEADINGS | STEADINESS_HEADINGS | {"steps": "steps", "seconds": "seconds"}

Row = dict[str, float | None]


def measure(
    config: Config, parts: Iterable[Iterable[Frame]], labels: Sequence[Sequence[PoseRecord]]
) -> Row:
    """One model's mAP over all the parts of a stream, given each part's labels.

    A stream without labels has one part, and gets its steadiness instead.
    """
    labelled = any(labels)
    # The paper scores each frame alone. Steadiness needs tracks, but fusion would hide jitter.
    config = config.updated({"tracking": {"enabled": not labelled, "fuse": False}})
    with Pipeline(config) as pipeline:
        start = time.perf_counter()
        runs = [[PoseRecord.of(f, pipeline.process(f)) for f in frames] for frames in parts]
        seconds, status = time.perf_counter() - start, pipeline.status()
    if status.last_error:
        raise InputError(f"adaptation failed, so its figures would mislead: {status.last_error}")
    scores: Mapping[str, Any]
    if labelled:
        pairs = [align(truth, found) for truth, found in zip(labels, runs, strict=True)]
        truth, found = ([frame for pair in pairs for frame in pair[side]] for side in (0, 1))
        scores = mean_average_precision(truth, found)
    else:
        figures = steadiness(runs[0])
        scores = {name: figures[name] for name in STEADINESS_HEADINGS}
    return {**scores, "steps": status.steps, "seconds": seconds}


def paper_tables(rows: Mapping[str, Row], numbers: Iterable[int]) -> str:
    """The numbered tables, from what `measure` gave for each of their experiments."""
    texts = []
    for number in numbers:
        keys = list(rows[TABLES[number][0]])
        lines = [(f"Table {number}: {TITLES[number]}", *(COLUMNS[key] for key in keys))]
        for name in TABLES[number]:
            cells = (cell(rows[name][key], 2 if key in STEADINESS_HEADINGS else 1) for key in keys)
            lines.append((name, *cells))
        texts.append(table(lines))
    return "\n\n".join(texts)
