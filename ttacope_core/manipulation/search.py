"""Picks the object that a robot asked for, or says why none will do."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.objects import ObjectPose


@dataclass(frozen=True)
class Query:
    categories: tuple[str, ...] = ()  # in any letter case; empty for all
    radius: float = 0.0  # metres; 0 for no limit
    min_score: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.radius < math.inf:
            raise InputError(f"radius must be 0 or more metres, not {self.radius}")
        if not 0 <= self.min_score <= 1:
            raise InputError(f"min_score must be between 0 and 1, not {self.min_score}")

    def nearest(
        self,
        objects: Sequence[ObjectPose],
        point: np.ndarray,
        has_grasp: Callable[[ObjectPose], bool],
    ) -> tuple[ObjectPose | None, str]:
        """The stable object nearest to `point` that qualifies, and a sentence about the outcome."""
        wanted = {name.casefold() for name in self.categories}
        reasons, others = [], []
        for item in sorted(objects, key=lambda item: math.dist(item.position, point)):
            distance = math.dist(item.position, point)
            if wanted and item.category.casefold() not in wanted:
                others.append(item.name)
            elif 0 < self.radius < distance:
                reasons.append(f"{item.name} is {distance:.2f} m away, beyond the radius")
            elif item.score < self.min_score:
                reasons.append(f"{item.name} scores only {item.score:.2f}")
            elif not item.stable:
                reasons.append(f"{item.name} is not stable")
            elif not has_grasp(item):
                reasons.append(f"{item.name} has no grasp that fits the gripper")
            else:
                return item, f"found {item.name}, {distance:.2f} m away"
        reasons = reasons or [f"no {' or '.join(self.categories) or 'object'} is in sight"]
        if others:
            reasons.append(f"also there: {', '.join(sorted(others))}")
        return None, "; ".join(reasons)
