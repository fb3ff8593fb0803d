"""Depth in metres, with a check that catches the wrong unit."""

import numpy as np

from ttacope_core.checks.depth import impossible_unit, sampled
from ttacope_core.errors import InputError
from ttacope_core.frame import MAX_DEPTH_METRES

SATURATED = np.iinfo(np.uint16).max


def depth_in_metres(values: np.ndarray, scale: float, advice: str) -> np.ndarray:
    """float32, 0 where there is no distance. `scale` is metres per unit."""
    with np.errstate(all="ignore"):
        metres = np.multiply(values, np.float32(scale), dtype=np.float32)
    if values.dtype.kind == "u":
        metres[values == SATURATED] = 0
    if fault := impossible_unit(sampled(metres)):
        raise InputError(f"{fault}; {advice}")
    metres[~((metres > 0) & (metres < MAX_DEPTH_METRES))] = 0
    return metres
