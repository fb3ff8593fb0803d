"""Poses for masks of things that the networks do not know: the tight box on their support."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage
from scipy.special import logit

from ttacope_core.config import Config
from ttacope_core.estimation.measurement import truncation
from ttacope_core.estimation.score import AGREEMENT, CUES, OBJECTNESS, PRIOR, SURE, score_of
from ttacope_core.estimation.sightings import SIGHTING, SURFACE_POINTS
from ttacope_core.frame import Frame
from ttacope_core.geometry.images import Masks
from ttacope_core.geometry.oriented_boxes import AXIS, CENTRE, SIZE, contains, lengths, unit
from ttacope_core.geometry.pinhole import back_project, depth_at, project
from ttacope_core.geometry.support import scene_points, support_near
from ttacope_core.geometry.surfaces import Plane
from ttacope_core.segmentation.given import named_masks

MAX_SAMPLES, MAX_POINTS = 64, 1024  # along a side of a mask; that a sighting keeps
MIN_CORE = 0.7  # share of a mask that must be left without its outline
# Metres.
MIN_SIDE, MAX_DIAGONAL = 0.005, 1.0
ON_SUPPORT, MAX_GAP = 0.005, 0.04  # above the support: its own noise; a foot that is out of sight
DEPTH_GAP = 0.03  # between the object and what a loose mask has caught behind or before it
SAME_PLACE = 0.01
TRIM = 0.5  # percent of the points, at either end of a side
MAX_MISFIT, MAX_BEYOND = 0.05, 0.25  # radii, from a circle: RMS, where a square has 0.1; at most
MAX_DIAMETER = 1.15  # in lengths of the footprint; a wider circle is one round its corners
IMAGE_UP = np.array([0.0, -1.0, 0.0])
_YAWS = np.radians(np.arange(0, 360, 2))
_DIRECTIONS = np.stack([np.cos(_YAWS), np.sin(_YAWS)], 1)


def fit_boxes(
    frame: Frame,
    masks: Masks,
    categories: Sequence[str],
    scores: Sequence[float],
    config: Config,
) -> np.ndarray:
    """A sighting for each mask (on the host), which is `trusted` if it has the depth for a box."""
    found = np.zeros(len(masks), SIGHTING)
    found["category"], found["given_score"], found["given"] = categories, scores, True
    found["rival"], found["detection"], found["box"] = (
        -1,
        SURE,
        [[0, 0, 1], *np.eye(3)[[2, 0]], [1, 1, 1]],
    )
    found["truncation"] = truncation(frame.depth.shape, masks).numpy()
    scene = scene_points(frame)
    up = None if frame.world_from_camera is None else frame.world_from_camera[2, :3]
    for one, box, mask_map in zip(found, masks.boxes.numpy(), masks.maps.numpy(), strict=True):
        points, one["coverage"], lost = _masked_points(frame, box, mask_map)
        one["points"] = one["strays"] = np.empty((0, 3), np.float32)
        if len(points) < config.solver.min_depth_samples:
            continue
        place = np.median(points, 0)
        around = scene[~_is_masked(project(frame, scene), box, mask_map)]
        support = support_near(around, place, up)
        own = _without_strays(points, support)
        normal = support.normal if support else IMAGE_UP if up is None else up
        one["box"], one["symmetry"] = _tight_box(
            own, lost * place[2] / frame.K[0, 0], normal, support
        )
        fits = points[contains(one["box"], False, points, ON_SUPPORT)]
        one["points"] = fits[:: len(fits) // MAX_POINTS + 1].astype(np.float32)
        one["surface"] = own[np.linspace(0, len(own) - 1, SURFACE_POINTS).astype(int)]
        one["inlier_share"] = len(fits) / len(points)
        one["trusted"] = lengths(one["box"][SIZE]) <= MAX_DIAGONAL
    # No network has a doubt to add, so the score is the mask's own.
    found["cues"][:, [OBJECTNESS, AGREEMENT, PRIOR]] = logit(SURE)
    found["cues"][:, CUES.index("sharpness")] = 1
    found["cues"][:, CUES.index("inlier_share")] = found["inlier_share"]
    found["score"] = score_of(found, found["detection"], np.zeros(len(found), bool))
    return found


def fit_other_masks(frame: Frame, known: Sequence[str], config: Config, limit: int) -> np.ndarray:
    """Sightings for the frame's own masks that are of none of the `known` categories."""
    assert frame.instances is not None
    names, scores, masks = named_masks(
        frame.instances, known, lambda name: name not in known and config.filter.wants(name), limit
    )
    return fit_boxes(frame, masks, names, scores, config) if names else np.zeros(0, SIGHTING)


