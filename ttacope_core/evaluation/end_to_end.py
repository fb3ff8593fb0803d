"""End-to-end recall, in which a missed or misnamed object fails every threshold."""

from dataclasses import dataclass

import numpy as np

from ttacope_core.evaluation.boxes import Boxes, candidate_pairs, degrees_between
from ttacope_core.evaluation.overlap import iou
from ttacope_core.geometry.symmetry import FREE_SPIN

MATCH_METRES = 0.10
IOU_THRESHOLDS = {"iou50": 0.5, "iou75": 0.75}
POSE_THRESHOLDS = {"5deg2cm": (5, 2), "5deg5cm": (5, 5), "10deg2cm": (10, 2), "10deg5cm": (10, 5)}


@dataclass(frozen=True)
class Outcomes:
    """How each label fared. The errors are infinite, and the IoU 0, where it was not found."""

    category: np.ndarray
    degrees: np.ndarray
    position_mm: np.ndarray
    width_mm: np.ndarray  # of the narrower horizontal side, which a gripper closes on
    iou: np.ndarray
    false_detections: int

    def recall(self) -> dict[str, dict[str, float]]:
        """Percent, by category and threshold."""
        tests = {"found": np.isfinite(self.degrees)}
        tests |= {name: self.iou > least for name, least in IOU_THRESHOLDS.items()}
        for name, (degrees, centimetres) in POSE_THRESHOLDS.items():
            tests[name] = (self.degrees < degrees) & (self.position_mm < 10 * centimetres)
        return {
            category: {
                name: 100 * float(passed[self.category == category].mean())
                for name, passed in tests.items()
            }
            for category in sorted(set(self.category))
        }

    def errors(self, category: str | None = None) -> dict[str, dict[str, float]]:
        """The median and 95th percentile over the objects that were found; empty if none was."""
        rows = np.isfinite(self.degrees) & (self.category == category if category else True)
        kinds = {
            "position_mm": self.position_mm,
            "width_mm": self.width_mm,
            "rotation_deg": self.degrees,
        }
        return {
            name: {"median": float(np.median(x[rows])), "p95": float(np.percentile(x[rows], 95))}
            for name, x in kinds.items()
            if rows.any()
        }


def outcomes(labels: Boxes, found: Boxes) -> Outcomes:
    """Each label in turn takes the nearest free detection of its category within 10 cm."""
    label_rows, found_rows = candidate_pairs(labels, found)
    distance = np.linalg.norm(labels.position[label_rows] - found.position[found_rows], axis=1)
    order = np.lexsort((distance, label_rows))
    order = order[distance[order] < MATCH_METRES]
    partners: dict[int, int] = {}
    taken = set()
    for row, other in zip(label_rows[order].tolist(), found_rows[order].tolist(), strict=True):
        if row not in partners and other not in taken:
            partners[row] = other
            taken.add(other)

    rows = np.array(list(partners), int)
    label, detection = labels[rows], found[np.array(list(partners.values()), int)]
    degrees, position, width = np.full((3, len(labels)), np.inf)
    overlap = np.zeros(len(labels))
    degrees[rows] = degrees_between(label.rotation, detection.rotation, label.symmetry != "none")
    position[rows] = 1000 * np.linalg.norm(label.position - detection.position, axis=1)
    width[rows] = 1000 * np.abs(label.size[:, :2].min(1) - detection.size[:, :2].min(1))
    spins_freely = np.isin(label.symmetry, FREE_SPIN)
    overlap[rows] = iou(label, detection, spins_freely, "oriented")
    # An object that is published as unseen may be out of view, where nothing is labelled.
    false = int(found.seen.sum() - detection.seen.sum())
    return Outcomes(labels.category, degrees, position, width, overlap, false)
