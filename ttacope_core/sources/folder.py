"""A frame folder: colour, depth and mask images, their calibration and labels.jsonl."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame, Instances
from ttacope_core.geometry.poses import checked_pose
from ttacope_core.io.pose_file import PoseRecord, by_frame, frame_key, read_poses
from ttacope_core.sources.base import IndexedSource, SourceOptions, natural_order, subfolders
from ttacope_core.sources.calibration import CAMERA_FILE, WANTED, Calibration, read_calibration
from ttacope_core.sources.camera import Camera, distortion_of, resized_intrinsics
from ttacope_core.sources.depth import depth_in_metres
from ttacope_core.sources.images import decode_image, read_depth, read_mask

LABELS_FILE = "labels.jsonl"
# A leading dot marks the copies that macOS leaves on other file systems.
IMAGE_NAME = re.compile(r"([^.].*)_(color|depth|mask)", re.IGNORECASE)
USUAL_SUFFIXES, OTHER_SUFFIXES = (".png", ".jpg", ".jpeg"), (".tif", ".tiff", ".npy")
ROLES = {"rgb": "color", "color": "color", "depth": "depth", "mask": "mask", "masks": "mask"}
ImageFiles = dict[str, dict[str, Path]]  # by role, then by the frame's name


class FrameFolder(IndexedSource):
    kind = "frame folder"

    def __init__(self, path: Path, options: SourceOptions) -> None:
        super().__init__(path, options)
        self._files, self._camera = self._contents()
        self.fps = options.fps or self._camera.fps
        self.names = sorted(self._files["color"], key=natural_order)
        if not self.names:
            raise InputError(
                f"{path} holds no NAME_color.png or .jpg, and no rgb/ or color/ with images"
            )
        for role in ("depth", "mask") if options.masks else ("depth",):
            if missing := [name for name in self.names if name not in self._files[role]]:
                is_flat = self._files["color"][missing[0]].parent == path
                name = f"{missing[0]}_{role}" if is_flat else f"{role}/{missing[0]}"
                raise InputError(
                    f"{path} has no {name}.png "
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

    def _contents(self) -> tuple[ImageFiles, Calibration]:
        if (camera := read_calibration(self.path)) is None:
            raise InputError(f"{self.path} has no {WANTED}")
        return image_files(self.path), camera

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
        advice = (
            f"depth_scale in {CAMERA_FILE}, or --depth-unit, is metres per unit, "
            "0.001 for millimetres"
        )
        instances = None
        if self.options.masks:
            instances = labelled_instances(
                read_mask(self._files["mask"][name]), self.labels_of(index)
            )
        K: Any = (self._camera.intrinsics or {}).get(name, self._camera.K)
        values = read_depth(depth)
        usual_unit = 1.0 if values.dtype.kind == "f" else 0.001
        unit = self.options.depth_unit or self._camera.depth_scale or usual_unit
        frame = Frame(
            decode_image(color, str(color), rgb=True),
            depth_in_metres(values, unit, advice),
            K,
            stamp=self._stamps.get(frame_key(name), self._stamp(index)),
            name=name,
            instances=instances,
            world_from_camera=self._poses.get(frame_key(name)),
        )
        return self._as_pinhole(frame)

    def _as_pinhole(self, frame: Frame) -> Frame:
        given, (height, width) = self._camera, frame.depth.shape
        lens = distortion_of(np.array(given.D), given.distortion_model, CAMERA_FILE)
        K = frame.K
        if given.width and given.height and (given.width, given.height) != (width, height):
            if abs(given.height * width / given.width - height) >= 1:
                raise InputError(
                    f"K is for {given.width}x{given.height} but the image is {width}x{height}, "
                    "another shape; use this image size's own intrinsics"
                )
            K = resized_intrinsics(K, width / given.width, height / given.height)
        elif not (lens[0] or self.options.depth_along_rays):
            return frame
        camera = Camera(width, height, K[0, 0], K[1, 1], K[0, 2], K[1, 2], *lens)
        return replace(
            frame,
            color=camera.undistort(frame.color, blend=True),
            depth=camera.pinhole_depth(frame.depth, self.options.depth_along_rays),
            K=K,
            instances=camera.undistort_instances(frame.instances),
        )


def image_files(path: Path) -> ImageFiles:
    """NAME_ROLE files in the folder itself, or else NAME files in a subfolder for each role."""
    matches = ((IMAGE_NAME.fullmatch(file.stem), file) for file in _images_in(path))
    found = [(match[2].lower(), match[1], file) for match, file in matches if match]
    for folder in () if found else subfolders(path):
        if role := ROLES.get(folder.name.lower()):
            found += [(role, file.stem, file) for file in _images_in(folder)]
    files: ImageFiles = {"color": {}, "depth": {}, "mask": {}}
    for role, name, file in sorted(found, key=lambda item: not _is_usual(item[2])):
        first = files[role].setdefault(name, file)
        if first is not file and _is_usual(first) == _is_usual(file):
            raise InputError(f"{path} holds both {first.name} and {file.name}; keep one")
    return files


def _images_in(folder: Path) -> Iterator[Path]:
    for file in folder.iterdir():
        if file.suffix.lower() in USUAL_SUFFIXES + OTHER_SUFFIXES and file.name[0] != ".":
            yield file


def _is_usual(file: Path) -> bool:
    return file.suffix.lower() in USUAL_SUFFIXES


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
