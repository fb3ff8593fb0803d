"""What the values of a depth image say by themselves."""

import numpy as np

MIN_MEDIAN_METRES, MAX_MEDIAN_METRES = 0.02, 50.0
SAMPLES_A_SIDE = 40
EMPTY = (
    "the depth image is empty; check that the depth sensor is on, that the scene is within its "
    "range, and that float depth is in metres"
)


def sampled(metres: np.ndarray) -> np.ndarray:
    """The distances on a coarse grid, in rising order. Empty only if the whole image is."""
    step = max(max(metres.shape) // SAMPLES_A_SIDE, 1)
    for values in (metres[::step, ::step], metres):
        if (values := values[(values > 0) & (values < np.inf)]).size:
            break
    return np.sort(values)


def median_of(distances: np.ndarray) -> float:
    return float(distances[len(distances) // 2])


def impossible_unit(distances: np.ndarray) -> str:
    """The fault, if no depth camera gives such `sampled` distances."""
    if not len(distances) or MIN_MEDIAN_METRES <= median_of(distances) <= MAX_MEDIAN_METRES:
        return ""
    return f"the median depth is {median_of(distances):.4g} m, so its unit is wrong"
