"""Every setting, declared once. YAML files, ROS parameters, --set and the docs derive from this."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo
from typing_extensions import Self

from ttacope_core.errors import InputError


class Settings(BaseModel):
    """An immutable group of settings, addressed by dotted names such as `filter.min_score`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def declarations(self) -> Iterator[tuple[str, Any, FieldInfo]]:
        """Each setting's dotted name, present value and declaration."""
        for name, info in type(self).model_fields.items():
            value = getattr(self, name)
            if isinstance(value, Settings):
                yield from ((f"{name}.{key}", *rest) for key, *rest in value.declarations())
            else:
                yield name, value, info

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`, given as dotted names, nested mappings or both."""
        values = self.model_dump()
        known = {name for name, _, _ in self.declarations()}
        for name, value in _flattened(changes):
            if name not in known:
                raise InputError(f"unknown setting '{name}'")
            *groups, leaf = name.split(".")
            group = values
            for key in groups:
                group = group[key]
            group[leaf] = value
        try:
            return self.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            raise InputError(f"setting '{name}': {first['msg']} (got {first['input']!r})") from None


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


class WeightsConfig(Settings):
    pose: str = Field("", description="Pose network file; empty for the shipped one.")
    segmenter: str = Field("", description="Segmenter file; empty for the shipped one.")


class FilterConfig(Settings):
    categories: tuple[str, ...] = Field((), description="Categories to report; empty for all.")
    min_score: float = Field(0.3, ge=0, le=1, description="Lowest score reported.")
    min_range: float = Field(0.1, ge=0, description="Nearest object reported, in metres.")
    max_range: float = Field(3.0, gt=0, description="Farthest object reported, in metres.")
    max_objects: int = Field(20, ge=1, le=64, description="Most objects per frame; the best stay.")


class SolverConfig(Settings):
    rho: float = Field(0.05, gt=0, le=0.5, description="Inlier distance in NOCS units (Eq. 5).")
    min_depth_samples: int = Field(
        60, ge=10, description="Fewest distinct depth pixels on an object that gets a pose."
    )


class AdaptationConfig(Settings):
    enabled: bool = Field(True, description="Learn from the frames seen.")
    interval: int = Field(10, ge=1, description="Take a step on every Nth frame.")


class Config(Settings):
    """The pipeline's settings."""

    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where the networks run; auto takes CUDA where there is one."
    )
    weights: WeightsConfig = WeightsConfig()
    filter: FilterConfig = FilterConfig()
    solver: SolverConfig = SolverConfig()
    adaptation: AdaptationConfig = AdaptationConfig()
