"""A whole shape from a few sightings: completed by symmetry, or taken from a mesh."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from ttacope_core.geometry.symmetry import FREE_SPIN, Symmetry
from ttacope_core.refinement.sighting import Sighting
from ttacope_core.refinement.surfels import COLOR, MEASURED, POSITION, Shapes, shape_of

REVOLVED = 9000  # surfels, before thinning
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
HANDLE_WIDTH = 0.22  # of the body's, on either side of the xz plane
MIN_HANDLE = 5  # surfels
BODY_RADIUS = 0.58  # of the box's width, with a margin for its error
GAP = 0.05  # diagonals from anything measured, beyond which a mirror image is believed


def completed(sightings: Sequence[Sighting], symmetry: Symmetry, has_handle: bool) -> Shapes:
    """Where sightings overlap, the earlier in the list is kept."""
    size = np.median([one.size for one in sightings], axis=0)
    spins = symmetry in FREE_SPIN
    if has_handle and not spins:  # a handle too thin to have depth gives no heading
        spins = sum(_handle_surfels(one) for one in sightings) < MIN_HANDLE
    placed = [one.surfels for one in sightings if one.spins == spins]
    parts = [np.vstack(placed or [sightings[0].surfels])]
    if not spins:
        # Every built-in category is its own mirror image, nearly. Where another is not, the policy
        # is told which surfels are guesses, and they never replace a measured one.
        mirrors = [(1, -1, 1)] + [(-1, -1, 1), (-1, 1, 1)] * (symmetry == "half_turn")
        images = np.vstack([_guessed(parts[0], signs) for signs in mirrors])
        gap = GAP * np.linalg.norm(size)
        apart = KDTree(parts[0][:, POSITION]).query(images[:, POSITION], distance_upper_bound=gap)
        parts.append(images[apart[0] > gap])
    if spins or has_handle:
        parts.append(_revolved(np.vstack([_body(one, has_handle) for one in sightings])))
    return shape_of(np.vstack(parts), size, spins)


def painted(
    surface: np.ndarray, size: np.ndarray, sightings: Sequence[Sighting], spins: bool
) -> Shapes:
    """A mesh's points and normals (S, 6), each in the colour that was seen nearest to it."""
    seen = np.vstack([one.surfels for one in sightings])
    nearest = KDTree(seen[:, POSITION]).query(surface[:, POSITION], eps=1)[1]
    measured = np.ones((len(surface), 1))
    return shape_of(np.hstack([surface, seen[nearest, COLOR], measured]), size, spins)


def _guessed(surfels: np.ndarray, signs: Sequence[int]) -> np.ndarray:
    return surfels * (*signs, *signs, 1, 1, 1, 0)


def _handle_surfels(sighting: Sighting) -> int:
    is_beyond = sighting.surfels[:, 0] > BODY_RADIUS * sighting.size[1]
    return 0 if sighting.spins else int(is_beyond.sum())


def _body(sighting: Sighting, has_handle: bool) -> np.ndarray:
    x, y = sighting.surfels[:, :2].T
    width = sighting.size[1]
    in_line = (x > 0) & (np.abs(y) < HANDLE_WIDTH * width) & (not sighting.spins)
    return sighting.surfels[~((in_line | (np.hypot(x, y) > BODY_RADIUS * width)) & has_handle)]


def _revolved(surfels: np.ndarray) -> np.ndarray:
    if not len(surfels):
        return surfels
    copies = surfels[np.arange(REVOLVED) % len(surfels)]
    # Each surfel's own copies are a golden angle apart, whatever the number of surfels.
    lap, place = np.divmod(np.arange(REVOLVED), len(surfels))
    spin = np.exp(1j * (lap * GOLDEN_ANGLE + place))
    for x in (0, 3):
        turned = (copies[:, x] + 1j * copies[:, x + 1]) * spin
        copies[:, x], copies[:, x + 1] = turned.real, turned.imag
    copies[:, MEASURED] = 0
    return copies
