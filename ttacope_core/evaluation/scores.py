"""A run's scores against its labels."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.evaluation.boxes import Boxes, Frames
from ttacope_core.evaluation.end_to_end import IOU_THRESHOLDS, POSE_THRESHOLDS, outcomes
from ttacope_core.evaluation.overlap import IouKind
from ttacope_core.evaluation.precision import Benchmark
from ttacope_core.io.pose_file import PoseRecord, by_frame
from ttacope_core.objects import ObjectPose

Missing = Literal["error", "skip", "miss"]


def align(
    labels: Iterable[PoseRecord], poses: Iterable[PoseRecord], missing: Missing = "error"
) -> tuple[list[list[ObjectPose]], list[list[ObjectPose]]]:
    """The objects of each labelled frame, and those reported for it.

    `missing` says what becomes of a labelled frame that the poses do not mention.
    """
    truth, found = by_frame(labels, "LABELS"), by_frame(poses, "POSES")
    # A mask without a pose cannot be scored, and its detection is not a false one.
    truth = {key: line for key, line in truth.items() if line.objects or not line.unposed}
    if not any(line.objects for line in truth.values()):
        raise InputError("the labels hold no poses; give POSES alone to measure their steadiness")
    absent = [line.frame for key, line in truth.items() if key not in found]
    if len(absent) == len(truth):
        theirs = f"'{next(iter(found.values())).frame}'" if found else "none"
        raise InputError(
            f"labels and poses share no frame: the labels have '{absent[0]}', the poses {theirs}"
        )
    if absent and missing == "error":
        raise InputError(
            f"the poses lack {len(absent)} of {len(truth)} labelled frames, such as '{absent[0]}'; "
            "use --missing skip to leave them out or --missing miss to count them as empty"
        )
    keys = [key for key in truth if key in found or missing == "miss"]
    for label, line in ((truth[key], found[key]) for key in keys if key in found):
        if label.frame_id and line.frame_id and label.frame_id != line.frame_id:
            raise InputError(
                f"the labels are in frame_id '{label.frame_id}' but the poses in '{line.frame_id}'"
            )
    return [truth[key].objects for key in keys], [
        found[key].objects if key in found else [] for key in keys
    ]


def recall(labels: Frames, poses: Frames) -> dict[str, float]:
    """End-to-end recall in percent, averaged over categories, from each frame's objects.

    The keys are found, iou50, iou75, 5deg2cm, 5deg5cm, 10deg2cm, 10deg5cm and false_per_frame.
    """
    result = outcomes(*_boxes(labels, poses))
    return {**_mean(result.recall()), "false_per_frame": result.false_detections / len(labels)}


def mean_average_precision(
    labels: Frames, poses: Frames, iou: IouKind = "corrected"
) -> dict[str, float]:
    """The benchmark's six figures in percent, averaged over categories."""
    return _mean(_precision(Benchmark(*_boxes(labels, poses), iou)))


def evaluate(labels: Frames, poses: Frames, iou: IouKind = "corrected") -> dict[str, Any]:
    """Every score, as `ttacope eval --json` prints it."""
    truth, found = _boxes(labels, poses)
    precision, result = _precision(Benchmark(truth, found, iou)), outcomes(truth, found)
    recalls = result.recall()
    return {
        "map": _mean(precision),
        "recall": _mean(recalls),
        "errors": result.errors(),
        "false_detections": result.false_detections,
        "false_per_frame": result.false_detections / len(labels),
        "frames": len(labels),
        "objects": len(truth),
        "iou": iou,
        "categories": {
            name: {
                "objects": int(np.count_nonzero(truth.category == name)),
                "map": precision[name],
                "recall": recalls[name],
                "errors": result.errors(name),
            }
            for name in precision
        },
    }


def _boxes(labels: Frames, poses: Frames) -> tuple[Boxes, Boxes]:
    if len(labels) != len(poses):
        raise InputError(f"there are {len(labels)} frames of labels but {len(poses)} of poses")
    if not any(labels):
        raise InputError("the frames to be scored have no labelled object")
    truth, found = Boxes.of(labels), Boxes.of(poses)
    spellings: dict[str, str] = {}
    for name in sorted({*truth.category, *found.category}):
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(f"the categories '{other}' and '{name}' differ only in case")
    return truth, found


def _precision(benchmark: Benchmark) -> dict[str, dict[str, float]]:
    overlap = benchmark.at_iou(list(IOU_THRESHOLDS.values()))
    pose = benchmark.at_pose(list(POSE_THRESHOLDS.values()))
    names = [*IOU_THRESHOLDS, *POSE_THRESHOLDS]
    return {
        category: dict(
            zip(names, [*overlap[category].tolist(), *pose[category].tolist()], strict=True)
        )
        for category in benchmark.categories
    }


def _mean(table: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    rows = list(table.values())
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
