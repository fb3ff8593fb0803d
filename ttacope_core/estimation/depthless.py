"""Depth for a shiny can that the camera got none of, from its outline and the table under it.

Only a can that stands free can be placed so: its outline must be that of an upright cylinder of a
usual size, with nothing beside it that could be holding it up.
"""

import cv2
import numpy as np
from scipy.optimize import least_squares

from ttacope_core.frame import Frame
from ttacope_core.geometry.oriented_boxes import dot, unit
from ttacope_core.geometry.pinhole import back_project, project
from ttacope_core.geometry.surfaces import Plane, fit_plane

CATEGORY, MIN_DETECTION = "can", 0.25
MAX_COVERAGE, MIN_PIXELS = 0.4, 300  # share of the mask that has depth; its area
RADII, SLENDERNESS = (0.022, 0.045), (2.0, 7.0)  # metres; height over radius
MAX_MISFIT = 0.045  # RMS, in widths of the outline
MAX_ABOVE, MAX_BESIDE = 0.025, 0.12  # metres over the table; share of the surroundings
MAX_DISAGREEMENT = 0.02  # metres, from the depth that it does have
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)


def fill_can(frame: Frame, depth: np.ndarray, box: np.ndarray, mask_map: np.ndarray) -> bool:
    """Writes the can's surface into `depth`, a copy of the frame's. False if it cannot."""
    left, top, right, bottom = box.round().astype(int)
    if min(right - left, bottom - top) < 4:
        return False
    margin = min(right - left, bottom - top) // 2
    window = np.s_[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin]
    mask = np.zeros(depth.shape, np.uint8)
    mask[top:bottom, left:right] = cv2.resize(mask_map, (right - left, bottom - top)) > 0.5
    mask, own = mask[window], frame.depth[window]
    inside = mask > 0
    if inside.sum() < MIN_PIXELS or (own[inside] > 0).mean() > MAX_COVERAGE:
        return False
    pixels = (
        np.indices(own.shape)[::-1].transpose(1, 2, 0) + 0.5 + (window[1].start, window[0].start)
    )
    rays = back_project(frame, pixels, np.ones(own.shape))
    around = (cv2.dilate(mask, np.ones((7, 7), np.uint8)) == 0) & (own > 0)
    points = (rays * own[..., None])[around]
    table = fit_plane(points[:: len(points) // 500 + 1])
    if table is None or (table.heights(points) > MAX_ABOVE).mean() > MAX_BESIDE:
        return False
    if (cylinder := _fit_cylinder(frame, table, pixels[inside])) is None:
        return False
    surface = _cast(rays, table, *cylinder)
    known = (surface > 0) & (own > 0) & inside
    known[known] = table.heights((rays * own[..., None])[known]) > MAX_ABOVE / 2
    if known.sum() > 20 and np.median(np.abs(surface - own)[known]) > MAX_DISAGREEMENT:
        return False
    depth[window] = np.where(surface > 0, surface, own)
    return True


def _fit_cylinder(
    frame: Frame, table: Plane, pixels: np.ndarray
) -> tuple[np.ndarray, float, float] | None:
    """The foot, radius and height of the cylinder whose outline is the mask's."""
    reach = (pixels @ _CIRCLE.T).max(0) + 0.5
    width = (reach + np.roll(reach, len(reach) // 2)).min()
    ray = back_project(frame, pixels.mean(0), np.ones(()))
    if ray @ table.normal > -0.2:  # seen so flatly, the table says little of the range
        return None
    start = ray * (0.06 - table.distance) / (ray @ table.normal) - table.normal * 0.06
    across = unit(np.cross(table.normal, ray + np.array([1e-3, 0, 0])))
    basis = np.stack([across, np.cross(table.normal, across)])

    def misfit(values: np.ndarray) -> np.ndarray:
        rim = start + (values[:2] + _CIRCLE * values[2]) @ basis
        outline = project(frame, np.r_[rim, rim + table.normal * values[3]])
        return ((outline @ _CIRCLE.T).max(0) - reach) / width

    fit = least_squares(misfit, [0, 0, 0.033, 0.12], method="lm", max_nfev=60)
    radius, height = fit.x[2:]
    is_usual = RADII[0] < radius < RADII[1] and SLENDERNESS[0] < height / radius < SLENDERNESS[1]
    if not is_usual or np.mean(fit.fun**2) > MAX_MISFIT**2:
        return None
    return start + fit.x[:2] @ basis, radius, height


def _cast(
    rays: np.ndarray, table: Plane, foot: np.ndarray, radius: float, height: float
) -> np.ndarray:
    """The depth of the cylinder along each ray, or 0."""
    up = table.normal
    course, axis = rays - (rays @ up)[..., None] * up, foot - (foot @ up) * up
    a, b = np.maximum(dot(course, course), 1e-12), course @ axis
    root = b * b - a * (axis @ axis - radius**2)
    enters, leaves = ((b + sign * np.sqrt(np.abs(root))) / a for sign in (-1, 1))
    depth = np.maximum(enters, (height - table.distance) / np.minimum(rays @ up, -1e-6))
    return np.where(
        (root > 0) & (depth < leaves) & (table.heights(rays * depth[..., None]) > 0), depth, 0
    )
