"""Depth in metres, with a check that catches the wrong unit."""

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.frame import MAX_DEPTH_METRES

MIN_MEDIAN_METRES, MAX_MEDIAN_METRES = 0.02, 50.0
SATURATED = np.iinfo(np.uint16).max


def depth_in_metres(values: np.ndarray, scale: float, advice: str) -> np.ndarray:
    """float32, 0 where there is no distance. `scale` is metres per unit."""
    with np.errstate(all="ignore"):
        metres = np.multiply(values, np.float32(scale), dtype=np.float32)
    if values.dtype.kind == "u":
        metres[values == SATURATED] = 0
    sample = metres[::8, ::8]
    sample = sample[(sample > 0) & np.isfinite(sample)]
    median = float(np.median(sample)) if sample.size else 1.0
    if not MIN_MEDIAN_METRES <= median <= MAX_MEDIAN_METRES:
        raise InputError(f"the median depth is {median:.4g} m, so its unit is wrong; {advice}")
    metres[~((metres > 0) & (metres < MAX_DEPTH_METRES))] = 0
    return metres
