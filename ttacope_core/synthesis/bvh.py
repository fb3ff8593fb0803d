"""A bounding volume hierarchy that is walked without a stack."""

import numpy as np
from numba import njit

LEAF = 4
NODE = np.dtype(
    [("low", "f4", 3), ("high", "f4", 3), ("first", "i4"), ("count", "i4"), ("size", "i4")],
    align=True,
)


@njit(cache=True)
def _split(corners: np.ndarray, nodes: np.ndarray, order: np.ndarray) -> int:
    used, pending = 0, [(0, len(order))]
    while pending:
        start, stop = pending.pop()
        node, axis, widest = nodes[used], 0, -1.0
        used += 1
        for k in range(3):
            low, high, least, most = np.inf, -np.inf, np.inf, -np.inf
            for i in order[start:stop]:
                a, b, c = corners[i, 0, k], corners[i, 1, k], corners[i, 2, k]
                low, high = min(low, a, b, c), max(high, a, b, c)
                least, most = min(least, a + b + c), max(most, a + b + c)
            node.low[k], node.high[k] = low - 1e-6, high + 1e-6
            if most - least > widest:
                axis, widest = k, most - least
        leaves = (stop - start + LEAF - 1) // LEAF
        node.first, node.count, node.size = (
            start,
            stop - start if leaves == 1 else 0,
            2 * leaves - 1,
        )
        if leaves > 1:
            keys = np.empty(stop - start, np.float32)
            for j in range(start, stop):
                i = order[j]
                keys[j - start] = corners[i, 0, axis] + corners[i, 1, axis] + corners[i, 2, axis]
            before = order[start:stop].copy()
            for j, rank in enumerate(np.argsort(keys)):
                order[start + j] = before[rank]
            middle = start + leaves // 2 * LEAF
            pending.append((middle, stop))
            pending.append((start, middle))
    return used


def build(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes in depth-first order, and the order of the triangles that their leaves refer to.

    A ray that misses a node skips `size` nodes, which is its whole subtree.
    """
    order = np.arange(len(corners))
    nodes = np.zeros(2 * len(corners) // LEAF + 2, NODE)
    return nodes[: _split(np.ascontiguousarray(corners, np.float32), nodes, order)], order
