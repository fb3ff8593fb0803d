"""A camera model from CameraInfo, and the resampling that puts images on its pinhole grid."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.frame import Instances

# The RealSense SDK's recordings use its own names for what its ROS driver calls plumb_bob.
POLYNOMIAL_MODELS = ("plumb_bob", "rational_polynomial", "brown conrady", "inverse brown conrady")
FISHEYE_MODELS = ("equidistant", "fisheye", "kannala brandt4")
MAX_UPSAMPLING = 16


@dataclass(frozen=True)
class Camera:
    """The intrinsics of an image as it was received, in pixels."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # in OpenCV's order; empty for none
    fisheye: bool = False

    @property
    def K(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def undistort(self, image: np.ndarray, *, blend: bool) -> np.ndarray:
        """The image as a pinhole with the same K sees it. Depth and ids must not be blended."""
        if not self.distortion:
            return image
        mode = cv2.INTER_LINEAR if blend else cv2.INTER_NEAREST
        columns, rows = _undistortion_maps(self)
        return cv2.remap(image, columns, rows, mode)

    def undistort_instances(self, instances: Instances | None) -> Instances | None:
        size = self.height, self.width
        if instances is None or not self.distortion or instances.ids.shape != size:
            return instances
        ids = self.undistort(instances.ids.astype(np.float64), blend=False)
        return replace(instances, ids=ids.astype(instances.ids.dtype))

    def pinhole_depth(self, metres: np.ndarray, along_rays: bool) -> np.ndarray:
        """Undistorted z, from z or from the distances to the camera's centre."""
        metres = self.undistort(metres, blend=False)
        return metres / _ray_lengths(self) if along_rays else metres


def camera_from_info(
    info: Any, size: tuple[int, ...], *, rectified: bool = False, what: str = "camera_info"
) -> Camera:
    """The camera behind an image of `size` (rows, columns), with binning, ROI and scale applied."""
    K, P = _field(info, "k").reshape(3, 3), _field(info, "p").reshape(3, 4)
    if rectified and P[0, 0] > 0:
        K = P[:, :3]
    if not (np.isfinite(K).all() and K[0, 0] > 0 and K[1, 1] > 0):
        raise InputError(f"{what} has no focal length: the camera is not calibrated")
    height, width = size[:2]
    left, top, view_width, view_height = _view(info, K, width, height, what)
    K = K - [[0, 0, left], [0, 0, top], [0, 0, 0]]
    K = resized_intrinsics(K, width / view_width, height / view_height)
    lens = _field(info, "d"), str(info.distortion_model), what
    distortion = ((), False) if rectified else distortion_of(*lens)
    return Camera(width, height, K[0, 0], K[1, 1], K[0, 2], K[1, 2], *distortion)


def resized_intrinsics(K: np.ndarray, x: float, y: float) -> np.ndarray:
    """K for the image resized by these factors. Pixel centres are at whole numbers."""
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]]) @ K


def _field(info: Any, name: str) -> np.ndarray:
    """ROS 1 spells the matrices in capitals."""
    return np.asarray(getattr(info, name if hasattr(info, name) else name.upper()), np.float64)


