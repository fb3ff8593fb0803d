"""An object's box as four vectors, a form in which poses of any symmetry can be averaged."""

import numpy as np

from ttacope_core.geometry.symmetry import FREE_SPIN, Symmetry, handle_offset
from ttacope_core.objects import ObjectPose

# The rows of a (4, 3) box. CENTRE is the body's, which a handle does not pull aside.
CENTRE, AXIS, HEADING, SIZE = range(4)


def box_of(found: ObjectPose, rotation: np.ndarray) -> np.ndarray:
    box = np.array([found.position, rotation[:, 2], rotation[:, 0], found.size])
    if found.has_handle:
        box[CENTRE] -= _handle_offset(box)
    return box


def pose_of(box: np.ndarray, has_handle: bool) -> tuple[np.ndarray, np.ndarray]:
    """The rotation matrix and the position."""
    (a, b, c), (x, y, z) = box[AXIS].tolist(), box[HEADING].tolist()
    rotation = np.array([[x, b * z - c * y, a], [y, c * x - a * z, b], [z, a * y - b * x, c]])
    return rotation, box[CENTRE] + (_handle_offset(box) if has_handle else 0.0)


def _handle_offset(box: np.ndarray) -> np.ndarray:
    return box[HEADING] * handle_offset(box[SIZE])


def moved(box: np.ndarray, transform: np.ndarray) -> np.ndarray:
    result = box.copy()
    result[:SIZE] = box[:SIZE] @ transform[:3, :3].T
    result[CENTRE] += transform[:3, 3]
    return result


def headed(box: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """The box spun about its axis toward `heading`, unless that lies along the axis."""
    across = heading - box[AXIS] * (heading @ box[AXIS])
    if length(across) < 1e-3:
        return box
    result = box.copy()
    result[HEADING] = across / length(across)
    return result


def spun_like(box: np.ndarray, symmetry: Symmetry, earlier: np.ndarray) -> np.ndarray:
    """Of the poses that the symmetry makes equal, the one nearest to `earlier`."""
    if symmetry in FREE_SPIN:
        return headed(box, earlier[HEADING])
    if symmetry == "half_turn" and box[HEADING] @ earlier[HEADING] < 0:
        return headed(box, -box[HEADING])
    return box


def length(vector: np.ndarray) -> float:
    return float(vector @ vector) ** 0.5


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis. Between unit vectors, the length of the difference is about radians."""
    return np.sqrt((vectors * vectors).sum(-1))
