"""A category from a few numbers: a turned profile or a box, with ranges of size."""

import math
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from typing_extensions import Self

from ttacope_core.geometry.symmetry import Symmetry
from ttacope_core.networks.spec import CATEGORY_NAME, own_category
from ttacope_core.synthesis.mesh import box, lathe
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import Kind
from ttacope_core.synthesis.shapes.imported import FINISHES, own_kind
from ttacope_core.synthesis.shapes.shape import Shape, shape

WALL = 0.003  # metres


def _in_metres(sides: list[float]) -> list[float]:
    if not all(0.005 <= side <= 0.5 for side in sides):
        raise ValueError("a side is 0.005 to 0.5, in metres")
    return [min(sides), max(sides)]


Range = Annotated[list[float], Field(min_length=1, max_length=2), AfterValidator(_in_metres)]
Profile = Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=2, max_length=64)]


class Description(BaseModel):
    """With `radii` it is turned about z, and `width` is its diameter; with `length` it is a box."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str = Field(pattern=CATEGORY_NAME)
    width: Range
    height: Range
    length: Range | None = None
    radii: Profile | None = None  # from the bottom up, evenly spaced, in any unit
    open: bool = False  # hollow, with its opening at the top

    @model_validator(mode="after")
    def _is_one_shape(self) -> Self:
        if (self.radii is None) == (self.length is None):
            raise ValueError("give either radii, for a turned shape, or length, for a box")
        if self.radii and not max(self.radii) > 0:
            raise ValueError("the radii are all 0")
        if self.open and not self.radii:
            raise ValueError("only a turned shape can be open")
        return self

    def __call__(self, rng: Rng) -> Shape:
        width, height = rng(*self.width), rng(*self.height)
        if self.radii is None:
            assert self.length is not None
            sides = sorted([rng(*self.length), width], reverse=True)
            return shape([box((*sides, height), rng.choice(FINISHES), rng(0, 0.005))], "half_turn")
        radii = np.array(self.radii) * rng.vector(0.96, 1.04, len(self.radii))
        outside = np.stack([radii * width / 2 / radii.max(), np.linspace(0, height, len(radii))], 1)
        inside = (
            np.maximum(outside - np.array([WALL, 0]), (0, WALL))[::-1]
            if self.open
            else outside[-1:]
        )
        profile = [(0, 0), *outside, *inside, (0, inside[-1, 1])]
        lower, upper, level = rng.choice(FINISHES), rng.choice(FINISHES), rng(0, 2 * height)
        finishes = [upper if z > level else lower for _, z in profile[1:]]
        return shape([lathe(profile, finishes)], "continuous", turned=True)

    def kind(self) -> Kind:
        symmetry: Symmetry = "continuous" if self.radii else "half_turn"
        ends = zip(self.length or self.width, self.width, self.height, strict=True)
        return own_kind(own_category(self.name, [symmetry], [math.hypot(*x) for x in ends]), self)
