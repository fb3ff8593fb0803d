"""Whether depth shows the same picture as colour, judged by where their edges lie.

A poor match proves nothing, as a scene may be dark or flat. A fault is named only when depth
matches clearly better once it is flipped, zoomed, shifted or paired with another frame.
"""

from collections import deque
from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

from ttacope_core.frame import Frame

SIDE = 128  # of the thumbnails; the lengths below are in their pixels
TOLERANCE, REACH = 4, 28  # the offset that adaptation can learn, and the largest that is looked for
MIN_STEP, FULL_STEP = 0.012, 0.04  # of a depth edge, as shares of its range
MIN_EDGE_PIXELS = 60
CLEAR, GOOD = 0.1, 0.17  # correlations: above chance, and too high for any other to beat
MARGIN, KNOWN_MARGIN = 1.8, 1.2  # by this factor; for a fault that was there a moment ago
# Among the thousands of zooms and shifts some match by chance, so these need more: a correlation,
# and standard deviations of those at all shifts.
CLEAR_AMONG_MANY, SIGMAS = 0.12, 7.0
PERIOD, SEARCH_PERIOD = 5 * 10**8, 4 * 10**9  # nanoseconds
DROP = 0.7  # of the correlation at the last search; less calls for the next one at once
HISTORY, MIN_LAG = 16, 8 * 10**7  # frames; nanoseconds, beyond what unsynchronised cameras have
ZOOMS = (0.5, 0.58, 0.66, 0.75, 1.33, 1.5, 1.72, 2.0)
FLIPS = {"upside down": 0, "mirrored": 1, "turned by 180 degrees": -1}
ALIGN = "use the driver's aligned depth, with the colour image's frame and camera_info"


class _Thumbnails:
    def __init__(self, frame: Frame) -> None:
        height, width = frame.depth.shape
        self.stamp = frame.stamp
        self.scale = max(height, width) / SIDE
        columns, rows = (max(round(side / self.scale), 1) for side in (width, height))
        self.depth = cv2.resize(frame.depth, (columns, rows), interpolation=cv2.INTER_NEAREST)
        size = 2 * columns, 2 * rows
        self._color = cv2.resize(frame.color, size, interpolation=cv2.INTER_NEAREST)

    @cached_property
    def color_edges(self) -> np.ndarray:
        return _color_edges(self._color)

    @cached_property
    def depth_edges(self) -> np.ndarray:
        return _depth_edges(self.depth)

    @cached_property
    def match(self) -> float:
        return _match(self.color_edges, self.depth_edges)


