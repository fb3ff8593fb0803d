"""Mean average precision as the NOCS benchmark defines it (Wang et al., 2019)."""

from collections.abc import Sequence

import numpy as np

from ttacope_core.evaluation.boxes import Boxes, candidate_pairs, degrees_between
from ttacope_core.evaluation.overlap import IouKind, iou
from ttacope_core.geometry.symmetry import FREE_SPIN
from ttacope_core.sources.nocs_results import ROUND_CATEGORIES

POSE_IOU = 0.1  # pose AP counts only the labels and detections that match at this IoU


class Benchmark:
    """Average precision, in percent for each labelled category, at any thresholds."""

    def __init__(self, labels: Boxes, found: Boxes, kind: IouKind = "corrected") -> None:
        found = found[found.seen]  # the benchmark labels only what is in view
        self._labels, self._found = labels, found
        self.categories = sorted(set(labels.category))
        self._label_rows, self._found_rows = candidate_pairs(labels, found)
        label, detection = labels[self._label_rows], found[self._found_rows]
        is_round = np.isin(label.category, ROUND_CATEGORIES)
        is_round |= np.isin(label.symmetry, FREE_SPIN)
        self._iou = iou(label, detection, is_round, kind)
        self._degrees = degrees_between(label.rotation, detection.rotation, is_round)
        turned = degrees_between(label.rotation * [-1, -1, 1], detection.rotation, is_round)
        is_oval = label.symmetry == "half_turn"
        self._degrees[is_oval] = np.minimum(self._degrees, turned)[is_oval]
        self._centimetres = np.linalg.norm(label.position - detection.position, axis=1) * 100

        # A detection's place in its frame's order of choosing: by score, later ones first.
        order = np.lexsort((-np.arange(len(found)), -found.score, found.frame))
        self._rank = np.empty(len(found), int)
        self._rank[order] = _places(found.frame[order])

    def at_iou(self, thresholds: Sequence[float]) -> dict[str, np.ndarray]:
        _, hits = self._matches(self._iou[:, None] > np.array(thresholds), -self._iou)
        return self._precision(hits, np.ones(len(self._labels), bool), np.ones(len(hits), bool))

    def at_pose(self, thresholds: Sequence[tuple[float, float]]) -> dict[str, np.ndarray]:
        """Each threshold is degrees and centimetres."""
        labels, found = (x[:, 0] for x in self._matches(self._iou[:, None] > POSE_IOU, -self._iou))
        degrees, centimetres = np.array(thresholds, float).T
        passes = (self._degrees[:, None] <= degrees) & (self._centimetres[:, None] <= centimetres)
        passes &= (labels[self._label_rows] & found[self._found_rows])[:, None]
        _, hits = self._matches(passes, self._degrees + self._centimetres)
        return self._precision(hits, labels, found)

    def _matches(self, passes: np.ndarray, cost: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which labels and detections match at each threshold (`passes` is pairs by thresholds).

        In turn each detection takes the cheapest free label that passes. All frames move together.
        """
        taken = np.zeros((len(self._labels), passes.shape[1]), bool)
        hits = np.zeros((len(self._found), passes.shape[1]), bool)
        pairs = np.flatnonzero(passes.any(1))
        pairs = pairs[np.lexsort((cost[pairs], self._found_rows[pairs]))]
        turn = self._rank[self._found_rows[pairs]] * len(pairs) + _places(self._found_rows[pairs])
        order = np.argsort(turn)
        for group in np.split(pairs[order], np.flatnonzero(np.diff(turn[order])) + 1):
            labels, found = self._label_rows[group], self._found_rows[group]
            matched = passes[group] & ~taken[labels] & ~hits[found]
            taken[labels] |= matched
            hits[found] |= matched
        return taken, hits

    def _precision(
        self, hits: np.ndarray, counted_labels: np.ndarray, counted_found: np.ndarray
    ) -> dict[str, np.ndarray]:
        result = {}
        for category in self.categories:
            total = np.count_nonzero(counted_labels & (self._labels.category == category))
            rows = np.flatnonzero(counted_found & (self._found.category == category))
            # Equal scores fall as they do in the field's code, which sorts with this very call.
            ranked = hits[rows[np.argsort(self._found.score[rows])[::-1]]]
            precision = ranked.cumsum(0) / np.arange(1, len(rows) + 1)[:, None]
            envelope = np.maximum.accumulate(precision[::-1])[::-1]
            result[category] = 100 * (envelope * ranked).sum(0) / max(total, 1)
        return result


def _places(keys: np.ndarray) -> np.ndarray:
    """For sorted keys, each one's place among its equals."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)
