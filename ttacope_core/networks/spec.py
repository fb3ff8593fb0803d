"""What a weights file says about itself: its categories and its shape."""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ttacope_core.errors import InputError
from ttacope_core.geometry.symmetry import Symmetry

CATEGORY_NAME = r"^[A-Za-z][A-Za-z0-9_]{0,39}$"  # it becomes part of a TF frame's name

Architecture = Literal["default", "paper"]


class Category(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(pattern=CATEGORY_NAME)
    symmetries: tuple[Symmetry, ...] = Field(min_length=1)  # those its members can have
    diagonals: tuple[float, float]  # metres: the smallest and largest box that is believed

    @property
    def has_handle(self) -> bool:
        return "unknown_yaw" in self.symmetries


def own_category(name: str, symmetries: Iterable[Symmetry], diagonals: Sequence[float]) -> Category:
    """A user's category, believed somewhat beyond the sizes that it is known in."""
    try:
        believed = (min(diagonals) * 0.6, max(diagonals) * 1.6)
        return Category(name=name, symmetries=tuple(sorted(set(symmetries))), diagonals=believed)
    except ValidationError:
        raise InputError(
            f"category name {name!r} must be a letter, then up to 39 letters, digits or underscores"
        ) from None


class NetworkSpec(BaseModel):
    model_config = ConfigDict(frozen=True)

    categories: tuple[Category, ...] = Field(min_length=1, max_length=256)
    architecture: Architecture = "default"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(category.name for category in self.categories)