def _view(info: Any, K: np.ndarray, width: int, height: int, what: str) -> tuple[int, ...]:
    """The rectangle of the calibrated image that the received image shows."""
    roi = info.roi
    if (info.width, info.height) == (width, height):
        return 0, 0, width, height
    if not (info.width and info.height):
        if abs(K[0, 2] / width - 0.5) < 0.1 and abs(K[1, 2] / height - 0.5) < 0.1:
            return 0, 0, width, height
        raise InputError(f"{what} gives no size, and its K is not for a {width}x{height} image")
    view = (0, 0, info.width, info.height)
    if roi.width and roi.height:
        view = (roi.x_offset, roi.y_offset, roi.width, roi.height)
    bin_x, bin_y = info.binning_x or 1, info.binning_y or 1
    if (view[2] // bin_x, view[3] // bin_y) == (width, height):
        return *view[:2], width * bin_x, height * bin_y
    if abs(view[3] * width / view[2] - height) < 1:
        return view
    raise InputError(
        f"{what} is for {info.width}x{info.height} but the image is {width}x{height}, "
        "another shape; use the camera_info published with this image"
    )


def distortion_of(values: np.ndarray, name: str, what: str) -> tuple[tuple[float, ...], bool]:
    """A Camera's `distortion` and `fisheye`, from the coefficients and their model's name."""
    model = name.lower()
    if not values.any():
        if model in FISHEYE_MODELS:  # an ideal fisheye is still no pinhole
            return (0.0,) * 4, True
        return (), False
    if not np.isfinite(values).all():
        raise InputError(f"{what} has distortion coefficients that are not numbers")
    if model in FISHEYE_MODELS and len(values) >= 4 and not values[4:].any():
        return tuple(values[:4]), True
    # The count decides, not the name: Orbbec's driver calls eight coefficients plumb_bob.
    if model in POLYNOMIAL_MODELS and len(values) in (4, 5, 8, 12, 14):
        return tuple(values), False
    raise InputError(
        f"{what} has the distortion model '{name}' with {len(values)} "
        "coefficients; use plumb_bob, rational_polynomial, equidistant or a rectified image"
    )


@lru_cache(maxsize=2)
def _undistortion_maps(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    make = cv2.fisheye.initUndistortRectifyMap if camera.fisheye else cv2.initUndistortRectifyMap
    size = camera.width, camera.height
    return make(camera.K, np.array(camera.distortion), np.eye(3), camera.K, size, cv2.CV_32FC1)


@lru_cache(maxsize=1)
def _ray_lengths(camera: Camera) -> np.ndarray:
    """Of each pixel's ray, up to z = 1."""
    rows, columns = np.ogrid[: camera.height, : camera.width]
    x, y = (columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy
    return np.sqrt(x**2 + y**2 + 1).astype(np.float32)


def register_depth(
    metres: np.ndarray, source: Camera, target: Camera, target_from_source: np.ndarray
) -> np.ndarray:
    """Another camera's `pinhole_depth` as the target's pinhole sees it; the nearer surface wins."""
    footprint = max(target.fx / source.fx, target.fy / source.fy, 1.0)
    if footprint > MAX_UPSAMPLING:
        raise InputError(f"depth is over {MAX_UPSAMPLING} times coarser than colour")
    rows, columns = np.nonzero(metres)
    z = metres[rows, columns]
    projection = target.K @ target_from_source[:3]
    projection[:, :3] = projection[:, :3] @ np.linalg.inv(source.K)
    across, down = columns.astype(np.float32), rows.astype(np.float32)
    u, v, z = (z * (a * across + b * down + c) + d for a, b, c, d in projection.astype(np.float32))
    with np.errstate(all="ignore"):
        u, v = u / z, v / z
    seen = (z > 0) & (u > -1) & (u < target.width) & (v > -1) & (v < target.height)
    u, v, z = u[seen], v[seen], z[seen]

    # Each sample covers the target pixels under its footprint, so a finer grid has no holes.
    left, right = _covered(u, footprint, target.width)
    top, bottom = _covered(v, footprint, target.height)
    nearest = np.full(target.height * target.width, np.inf, np.float32)
    for row in range(int(np.ceil(footprint))):
        start = np.minimum(top + row, bottom) * target.width
        for column in range(int(np.ceil(footprint))):
            np.minimum.at(nearest, start + np.minimum(left + column, right), z)
    nearest[np.isinf(nearest)] = 0
    return nearest.reshape(target.height, target.width)


def _covered(centres: np.ndarray, footprint: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    first, last = np.ceil(centres - footprint / 2), np.ceil(centres + footprint / 2) - 1
    return first.clip(0, size - 1).astype(np.intp), last.clip(0, size - 1).astype(np.intp)
