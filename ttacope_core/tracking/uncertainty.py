"""The published covariance. `benchmarks/adaptation.py` measures how well it is calibrated."""

import numpy as np

from ttacope_core.geometry.symmetry import FREE_SPIN, Symmetry
from ttacope_core.tracking.box import AXIS, CENTRE, HEADING, SIZE, length
from ttacope_core.tracking.fusion import Fused

# Standard deviations per degree of freedom: of the centre in diagonals, of the tilt and of the spin
# in radians. One frame's is CLEAN, plus PER_OUTLIER times the share of points that do not fit.
CLEAN = np.array([0.011, np.radians(1.0), np.radians(1.8)])
PER_OUTLIER = np.array([0.10, np.radians(12.0), np.radians(30.0)])
SHARED = np.array([0.9, 0.3, 0.3])  # of that variance, which other viewpoints do not average out
ANY_SPIN = np.pi / 3**0.5  # of an angle that is uniform round the circle
UNSEEN_DRIFT = np.array([0.2, 0.2, 0.2])  # per second


def covariance(
    box: np.ndarray, symmetry: Symmetry, inlier_share: float, fused: Fused | None, unseen: float
) -> np.ndarray:
    """(6, 6) for the position and for small turns about the axes of the frame that `box` is in."""
    variance = (CLEAN + PER_OUTLIER * (1 - inlier_share)) ** 2
    if fused is not None:
        variance = variance * (SHARED + (1 - SHARED) / np.maximum(fused.votes[:SIZE], 1))
    variance = variance + (UNSEEN_DRIFT * unseen) ** 2
    spin = ANY_SPIN**2 if symmetry in FREE_SPIN else variance[HEADING]
    along = np.outer(box[AXIS], box[AXIS])
    matrix = np.zeros((6, 6))
    matrix[:3, :3] = np.eye(3) * (variance[CENTRE] * length(box[SIZE]) ** 2)
    matrix[3:, 3:] = (np.eye(3) - along) * variance[AXIS] + along * spin
    return matrix
