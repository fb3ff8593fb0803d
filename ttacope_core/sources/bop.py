"""Scenes in the format of the BOP benchmark, whose lengths are millimetres."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.spatial.transform import Rotation

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame, Instances
from ttacope_core.geometry.poses import checked_pose
from ttacope_core.geometry.symmetry import Symmetry
from ttacope_core.io.pose_file import Extent, PoseRecord
from ttacope_core.objects import ObjectPose
from ttacope_core.sources.base import IndexedSource, SourceOptions, subfolders
from ttacope_core.sources.depth import depth_in_metres
from ttacope_core.sources.files import read_json
from ttacope_core.sources.images import decode_image, read_depth, read_mask

CAMERA_FILE, CATEGORIES_FILE = "scene_camera.json", "categories.json"
COLOR_FILES = (("rgb", "png"), ("rgb", "jpg"), ("gray", "png"), ("gray", "tif"))
Matrix = Annotated[list[float], Field(min_length=9, max_length=9)]
Vector = tuple[float, float, float]


class _Camera(BaseModel):
    cam_K: Matrix
    depth_scale: float = Field(gt=0)
    cam_R_w2c: Matrix | None = None
    cam_t_w2c: Vector | None = None


class _Truth(BaseModel):
    obj_id: int
    cam_R_m2c: Matrix
    cam_t_m2c: Vector


class _Model(BaseModel):
    min_x: float
    min_y: float
    min_z: float
    size_x: Extent
    size_y: Extent
    size_z: Extent
    symmetries_continuous: list[dict[str, Vector]] = []


class _Member(BaseModel):
    """An object's entry in the categories file."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    category: str
    symmetry: Symmetry | None = None
    yaw: float = 0  # degrees about z, from the model's x axis to the category's
    size: tuple[Extent, Extent, Extent] | None = None  # metres, along the turned axes


def is_bop_scene(path: Path) -> bool:
    return (path / CAMERA_FILE).is_file()


class BopSet(IndexedSource):
    """One split, such as ycbv/test, or one of its scenes. Frames are named 000048/000001."""

    kind = "BOP data set"

    def __init__(self, path: Path, options: SourceOptions) -> None:
        super().__init__(path, options)
        path = path.absolute()
        self._scenes = (
            [path] if is_bop_scene(path) else list(filter(is_bop_scene, subfolders(path)))
        )
        self._root = self._scenes[0].parent.parent
        self._cameras = lru_cache(64)(self._read_cameras)
        self._truth = lru_cache(64)(self._read_truth)
        self._frames = [
            (scene, image)
            for scene in range(len(self._scenes))
            for image in sorted(self._cameras(scene))
        ]
        self.names = [f"{self._scenes[scene].name}/{image:06d}" for scene, image in self._frames]
        if not self.names:
            raise InputError(f"{path} lists no frames in {CAMERA_FILE}")

    def details(self) -> dict[str, str]:
        return {"Scenes": str(len(self._scenes))}

    def _read_cameras(self, scene: int) -> dict[int, _Camera]:
        return read_json(self._scenes[scene] / CAMERA_FILE, dict[int, _Camera])

    def _read_truth(self, scene: int) -> dict[int, list[_Truth]]:
        path = self._scenes[scene] / "scene_gt.json"
        return read_json(path, dict[int, list[_Truth]]) if path.exists() else {}

    @cached_property
    def _members(self) -> dict[int, _Member]:
        path = self.options.categories or self._root / CATEGORIES_FILE
        if not path.exists():
            raise InputError(
                f"BOP objects have no categories; list them in {path}, "
                'as in {"13": "bowl", "14": "mug"}'
            )
        return {
            key: _Member(category=value) if isinstance(value, str) else value
            for key, value in read_json(path, dict[int, _Member | str]).items()
        }

    @cached_property
    def _models(self) -> dict[int, _Model]:
        places = [*self._root.glob("models/models_info.json")]
        places += sorted(self._root.glob("models_*/models_info.json"))
        if not places:
            raise InputError(f"{self._root} has no models/models_info.json, which gives the sizes")
        return read_json(places[0], dict[int, _Model])

    def _read(self, index: int) -> Frame:
        scene, image = self._frames[index]
        folder, camera = self._scenes[scene], self._cameras(scene)[image]
        colors = [folder / f"{kind}/{image:06d}.{end}" for kind, end in COLOR_FILES]
        color = next(filter(Path.exists, colors), colors[0])
        depths = [folder / f"depth/{image:06d}.{end}" for end in ("png", "tif")]
        depth = read_depth(next(filter(Path.exists, depths), depths[0]))
        world_from_camera = None
        if camera.cam_R_w2c and camera.cam_t_w2c:
            world_from_camera = np.linalg.inv(
                _pose(camera.cam_R_w2c, camera.cam_t_w2c, "cam_R_w2c")
            )
        return Frame(
            decode_image(color, str(color), rgb=True),
            depth_in_metres(
                depth, camera.depth_scale / 1000, "depth_scale is millimetres per unit"
            ),
            np.array(camera.cam_K),
            stamp=self._stamp(image, scene),
            name=self.names[index],
            instances=self._instances(scene, image, depth.shape) if self.options.masks else None,
            world_from_camera=world_from_camera,
        )

    def _instances(self, scene: int, image: int, size: tuple[int, ...]) -> Instances:
        if image not in self._truth(scene):
            raise InputError("scene_gt.json does not list it, so it has no masks")
        ids, categories = np.zeros(size, np.uint16), {}
        for number, truth in enumerate(self._truth(scene)[image]):
            if member := self._members.get(truth.obj_id):
                path = self._scenes[scene] / f"mask_visib/{image:06d}_{number:06d}.png"
                mask = read_mask(path)
                if mask.shape != size:
                    raise InputError(f"{path} is not the size of the depth image")
                ids[mask > 0], categories[number + 1] = number + 1, member.category
        return Instances(ids, categories)

    def labels_of(self, index: int) -> PoseRecord | None:
        scene, image = self._frames[index]
        if image not in self._truth(scene):
            return None
        objects = [
            self._object(number, truth)
            for number, truth in enumerate(self._truth(scene)[image], 1)
            if truth.obj_id in self._members
        ]
        return PoseRecord(self.names[index], objects)

    def _object(self, id: int, truth: _Truth) -> ObjectPose:
        member, model = self._members[truth.obj_id], self._models.get(truth.obj_id)
        if model is None:
            raise InputError(f"models_info.json has no object {truth.obj_id}")
        if member.yaw % 90 and member.size is None:
            raise InputError(f"object {truth.obj_id} needs a size, as its yaw is not a right angle")
        size = np.array([model.size_x, model.size_y, model.size_z]) / 1000
        centre = np.array([model.min_x, model.min_y, model.min_z]) / 1000 + size / 2
        pose = _pose(truth.cam_R_m2c, truth.cam_t_m2c, "cam_R_m2c")
        turn = Rotation.from_euler("z", member.yaw, degrees=True)
        return ObjectPose(
            member.category,
            pose[:3, :3] @ centre + pose[:3, 3],
            (Rotation.from_matrix(pose[:3, :3]) * turn).as_quat(),
            np.array(member.size) if member.size else np.abs(turn.as_matrix()) @ size,
            symmetry=member.symmetry or ("continuous" if model.symmetries_continuous else "none"),
            id=id,
            has_handle=member.category == "mug",
        )


def _pose(rotation: list[float], millimetres: Vector, what: str) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(rotation, (3, 3)), np.divide(millimetres, 1000)
    return checked_pose(matrix, what)
