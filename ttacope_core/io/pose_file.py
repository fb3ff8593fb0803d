"""Poses and labels as JSON Lines: one line per frame, empty frames included."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ttacope_core.errors import InputError
from ttacope_core.frame import MAX_INSTANCES, Frame
from ttacope_core.geometry.symmetry import Symmetry
from ttacope_core.objects import ObjectPose

MAX_LINE_CHARACTERS = 1_000_000
DECIMALS = 6
Coordinate = Annotated[float, Field(gt=-1e6, lt=1e6)]
Extent = Annotated[float, Field(gt=0, lt=1e6)]


@dataclass(frozen=True)
class PoseRecord:
    """One frame's line."""

    frame: str
    objects: list[ObjectPose]
    stamp: int | None = None  # nanoseconds
    frame_id: str = ""
    world_from_camera: np.ndarray | None = None  # (4, 4)
    unposed: dict[int, str] = field(default_factory=dict)  # id: category, of masks with no pose
    scores: dict[int, float] = field(default_factory=dict)  # of those masks

    @classmethod
    def of(cls, frame: Frame, objects: Iterable[ObjectPose]) -> "PoseRecord":
        return cls(frame.name, list(objects), frame.stamp, frame.frame_id, frame.world_from_camera)

    def to_line(self) -> str:
        objects = [_object_fields(item) for item in self.objects]
        objects += [{"id": key, "category": name} for key, name in self.unposed.items()]
        line = {"frame": self.frame, "stamp": self.stamp, "frame_id": self.frame_id}
        camera = {}
        if self.world_from_camera is not None:
            camera["world_from_camera"] = _rounded(self.world_from_camera)
        return json.dumps({**line, "objects": objects, **camera}, allow_nan=False) + "\n"


def _rounded(values: Any) -> Any:
    return np.asarray(values, np.float64).round(DECIMALS).tolist()


def _object_fields(item: ObjectPose) -> dict[str, Any]:
    fields = {
        "id": int(item.id),
        "category": item.category,
        "score": float(item.score),  # unrounded, as average precision ranks by it
        "position": _rounded(item.position),
        "orientation": _rounded(item.orientation),
        "size": _rounded(item.size),
        "symmetry": item.symmetry,
        "inlier_share": _rounded(item.inlier_share),
        "seen": bool(item.seen),
        "stable": bool(item.stable),
        "views": int(item.views),
    }
    if item.covariance is not None:
        fields["covariance"] = [float(f"{x:.4g}") for x in item.covariance.ravel().tolist()]
    if item.name:
        fields["name"] = item.name
    if body := item.body:
        fields["body"] = {"position": _rounded(body.position), "radius": _rounded(body.radius)}
    return fields


class _Object(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    id: int = 0
    category: str = Field(min_length=1)
    score: float = Field(1.0, ge=0, le=1)
    position: tuple[Coordinate, Coordinate, Coordinate] | None = None
    orientation: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None
    size: tuple[Extent, Extent, Extent] | None = None
    symmetry: Symmetry = "none"
    inlier_share: float = 1.0
    seen: bool = True
    stable: bool = False
    views: int = Field(1, ge=1)
    covariance: list[float] | None = Field(None, min_length=36, max_length=36)
    name: str = ""
    body: Any = None

    @field_validator("category")
    @classmethod
    def _trimmed(cls, category: str) -> str:
        return category.strip()

    def pose(self) -> ObjectPose | None:
        if self.position is None and self.orientation is None:
            return None
        if self.position is None or self.orientation is None or self.size is None:
            raise InputError(f"the {self.category} needs position, orientation and size together")
        length = np.linalg.norm(self.orientation)
        if abs(length - 1) > 0.05:
            raise InputError(f"the {self.category}'s orientation is not a unit quaternion")
        return ObjectPose(
            self.category,
            np.array(self.position),
            np.array(self.orientation) / length,
            np.array(self.size),
            symmetry=self.symmetry,
            score=self.score,
            id=self.id,
            name=self.name,
            inlier_share=self.inlier_share,
            seen=self.seen,
            stable=self.stable,
            views=self.views,
            covariance=None if self.covariance is None else np.reshape(self.covariance, (6, 6)),
            has_handle=self.body is not None,
        )


Row = tuple[float, float, float, float]


class _Line(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    frame: str | int
    objects: list[_Object] = Field(max_length=MAX_INSTANCES)
    stamp: int | None = None
    frame_id: str = ""
    world_from_camera: tuple[Row, Row, Row, Row] | None = None

    def record(self) -> PoseRecord:
        poses = [item.pose() for item in self.objects]
        unposed = [item for item, pose in zip(self.objects, poses, strict=True) if pose is None]
        return PoseRecord(
            str(self.frame),
            [pose for pose in poses if pose is not None],
            self.stamp,
            self.frame_id,
            None if self.world_from_camera is None else np.array(self.world_from_camera),
            {item.id: item.category for item in unposed},
            {item.id: item.score for item in unposed},
        )


def describe(error: ValidationError) -> str:
    """The first fault that pydantic found, in one line."""
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")


def read_poses(path: str | Path) -> Iterator[PoseRecord]:
    """Each line of a poses or labels file, in the file's order."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            lines = iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), "")
            for number, line in enumerate(lines, 1):
                if len(line) > MAX_LINE_CHARACTERS or line.strip():
                    yield parse_line(line, f"{path}, line {number}")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def parse_line(line: str, where: str) -> PoseRecord:
    if len(line) > MAX_LINE_CHARACTERS:
        raise InputError(f"{where} is over the limit of {MAX_LINE_CHARACTERS} characters")
    try:
        return _Line.model_validate_json(line.strip()).record()
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            reason = describe(error).replace("line 1 column", "column")
            raise InputError(f"{where}: {reason}; each frame is one line of JSON") from None
        raise InputError(f"{where}: {describe(error)}") from None
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def frame_key(name: str) -> str:
    """What a frame is looked up by: a spreadsheet's or script's 7 is the file's 0007."""
    return (name.lstrip("0") or "0") if name.isdecimal() else name


def by_frame(records: Iterable[PoseRecord], what: str | Path) -> dict[str, PoseRecord]:
    """The records under their `frame_key`."""
    found: dict[str, PoseRecord] = {}
    for record in records:
        if found.setdefault(frame_key(record.frame), record) is not record:
            raise InputError(f"{what} has frame '{record.frame}' twice")
    return found


def write_poses(path: str | Path, records: Iterable[PoseRecord]) -> None:
    with Path(path).open("w", encoding="utf-8") as file:
        file.writelines(record.to_line() for record in records)
