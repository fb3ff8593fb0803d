"""The object frame of a box, whose faces are all alike."""

import numpy as np


def upright_cuboid(
    rotation: np.ndarray, size: np.ndarray, up: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same cuboid with z along the face normal nearest to `up`, and x along its longer side."""
    rise = up @ rotation
    z = int(np.abs(rise).argmax())
    x, y = sorted(set(range(3)) - {z}, key=lambda axis: -size[axis])
    top = rotation[:, z] * np.copysign(1, rise[z])
    return np.stack([rotation[:, x], np.cross(top, rotation[:, x]), top], 1), size[[x, y, z]]