def refit_boxes(frame: Frame, masks: Masks, expected: np.ndarray, config: Config) -> np.ndarray:
    """For masks made from tracks. Only its place and size say that it is still the same object."""
    categories, scores = expected["category"].tolist(), expected["given_score"].tolist()
    found = fit_boxes(frame, masks, categories, scores, config)
    found["given"] = False
    # Its top is what shows best, so the box hangs from that by the height that the track knows.
    box, height = found["box"], expected["box"][:, SIZE, 2]
    box[:, CENTRE] += box[:, AXIS] * (box[:, SIZE, 2] - height)[:, None] / 2
    box[:, SIZE, 2] = height
    apart = np.abs(box - expected["box"])
    found["trusted"] &= (lengths(apart[:, CENTRE]) < SAME_PLACE) & (
        apart[:, SIZE].max(1) < 2 * SAME_PLACE
    )
    return found


def _masked_points(
    frame: Frame, box: np.ndarray, mask_map: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Also the share of the mask that has depth, and the pixels that its outline has lost."""
    extent = box[2:] - box[:2]
    shape = extent.round().clip(1, MAX_SAMPLES).astype(int)
    inside = cv2.resize(mask_map, shape.tolist()) > 0.5
    # Depth is at its worst along an outline.
    core = ndimage.binary_erosion(inside)
    is_thick = core.sum() > MIN_CORE * inside.sum()
    pixels = box[:2] + (np.argwhere(core if is_thick else inside)[:, ::-1] + 0.5) / shape * extent
    depth = depth_at(frame, pixels)
    points = back_project(frame, pixels, depth)[depth > 0]
    return points, len(points) / max(len(depth), 1), (is_thick + 0.5) * (extent / shape).min()


def _is_masked(pixels: np.ndarray, box: np.ndarray, mask_map: np.ndarray) -> np.ndarray:
    cells = (pixels - box[:2]) / (box[2:] - box[:2]) * mask_map.shape[::-1] - 0.5
    return ndimage.map_coordinates(mask_map, cells.T[::-1], order=0, mode="grid-constant") > 0.5


def _without_strays(points: np.ndarray, support: Plane | None) -> np.ndarray:
    """The largest group that no gap in depth divides, less the support, unless it lies flat."""
    if support and (is_above := support.heights(points) > ON_SUPPORT).mean() > 0.5:
        points = points[is_above]
    order = np.argsort(points[:, 2])
    groups = np.r_[0, np.cumsum(np.diff(points[order, 2]) > DEPTH_GAP)]
    return points[np.sort(order[groups == np.bincount(groups).argmax()])]


def _tight_box(
    points: np.ndarray, margin: float, up: np.ndarray, support: Plane | None
) -> tuple[np.ndarray, str]:
    """The upright box with the least footprint, and its symmetry. `margin` is added all round."""
    level = np.eye(3) - np.outer(up, up)
    toward = level @ -points.mean(0)
    if lengths(toward) < 1e-6:  # seen from straight above
        toward = level[np.abs(up).argmin()]
    basis = np.stack([unit(toward), np.cross(up, unit(toward))])
    reach = np.percentile(_DIRECTIONS @ basis @ points.T, 100 - TRIM, axis=1) + margin

    high, low = reach.reshape(2, 2, -1)  # along each yaw, and at right angles to it
    best = (high + low).prod(0).argmin()
    axes, footprint = _DIRECTIONS.reshape(4, -1, 2)[:2, best], (high + low)[:, best]
    middle, heading = (high - low)[:, best] / 2 @ axes, axes[footprint.argmax()]
    if circle := _fit_circle(reach, footprint.max() * MAX_DIAMETER):
        middle, footprint = circle[0], np.full(2, 2 * circle[1])

    bottom, top = np.percentile(points @ up, [TRIM, 100 - TRIM])
    if support and abs(bottom + support.distance) < MAX_GAP:
        bottom = -support.distance
    size = np.maximum([footprint.max(), footprint.min(), top - bottom], MIN_SIDE)
    centre = middle @ basis + up * (bottom + size[2] / 2)
    return np.array([centre, up, heading @ basis, size]), "continuous" if circle else "half_turn"


def _fit_circle(reach: np.ndarray, max_diameter: float) -> tuple[np.ndarray, float] | None:
    """The centre and radius of a footprint that is round as far as the camera sees it.

    `reach` is how far it extends in each direction. A circle gives it the back that is hidden.
    """
    terms, in_front = np.c_[_DIRECTIONS, np.ones(len(reach))], _DIRECTIONS[:, 0] > -0.2
    fit = np.linalg.lstsq(terms[in_front], reach[in_front], rcond=None)[0]
    beyond = reach - terms @ fit
    is_round = beyond[in_front].std() < MAX_MISFIT * fit[2] and beyond.max() < MAX_BEYOND * fit[2]
    return (fit[:2], float(fit[2])) if is_round and 2 * fit[2] < max_diameter else None
