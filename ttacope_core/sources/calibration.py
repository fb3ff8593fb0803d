"""A folder's calibration: camera.json, or what FoundationPose and Open3D keep in its place."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from ttacope_core.errors import InputError
from ttacope_core.sources.files import read_json, read_text

CAMERA_FILE, MATRIX_FILE = "camera.json", "cam_K.txt"
OPEN3D_FILES = ("camera_intrinsic.json", "intrinsic.json")
WANTED = (
    f'{CAMERA_FILE}, such as {{"K": [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], "depth_scale": 0.001}}, '
    f"nor a {MATRIX_FILE} with those nine numbers, nor Open3D's {OPEN3D_FILES[0]}"
)


class Calibration(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    K: list[Any]
    D: list[float] = []
    distortion_model: str = "plumb_bob"
    width: int | None = None  # of the image that K is for
    height: int | None = None
    depth_scale: float | None = None  # metres per unit
    fps: float | None = Field(None, ge=1e-4, le=1e4)
    stamps: dict[str, Annotated[int, Field(ge=0, lt=2**63)]] | None = None  # nanoseconds
    poses: dict[str, list[Any]] | None = None
    intrinsics: dict[str, list[Any]] | None = None  # K for the frames where it differs


class CameraFile(Calibration):
    depth_scale: float = Field(gt=0)


class Open3dFile(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    intrinsic_matrix: list[float] = Field(min_length=9, max_length=9)  # column by column
    width: int
    height: int
    depth_scale: float | None = Field(None, gt=0)  # units per metre
    fps: float | None = Field(None, ge=1e-4, le=1e4)


def read_calibration(folder: Path) -> Calibration | None:
    if (folder / CAMERA_FILE).exists():
        return read_json(folder / CAMERA_FILE, CameraFile)
    if (path := folder / MATRIX_FILE).exists():
        words = read_text(path).replace(",", " ").split()
        try:
            return Calibration(K=[float(word) for word in words])
        except ValueError:
            raise InputError(f"{path} must hold the nine numbers of K and nothing else") from None
    for path in filter(Path.exists, (folder / name for name in OPEN3D_FILES)):
        found = read_json(path, Open3dFile)
        return Calibration(
            K=[found.intrinsic_matrix[row::3] for row in range(3)],
            depth_scale=found.depth_scale and 1 / found.depth_scale,
            **found.model_dump(include={"width", "height", "fps"}),
        )
    return None
