"""REAL275, REAL-train and CAMERA (Wang et al., 2019), in the layout they are downloaded in."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame, Instances
from ttacope_core.io.pose_file import PoseRecord
from ttacope_core.objects import ObjectPose
from ttacope_core.sources import nocs_results as results
from ttacope_core.sources.base import IndexedSource, SourceOptions, natural_order, subfolders
from ttacope_core.sources.files import read_text
from ttacope_core.sources.images import decode_image
from ttacope_core.sources.pickles import read_arrays

REAL_K = np.array([[591.0125, 0, 322.525], [0, 590.16775, 244.11084], [0, 0, 1]])
CAMERA_K = np.array([[577.5, 0, 319.5], [0, 577.5, 239.5], [0, 0, 1]])
NO_DEPTH = 32001
MIN_FIT_PIXELS, FIT_SAMPLES = 64, 1000


@dataclass(frozen=True)
class _Entry:
    """An object's line in a frame's meta file."""

    id: int
    category: str
    model: tuple[str, ...]  # a scan's name, or a ShapeNet synset and model


def is_nocs_scene(path: Path) -> bool:
    return next(path.glob("*_meta.txt"), None) is not None


class NocsSet(IndexedSource):
    """One split, such as real_test, or one of its scenes. Frames are named scene_1/0000."""

    kind = "NOCS data set"

    def __init__(self, path: Path, options: SourceOptions) -> None:
        super().__init__(path, options)
        path = path.absolute()
        scenes = [path] if is_nocs_scene(path) else subfolders(path)
        self._split = scenes[0].parent
        self._scenes = {scene.name: number for number, scene in enumerate(scenes)}
        self._is_real = not scenes[0].name.isdecimal()
        self._K = REAL_K if self._is_real else CAMERA_K
        self._split_name = self._split.name
        if self._is_real and not self._split_name.startswith("real_"):  # Real/test, as many keep it
            self._split_name = f"real_{self._split_name}"
        self.names, incomplete = [], 0
        for scene in scenes:
            files = {file.name for file in scene.iterdir()}
            stems = [name[:-10] for name in files if name.endswith("_color.png") and name[0] != "."]
            for stem in sorted(stems, key=natural_order):
                if {f"{stem}_depth.png", f"{stem}_mask.png", f"{stem}_meta.txt"} <= files:
                    self.names.append(f"{scene.name}/{stem}")
                else:
                    incomplete += 1
        if not self.names:
            raise InputError(f"{path} holds no frame with colour, depth, mask and meta files")
        if incomplete:
            self.note(f"{incomplete} frames lack a depth, mask or meta file and were left out")
        self._segmentation = None
        if options.segmentation:
            self._segmentation = results.result_files(options.segmentation)
            if missing := [name for name in self.names if name not in self._segmentation]:
                raise InputError(f"{options.segmentation} has no result pickle for {missing[0]}")

    def details(self) -> dict[str, str]:
        truth = "gts pickles" if self._truth else "fitted to the coordinate maps"
        return {"Split": self._split_name, "Scenes": str(len(self._scenes)), "Poses": truth}

    def _beside(self, folder: str) -> Path:
        """The split's part of one of the downloads that are unpacked next to it."""
        places = [root / folder / self._split_name for root in self._split.parents[:2]]
        return next(filter(Path.is_dir, places), self._split.parent / folder / self._split_name)

    @cached_property
    def _truth(self) -> dict[str, Path]:
        return results.result_files(self._beside("gts"))

    def _image(self, name: str, role: str, *, rgb: bool = False) -> np.ndarray:
        path = self._split / f"{name}_{role}.png"
        return decode_image(path, str(path), rgb=rgb)

    def _depth(self, name: str) -> np.ndarray:
        """uint16 millimetres. CAMERA's own depth has no background; the composed one does."""
        composed = self._beside("camera_full_depths") / f"{name}_composed.png"
        if not self._is_real and composed.exists():
            depth = decode_image(composed, str(composed))
        else:
            depth = self._image(name, "depth")
        if depth.ndim == 3:
            depth = depth[..., 1].astype(np.uint16) << 8 | depth[..., 0]
        depth[depth == NO_DEPTH] = 0
        return depth

    def _objects(self, name: str) -> tuple[np.ndarray, list[_Entry]]:
        """The mask, and the objects in it that belong to a category."""
        mask, path = self._image(name, "mask"), self._split / f"{name}_meta.txt"
        mask = mask[..., 0] if mask.ndim == 3 else mask
        present = set(np.flatnonzero(np.bincount(mask.ravel())).tolist())
        lines = [line.split() for line in read_text(path).splitlines() if line.strip()]
        if not all(len(line) > 2 and line[0].isdecimal() and line[1].isdecimal() for line in lines):
            raise InputError(f"{path}: each line must be an id, a class id and a model")
        found = [
            _Entry(int(id), results.category_of(int(class_id)), tuple(model))
            for id, class_id, *model in lines
            if int(class_id) and int(id) in present
        ]
        ids = np.where(np.isin(mask, [entry.id for entry in found]), mask, 0)
        return ids, sorted(found, key=lambda entry: entry.id)

    def _read(self, index: int) -> Frame:
        name, instances = self.names[index], None
        if self._segmentation:
            instances = results.read_segmentation(self._segmentation[name])
        elif self.options.masks:
            ids, found = self._objects(name)
            instances = Instances(ids, {entry.id: entry.category for entry in found})
        return Frame(
            self._image(name, "color", rgb=True),
            self._depth(name),
            self._K,
            stamp=self._stamp(index, self._scenes[name.split("/")[0]]),
            name=name,
            instances=instances,
        )

    def labels_of(self, index: int) -> PoseRecord | None:
        name = self.names[index]
        if self._truth and name not in self._truth:
            return None
        ids, found = self._objects(name)
        objects = (
            self._official(name, ids, found) if self._truth else self._fitted(name, ids, found)
        )
        posed = {item.id for item in objects}
        unposed = {entry.id: entry.category for entry in found if entry.id not in posed}
        return PoseRecord(name, objects, unposed=unposed)

    def _official(self, name: str, ids: np.ndarray, found: list[_Entry]) -> list[ObjectPose]:
        path = self._truth[name]
        arrays = read_arrays(path)
        (poses,) = results.entries(arrays, path, {"gt_RTs": (4, 4)})
        if "gt_handle_visibility" not in arrays:
            arrays["gt_handle_visibility"] = np.ones(len(poses))
            if any(entry.category == "mug" for entry in found):
                self.note(
                    "these gts pickles do not say when a mug's handle is hidden, so its yaw always "
                    "counts; for the benchmark's rule, take labels from result pickles that do"
                )
        visible, _ = results.entries(arrays, path, {"gt_handle_visibility": (), "gt_RTs": (4, 4)})
        objects = []
        for row, entry in self._assigned(poses, ids, found):
            if "gt_scales" in arrays:
                extents = results.entries(arrays, path, {"gt_scales": (3,), "gt_RTs": (4, 4)})[0][
                    row
                ]
            else:
                extents = self._model_size(entry)
                extents = extents / np.linalg.norm(extents)
            objects.append(
                results.object_from_nocs(
                    entry.category, poses[row], extents, handle_visible=visible[row], id=entry.id
                )
            )
        return objects

    def _assigned(
        self, poses: np.ndarray, ids: np.ndarray, found: list[_Entry]
    ) -> list[tuple[int, _Entry]]:
        """The pickles list poses in the order of the ids, but name none and may leave some out."""
        if len(poses) == len(found):
            return list(enumerate(found))
        projected = poses[:, :3, 3] @ self._K.T
        centres = np.array([np.argwhere(ids == entry.id).mean(0)[::-1] for entry in found])
        offsets = (projected[:, :2] / projected[:, 2:])[:, None] - centres.reshape(-1, 2)
        rows, columns = linear_sum_assignment(np.linalg.norm(offsets, axis=2))
        return [(row, found[column]) for row, column in zip(rows, columns, strict=True)]

    def _model_size(self, entry: _Entry) -> np.ndarray:
        """A scan's extents in metres, or a ShapeNet model's in its own units."""
        model = self._beside("obj_models").joinpath(*entry.model)
        path = model.with_name(f"{model.name}.txt") if self._is_real else model / "bbox.txt"
        if not path.exists():
            raise InputError(f"{path} is missing; unpack obj_models.zip beside {self._split}")
        text = read_text(path)
        try:
            values = np.array(text.split(), np.float64).reshape(1 if self._is_real else 2, 3)
        except ValueError:
            raise InputError(f"{path} does not hold a model's extents") from None
        return values[0] if self._is_real else np.abs(values[0] - values[1])

    def _fitted(self, name: str, ids: np.ndarray, found: list[_Entry]) -> list[ObjectPose]:
        """The training splits come without poses; they follow from the coordinate maps."""
        coordinates = self._image(name, "coord", rgb=True) / 255 - 0.5
        coordinates[..., 2] *= -1
        depth = None if self._is_real else self._depth(name) / 1000
        objects = []
        for entry in found:
            rows, columns = np.nonzero(ids == entry.id)
            if len(rows) < MIN_FIT_PIXELS:
                continue
            chosen = np.linspace(0, len(rows) - 1, min(len(rows), FIT_SAMPLES)).astype(int)
            rows, columns = rows[chosen], columns[chosen]
            points, pixels = coordinates[rows, columns], np.stack([columns, rows], 1).astype(float)
            pose = _projected_from(points, pixels, self._K)
            size = self._model_size(entry)
            if pose is None:
                continue
            if depth is None:
                scale = float(np.linalg.norm(size))
            else:  # an image fixes a pose up to scale, which rendered depth then gives exactly
                ratios = depth[rows, columns] / (points @ pose[2, :3] + pose[2, 3])
                if not (ratios > 0).any():
                    continue
                scale = float(np.median(ratios[ratios > 0]))
            pose[:3] *= scale
            extents = size / np.linalg.norm(size)
            objects.append(results.object_from_nocs(entry.category, pose, extents, id=entry.id))
        return objects


def _projected_from(points: np.ndarray, pixels: np.ndarray, K: np.ndarray) -> np.ndarray | None:
    """The 4x4 pose under which the points fall on the pixels, if there is one."""
    found, turn, shift, _ = cv2.solvePnPRansac(points, pixels, K, np.zeros(4), reprojectionError=3)
    if not found or not shift[2, 0] > 0:
        return None
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(turn)[0], shift[:, 0]
    return pose
