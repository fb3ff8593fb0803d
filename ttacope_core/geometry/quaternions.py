"""Quaternions [x, y, z, w] of rotation matrices.

SciPy's `from_matrix` first checks and re-orthogonalises, which takes as long as a GPU spends on a
whole pose network.
"""

import numpy as np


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
    """(N, 4) for (N, 3, 3): the longest row of q q^T, which is the best conditioned."""
    outer = (rotations.reshape(-1, 9) @ BASIS).reshape(-1, 4, 4) + np.eye(4)
    rows = outer[np.arange(len(outer)), outer.diagonal(axis1=1, axis2=2).argmax(1)]
    return rows / np.sqrt((rows * rows).sum(1, keepdims=True))
