"""Set operations on the few rows of a frame. NumPy's own take many times as long to set up."""

from collections.abc import Sequence

import numpy as np


def is_among(values: np.ndarray, others: np.ndarray | Sequence[object]) -> np.ndarray:
    """As `np.isin`, for one dimension."""
    return (values[:, None] == np.asarray(others)).any(1)


def marked(count: int, rows: np.ndarray) -> np.ndarray:
    """(count,), true at `rows`."""
    found = np.zeros(count, bool)
    found[rows] = True
    return found


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two arrays of one type, end to end. It is `first` itself if `second` is empty."""
    return np.concatenate([first, second], dtype=first.dtype) if len(second) else first
