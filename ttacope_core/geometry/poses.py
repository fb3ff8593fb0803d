"""Rigid poses as 4x4 matrices, and the quaternions [x, y, z, w] that files and messages hold."""

import numpy as np
from numpy.typing import ArrayLike

from ttacope_core.errors import InputError

ORTHOGONAL_WITHIN = 0.02  # which matrices that were typed to two decimals meet


def _basis() -> np.ndarray:
    eye = np.eye(4)
    vector, real = eye[:3], eye[3]
    outer = np.einsum("ia,jb->ijab", vector, vector)
    diagonal = np.einsum("ij,ab->ijab", np.eye(3), 2 * np.outer(real, real) - eye)
    epsilon = np.cross(np.eye(3)[:, None], np.eye(3))
    form = diagonal + 2 * outer - 2 * np.einsum("ijk,ka,b->ijab", epsilon, vector, real)
    return ((form + form.swapaxes(2, 3)) / 2).reshape(9, 16)


BASIS = _basis()  # vec(R) = BASIS vec(q q^T), and 4 q q^T = I + BASIS^T vec(R)


def quaternions_of(rotations: np.ndarray) -> np.ndarray:
    """(..., 4) for (..., 3, 3). SciPy's checks would take as long as a pose network on a GPU."""
    outer = (rotations.reshape(-1, 9) @ BASIS).reshape(-1, 4, 4) + np.eye(4)
    # The longest row of q q^T is the best conditioned.
    rows = outer[np.arange(len(outer)), outer.diagonal(axis1=1, axis2=2).argmax(1)]
    return (rows / np.sqrt((rows * rows).sum(1, keepdims=True))).reshape(*rotations.shape[:-2], 4)


def rotations_of(quaternions: ArrayLike) -> np.ndarray:
    """(..., 3, 3) for (..., 4), which need not be of unit length."""
    q = np.asarray(quaternions, np.float64)
    outer = q[..., :, None] * q[..., None, :] / (q * q).sum(-1)[..., None, None]
    return (outer.reshape(-1, 16) @ BASIS.T).reshape(*q.shape[:-1], 3, 3)


def pose_matrix(position: ArrayLike, orientation: ArrayLike) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotations_of(orientation), position
    return matrix


def transform_points(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Points (..., 3) under a 4x4 pose."""
    return points @ transform[:3, :3].T + transform[:3, 3]


def checked_pose(values: ArrayLike, what: str) -> np.ndarray:
    """Sixteen numbers, flat or nested, as a 4x4 rotation and translation."""
    try:
        matrix = np.array(values, np.float64).reshape(4, 4)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a 4x4 matrix") from None
    rotation = matrix[:3, :3]
    if not (
        np.isfinite(matrix).all()
        and np.abs(matrix[3] - [0, 0, 0, 1]).max() < 1e-5
        and np.abs(rotation @ rotation.T - np.eye(3)).max() <= ORTHOGONAL_WITHIN
        and np.linalg.det(rotation) > 0
    ):
        raise InputError(f"{what} must be a rotation and a translation, with last row 0 0 0 1")
    return matrix
