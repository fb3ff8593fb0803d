"""A frame folder: NAME_color, NAME_depth and NAME_mask images, camera.json and labels.jsonl."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame, Instances
from ttacope_core.geometry.poses import checked_pose
from ttacope_core.io.pose_file import PoseRecord, by_frame, frame_key, read_poses
from ttacope_core.sources.base import IndexedSource, SourceOptions, natural_order
from ttacope_core.sources.depth import depth_in_metres
from ttacope_core.sources.files import read_json
from ttacope_core.sources.images import decode_image, read_depth, read_mask

CAMERA_FILE, LABELS_FILE = "camera.json", "labels.jsonl"
# A leading dot marks the copies that macOS leaves on other file systems.
IMAGE_NAME = re.compile(r"([^.].*)_(color|depth|mask)\.(?:png|jpe?g)", re.IGNORECASE)


class CameraFile(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    K: list[Any]
    depth_scale: float = Field(gt=0)
    fps: float | None = Field(None, ge=1e-4, le=1e4)
    stamps: dict[str, Annotated[int, Field(ge=0, lt=2**63)]] | None = None  # nanoseconds
    poses: dict[str, list[Any]] | None = None
    intrinsics: dict[str, list[Any]] | None = None  # K for the frames where it differs


class FrameFolder(IndexedSource):
    kind = "frame folder"

    def __init__(self, path: Path, options: SourceOptions) -> None:
        super().__init__(path, options)
        self._camera = read_json(path / CAMERA_FILE, CameraFile)
        self.fps = options.fps or self._camera.fps
        self._files = _image_files(path)
        self.names = sorted(self._files["color"], key=natural_order)
        if not self.names:
            raise InputError(f"{path} holds no NAME_color.png or NAME_color.jpg")
        for role in ("depth", "mask") if options.masks else ("depth",):
            if missing := [name for name in self.names if name not in self._files[role]]:
                raise InputError(
                    f"{path} has no {missing[0]}_{role}.png "
                    f"({len(missing)} of {len(self)} frames have no {role} image)"
                )
        if spare := len(self._files["depth"]) - len(self):
            self.note(f"{spare} depth images have no colour image and were left out")
        if options.masks and not self._labels:
            raise InputError(f"masks take their categories from {LABELS_FILE}; {path} has none")
        given = {} if options.fps else self._camera.stamps or {}
        self._stamps = {frame_key(name): stamp for name, stamp in given.items()}
        if given and (lacking := [x for x in self.names if frame_key(x) not in self._stamps]):
            raise InputError(f"{path / CAMERA_FILE} has stamps, but none for '{lacking[0]}'")
        self._poses = {
            frame_key(name): checked_pose(pose, f"{path / CAMERA_FILE}: the pose of '{name}'")
            for name, pose in (self._camera.poses or {}).items()
        }

    @cached_property
    def _labels(self) -> dict[str, PoseRecord]:
        return read_labels(self.path / LABELS_FILE)

    def labels(self) -> Iterator[PoseRecord]:
        return iter(self._labels.values())

    def labels_of(self, index: int) -> PoseRecord | None:
        return self._labels.get(frame_key(self.names[index]))

    def details(self) -> dict[str, str]:
        return {"Masks": f"{len(self._files['mask'])} frames"}

    def _read(self, index: int) -> Frame:
        name = self.names[index]
        color, depth = self._files["color"][name], self._files["depth"][name]
        advice = f"depth_scale in {CAMERA_FILE} is metres per unit, 0.001 for millimetres"
        instances = None
        if self.options.masks:
            instances = labelled_instances(
                read_mask(self._files["mask"][name]), self.labels_of(index)
            )
        K: Any = (self._camera.intrinsics or {}).get(name, self._camera.K)
        return Frame(
            decode_image(color, str(color), rgb=True),
            depth_in_metres(read_depth(depth), self._camera.depth_scale, advice),
            K,
            stamp=self._stamps.get(frame_key(name), self._stamp(index)),
            name=name,
            instances=instances,
            world_from_camera=self._poses.get(frame_key(name)),
        )


def _image_files(path: Path) -> dict[str, dict[str, Path]]:
    files: dict[str, dict[str, Path]] = {"color": {}, "depth": {}, "mask": {}}
    for file in path.iterdir():
        if match := IMAGE_NAME.fullmatch(file.name):
            first = files[match[2].lower()].setdefault(match[1], file)
            if first is not file:
                raise InputError(f"{path} holds both {first.name} and {file.name}; keep one")
    return files


def labels_file(path: Path) -> Path:
    """Inside a folder; beside a bag that is one file, as NAME.labels.jsonl."""
    return path / LABELS_FILE if path.is_dir() else path.with_suffix(f".{LABELS_FILE}")


def read_labels(path: Path) -> dict[str, PoseRecord]:
    """The labels under their frame keys; none if there is no such file."""
    return by_frame(read_poses(path), path) if path.exists() else {}


def labelled_instances(ids: np.ndarray, record: PoseRecord | None) -> Instances:
    """A mask with the categories that its frame's labels give it."""
    if record is None:
        if ids.any():
            raise InputError(f"{LABELS_FILE} has no line for it, so its mask has no categories")
        return Instances(ids, {})
    categories = {item.id: item.category for item in record.objects} | record.unposed
    if 0 in categories or len(categories) < len(record.objects) + len(record.unposed):
        raise InputError(
            f"each object in {LABELS_FILE} needs its own id, above 0, to find its mask"
        )
    return Instances(
        ids, categories, {item.id: item.score for item in record.objects} | record.scores
    )
