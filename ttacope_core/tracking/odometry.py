"""Notices camera poses that are wrong, as from a poor hand-eye calibration or late TF.

The table's normal, and the line from one object to another, must keep their directions in the
fixed frame while the camera moves. The depth measures both far better than such faults do.
"""

from collections import deque
from itertools import combinations

import numpy as np

from ttacope_core.geometry.oriented_boxes import CENTRE, lengths, unit
from ttacope_core.tracking.camera import Moment

STEP = 0.08  # metres of the camera's travel between two looks
WINDOW, PROBATION = 10, 30  # looks that are compared; looks without a fault that restore trust
PLANES, OBJECTS = 2, 6
MIN_LINE, MAX_STRETCH = 0.12, 0.04  # metres; share by which it may change while neither is moved
UNSEEN = np.full(3, np.nan)
MAX_TILT, MAX_TURN = np.radians(3.0), np.radians(5.0)


class OdometryCheck:
    def __init__(self) -> None:
        self.fault = ""  # empty while the poses agree with the depth
        self._looks: deque[dict[tuple[int, ...], np.ndarray]] = deque(maxlen=WINDOW)
        self._travelled, self._good_looks, self._is_off = -np.inf, 0, False

    def update(self, now: Moment, ids: np.ndarray, boxes: np.ndarray) -> None:
        """Takes in the camera-frame boxes of well-seen tracks."""
        if not now.is_placed or now.travelled - self._travelled < STEP or not len(ids):
            return
        self._travelled, order = now.travelled, np.argsort(ids)[:OBJECTS]
        known = dict(zip(ids[order].tolist(), boxes[order], strict=True))
        look: dict[tuple[int, ...], np.ndarray] = {
            (a, b): line
            for a, b in combinations(known, 2)
            if lengths(line := known[a][CENTRE] - known[b][CENTRE]) > MIN_LINE
        }
        for key in list(known)[:PLANES]:
            if plane := now.surfaces.plane_under(known[key]):
                look[key,] = plane.normal
        look = {key: now.world_from_camera[:3, :3] @ vector for key, vector in look.items()}
        tilt, turn = (self._turned(look, ends) for ends in (1, 2))
        was_off, self._is_off = self._is_off, tilt > MAX_TILT or turn > MAX_TURN
        self._looks.append(look)
        self._good_looks += 1
        if was_off and self._is_off:
            self._good_looks = 0
            self.fault = (
                f"the camera's poses disagree with its depth: the scene turned by "
                f"{np.degrees(max(tilt, turn)):.0f} degrees in the fixed frame while it moved, "
                "so views are not fused; check the hand-eye calibration and the stamps of TF"
            )
        elif self._good_looks >= PROBATION:
            self.fault = ""

    def _turned(self, look: dict[tuple[int, ...], np.ndarray], ends: int) -> float:
        """How far nearly all normals (one end) or lines (two) have turned; one may be moved."""
        keys = [key for key in look if len(key) == ends]
        if not keys or len(self._looks) < 2:
            return 0.0
        now = np.array([look[key] for key in keys])
        then = np.array([[other.get(key, UNSEEN) for key in keys] for other in self._looks])
        is_rigid = np.abs(lengths(now) / lengths(then) - 1) < MAX_STRETCH
        angles = np.sort(np.where(is_rigid, lengths(unit(now) - unit(then)), np.inf))
        counts = is_rigid.sum(1)
        quartiles = np.where(counts >= ends, angles[np.arange(len(then)), (counts - 1) // 4], 0)
        return float(np.sort(quartiles)[-2])  # one poor look, new or old, proves nothing
