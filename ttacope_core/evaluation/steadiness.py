"""What a run's tracks say about it when there are no labels: jitter, dropouts and inlier share."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ttacope_core.errors import InputError
from ttacope_core.evaluation.boxes import Boxes
from ttacope_core.io.pose_file import PoseRecord

WINDOWS = 10
MAX_SPAN_SECONDS = 2.0  # three sightings spread over more than this say nothing about jitter


class _Samples(NamedTuple):
    frame: np.ndarray
    value: np.ndarray


def steadiness(records: Iterable[PoseRecord]) -> dict[str, Any]:
    """The whole run's figures and, under `over_time`, each tenth's. None where nothing counts."""
    lines = list(records)
    if not lines:
        raise InputError("there are no frames to measure")
    seen = [[item for item in line.objects if item.seen] for line in lines]
    items, boxes = [item for objects in seen for item in objects], Boxes.of(seen)
    tracks = defaultdict(list)
    for row, item in enumerate(items):
        if item.id:
            tracks[item.id, item.category].append(row)

    expected, dropped = np.zeros((2, len(lines) + 1), int)
    gaps = 0
    triples: list[tuple[int, int, int]] = []
    for rows in tracks.values():
        frames = np.unique(boxes.frame[rows])
        expected[[frames[0], frames[-1] + 1]] += 1, -1
        dropped[frames] -= 1
        gaps += int(np.count_nonzero(np.diff(frames) > 1))
        triples += zip(rows, rows[1:], rows[2:], strict=False)
    expected = expected.cumsum()
    dropped += expected
    samples = _jitter(lines, boxes, np.array(triples, int).reshape(-1, 3))
    shares = np.array([item.inlier_share for item in items], float)
    samples["inlier_share"] = _Samples(
        boxes.frame[np.isfinite(shares)], shares[np.isfinite(shares)]
    )

    def summary(start: int, stop: int) -> dict[str, float | None]:
        figures: dict[str, float | None] = {}
        for name, (frames, values) in samples.items():
            values = values[slice(*np.searchsorted(frames, [start, stop]))]
            average = np.mean if name == "inlier_share" else np.median
            figures[name] = float(average(values)) if len(values) else None
        due = expected[start:stop].sum()
        figures["dropout_percent"] = float(100 * dropped[start:stop].sum() / due) if due else None
        figures["objects_per_frame"] = sum(map(len, seen[start:stop])) / (stop - start)
        return figures

    edges = np.linspace(0, len(lines), min(WINDOWS, len(lines)) + 1).round().astype(int).tolist()
    return {
        "frames": len(lines),
        "tracks": len(tracks),
        "dropouts": gaps,
        **summary(0, len(lines)),
        "over_time": [
            {"first_frame": start, **summary(start, stop)} for start, stop in pairwise(edges)
        ],
    }


def _jitter(lines: list[PoseRecord], boxes: Boxes, triples: np.ndarray) -> dict[str, _Samples]:
    """How far each sighting lies from steady motion between the one before and the one after."""
    origin = next((line.stamp for line in lines if line.stamp is not None), 0)
    times = np.array(
        [np.nan if line.stamp is None else (line.stamp - origin) / 1e9 for line in lines]
    )
    triples = triples[np.argsort(boxes.frame[triples[:, 1]], kind="stable")]
    start, middle, end = times[boxes.frame[triples]].T
    usable = (start < middle) & (middle < end) & (end - start <= MAX_SPAN_SECONDS)
    triples, share = triples[usable], ((middle - start)[usable] / (end - start)[usable])[:, None]
    frames = boxes.frame[triples]

    # Where the camera's motion is known for all three sightings, it is taken out.
    unknown = np.full((4, 4), np.nan)
    cameras = np.array(
        [unknown if x.world_from_camera is None else x.world_from_camera for x in lines]
    )
    cameras = cameras[frames]
    cameras[np.isnan(cameras).any((1, 2, 3))] = np.eye(4)
    position = (cameras[..., :3, :3] @ boxes.position[triples][..., None])[..., 0]
    position += cameras[..., :3, 3]
    rotation = cameras[..., :3, :3] @ boxes.rotation[triples]

    def residual(values: np.ndarray) -> np.ndarray:
        between = values[:, 0] * (1 - share) + values[:, 2] * share
        return np.linalg.norm(values[:, 1] - between, axis=1)

    radians = residual(rotation[..., 2])  # of the z axis; for small angles the chord is the arc
    has_yaw = (boxes.symmetry[triples] == "none").all(1)
    if has_yaw.any():
        relative = rotation[has_yaw, 1:2].swapaxes(-1, -2) @ rotation[has_yaw]
        turns = np.zeros(position.shape)
        turns[has_yaw] = (
            Rotation.from_matrix(relative.reshape(-1, 3, 3)).as_rotvec().reshape(-1, 3, 3)
        )
        radians = np.where(has_yaw, residual(turns), radians)
    return {
        "position_jitter_mm": _Samples(frames[:, 1], 1000 * residual(position)),
        "rotation_jitter_deg": _Samples(frames[:, 1], np.degrees(radians)),
        "size_jitter_mm": _Samples(frames[:, 1], 1000 * residual(boxes.size[triples])),
    }