class AlignmentCheck:
    """Looks a few times a second, and at every frame during and soon after a fault."""

    def __init__(self) -> None:
        self.fault = ""
        self._recent: deque[_Thumbnails] = deque(maxlen=HISTORY)
        self._checked_at: int | None = None
        self._searched_at: int | None = None
        self._faulty_at: int | None = None
        self._searched_match = 0.0

    def update(self, frame: Frame) -> None:
        now, stamp = _Thumbnails(frame), frame.stamp
        if self._recent and self._recent[0].depth.shape != now.depth.shape:
            self._recent.clear()
        self._recent.appendleft(now)
        is_recent = _is_within(stamp, self._faulty_at, SEARCH_PERIOD // 2)
        is_alert = bool(self.fault) or is_recent
        if not is_alert and _is_within(stamp, self._checked_at, PERIOD):
            return
        self._checked_at, match = stamp, now.match
        if not now.depth_edges.any() or (match >= GOOD and not is_alert):
            self.fault = ""
            return
        is_as_before = match > DROP * self._searched_match and not is_alert
        period = SEARCH_PERIOD if match >= CLEAR else SEARCH_PERIOD // 4
        if is_as_before and _is_within(stamp, self._searched_at, period):
            return
        self._searched_match = match
        # With little history, a search cannot rule out that a stream is late.
        is_early = len(self._recent) <= HISTORY // 2
        self._searched_at = None if is_early else stamp
        self._checked_at = None if is_early and match < CLEAR else stamp
        best, cause = max(self._alternatives(now))
        if best >= max(CLEAR, (KNOWN_MARGIN if is_alert else MARGIN) * match):
            self.fault, self._faulty_at = f"depth does not match colour: {cause}", stamp
        elif match >= CLEAR or (match >= best and not is_recent):
            self.fault = ""

    def _alternatives(self, now: _Thumbnails) -> Iterator[tuple[float, str]]:
        """How well depth would match if each fault were undone, and that fault with its cure."""
        color, depth = now.color_edges, now.depth_edges
        for name, axis in FLIPS.items():
            yield _match(color, cv2.flip(depth, axis)), f"it is {name}; flip it where it is made"
        shifts = _correlations(color, depth, REACH)
        by_chance = max(CLEAR_AMONG_MANY, SIGMAS * float(shifts.std()))
        for zoom in ZOOMS:
            if (match := _match(color, _depth_edges(_zoomed(now.depth, zoom)))) > by_chance:
                cause = f"it shows things {1 / zoom:.1f} times as large"
                yield match, f"{cause}, as if it were registered twice or not at all; {ALIGN}"
        _, match, _, place = cv2.minMaxLoc(shifts)
        if match > by_chance:
            pixels = np.hypot(*np.subtract(place, REACH)) * now.scale
            yield match, f"it lies {pixels:.0f} pixels off, so it is late or unaligned; {ALIGN}"
        for age, then in list(enumerate(self._recent))[1:]:
            if _is_within(now.stamp, then.stamp, MIN_LAG):
                continue
            cause = f"is {age} frames late; synchronise the streams, and stamp them when exposed"
            for late, pair in (("depth", (then, now)), ("colour", (now, then))):
                match = _match(pair[0].color_edges, pair[1].depth_edges)
                # If the two matched then, one has changed since, as when the light goes out.
                if match >= CLEAR and match > KNOWN_MARGIN * then.match:
                    yield match, f"{late} {cause}"


def _is_within(stamp: int | None, since: int | None, period: int) -> bool:
    return stamp is not None and since is not None and 0 < stamp - since < period


def _match(color: np.ndarray, depth: np.ndarray) -> float:
    return float(_correlations(color, depth, TOLERANCE).max())


def _zoomed(depth: np.ndarray, zoom: float) -> np.ndarray:
    height, width = depth.shape
    warp = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, zoom)
    return cv2.warpAffine(depth, warp, (width, height), flags=cv2.INTER_NEAREST)


def _depth_edges(depth: np.ndarray) -> np.ndarray:
    """(H, W, 2): steps across and down, or zeros if there are too few. A slope is no step."""
    # Shadows and gaps between sparse points take the farther surface beside them.
    depth = np.where(depth > 0, depth, cv2.dilate(depth, np.ones((5, 5), np.uint8)))
    depth = cv2.medianBlur(depth, 3)
    known = cv2.erode(depth, np.ones((3, 3), np.uint8)) > 0
    inverse = 1 / np.maximum(depth, 1e-6)
    edges = []
    for kernel in (np.array([[-1.0, 0, 1]]), np.array([[-1.0], [0], [1]])):
        slope = cv2.filter2D(inverse, -1, kernel, borderType=cv2.BORDER_REPLICATE)
        step = np.abs(slope - cv2.medianBlur(slope, 5)) * depth * known
        edges.append(np.clip((step - MIN_STEP) / (FULL_STEP - MIN_STEP), 0, 1))
    steps = cv2.merge(edges)
    return _standardised(steps) * np.float32(np.count_nonzero(steps > 0.5) >= MIN_EDGE_PIXELS)


def _color_edges(color: np.ndarray) -> np.ndarray:
    """(H, W, 2). The root keeps a few strong edges from outweighing all the others."""
    color = cv2.pyrDown(color)
    slopes = (cv2.Sobel(color, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    sums = [cv2.transform(np.abs(slope), np.ones((1, 3))) for slope in slopes]
    return _standardised(cv2.sqrt(cv2.merge(sums)))


def _standardised(edges: np.ndarray) -> np.ndarray:
    """Less the local mean, so that two cluttered regions do not match just for being cluttered."""
    edges = edges - cv2.blur(edges, (9, 9))
    return edges / max(cv2.norm(edges), 1e-6)


def _correlations(color: np.ndarray, depth: np.ndarray, reach: int) -> np.ndarray:
    """For each offset of depth, up to `reach` either way."""
    padded = cv2.copyMakeBorder(color, reach, reach, reach, reach, cv2.BORDER_CONSTANT)
    return cv2.matchTemplate(padded, depth, cv2.TM_CCORR)
