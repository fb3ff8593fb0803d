"""The NOCS benchmark's pickles: ground truth, Mask R-CNN results and other methods' poses."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ttacope_core.errors import InputError
from ttacope_core.frame import MAX_INSTANCES, Instances
from ttacope_core.geometry.symmetry import Symmetry
from ttacope_core.io.pose_file import PoseRecord
from ttacope_core.objects import ObjectPose
from ttacope_core.sources.base import natural_order
from ttacope_core.sources.pickles import read_arrays

CATEGORIES = ("bottle", "bowl", "camera", "can", "laptop", "mug")  # class ids 1 to 6
ROUND_CATEGORIES = ("bottle", "bowl", "can")
NOCS_FROM_OBJECT = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # y up from z up
RESULT_NAME = re.compile(r"results_.*?(scene_\d+|\d{5})_(\d+)\.pkl")


def category_of(class_id: int) -> str:
    if not 1 <= class_id <= len(CATEGORIES):
        raise InputError(f"{class_id} is not a NOCS class id")
    return CATEGORIES[int(class_id) - 1]


def object_from_nocs(
    category: str,
    camera_from_nocs: np.ndarray,
    extents: np.ndarray,
    *,
    handle_visible: bool = True,
    score: float = 1.0,
    id: int = 0,
) -> ObjectPose:
    """From the field's 4x4 of scale times rotation, and box extents in NOCS units."""
    if not (np.isfinite(camera_from_nocs).all() and np.isfinite(extents).all()):
        raise InputError(f"the pose of a {category} is not finite")
    scale = float(np.cbrt(np.linalg.det(camera_from_nocs[:3, :3])))
    if scale <= 0:
        raise InputError(f"the pose of a {category} is not a scaled rotation")
    symmetry: Symmetry = "continuous" if category in ROUND_CATEGORIES else "none"
    if category == "mug" and not handle_visible:
        symmetry = "unknown_yaw"
    return ObjectPose(
        category,
        np.array(camera_from_nocs[:3, 3], np.float64),
        Rotation.from_matrix(camera_from_nocs[:3, :3] / scale @ NOCS_FROM_OBJECT).as_quat(),
        np.abs(extents[[0, 2, 1]]).astype(np.float64) * scale,
        symmetry=symmetry,
        score=score,
        id=id,
        has_handle=category == "mug",
    )


def result_files(folder: Path) -> dict[str, Path]:
    """Pickles by frame name: results_test_scene_1_0000.pkl is for scene_1/0000."""
    matches = ((RESULT_NAME.fullmatch(file.name), file) for file in folder.glob("*.pkl"))
    return {f"{match[1]}/{match[2]}": file for match, file in matches if match}


def entries(
    arrays: dict[str, np.ndarray], path: Path, shapes: dict[str, Sequence[int]]
) -> list[np.ndarray]:
    """The named arrays, checked to hold one item of the given shape for each object."""
    if missing := [key for key in shapes if key not in arrays]:
        raise InputError(f"{path} has no {missing[0]}")
    try:
        found = [arrays[key].reshape(-1, *shape) for key, shape in shapes.items()]
    except ValueError:
        found = []
    if len({len(values) for values in found}) != 1 or len(found[0]) > MAX_INSTANCES:
        raise InputError(f"{path}: {', '.join(shapes)} do not hold one entry for each object")
    return found


def read_segmentation(path: Path) -> Instances:
    """Mask R-CNN's result for a frame. Where masks overlap, the higher score has the pixel."""
    arrays = {key.removeprefix("pred_"): value for key, value in read_arrays(path).items()}
    classes, scores = entries(arrays, path, {"class_ids": (), "scores": ()})
    masks = arrays.get("masks", np.empty(0))
    if not len(classes):
        return Instances(np.zeros((480, 640), np.uint16), {})
    if masks.ndim != 3 or masks.shape[2] != len(classes):
        raise InputError(f"{path} does not hold a mask for each detection")
    ids = np.zeros(masks.shape[:2], np.uint16)
    for index in np.argsort(scores, kind="stable"):
        ids[masks[..., index] > 0] = index + 1
    return Instances(
        ids,
        {key: category_of(value) for key, value in enumerate(classes, 1)},
        {key: float(value) for key, value in enumerate(scores, 1)},
    )


def read_results(folder: Path, *, truth: bool) -> Iterator[PoseRecord]:
    """The ground truth or the predicted poses in a folder of result pickles."""
    files, prefix = result_files(folder), "gt" if truth else "pred"
    extra = "gt_handle_visibility" if truth else "pred_scores"
    shapes = {f"{prefix}_class_ids": (), f"{prefix}_RTs": (4, 4), f"{prefix}_scales": (3,)}
    for name in sorted(files, key=natural_order):
        arrays = read_arrays(files[name])
        arrays.setdefault(extra, np.ones(len(entries(arrays, files[name], {**shapes})[0])))
        rows = zip(*entries(arrays, files[name], {**shapes, extra: ()}), strict=True)
        try:
            objects = [
                object_from_nocs(
                    category_of(class_id),
                    pose,
                    extents,
                    handle_visible=bool(value) or not truth,
                    score=1.0 if truth else float(value),
                    id=number,
                )
                for number, (class_id, pose, extents, value) in enumerate(rows, 1)
            ]
        except InputError as error:
            raise InputError(f"{files[name]}: {error}") from None
        yield PoseRecord(name, objects)
