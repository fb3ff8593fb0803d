"""What an object's shape leaves undefined about its spin, and where a mug's body is in its box."""

from typing import Literal, TypeVar, get_args

Symmetry = Literal["none", "continuous", "half_turn", "unknown_yaw"]  # about z
SYMMETRIES: tuple[Symmetry, ...] = get_args(Symmetry)
FREE_SPIN: tuple[Symmetry, ...] = ("continuous", "unknown_yaw")  # the yaw is not defined

Array = TypeVar("Array")


def handle_offset(size: Array) -> Array:
    """Metres along x from the body's axis to the box's centre, for arrays or tensors (..., 3)."""
    return (size[..., 0] - size[..., 1]).clip(0, None) / 2  # type: ignore[index]
