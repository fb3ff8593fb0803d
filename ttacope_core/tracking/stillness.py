"""Tells an object that was moved from an estimate that went wrong, and fuses while it is still."""

import numpy as np

from ttacope_core.tracking.box import AXIS, CENTRE, HEADING, SIZE, lengths
from ttacope_core.tracking.fusion import Fusion

# For the centre (metres), the axis and the heading (radians).
MIN_GATE = np.array([0.005, np.radians(3.0), np.radians(5.0)])
MAX_GATE = np.array([0.030, np.radians(25.0), np.radians(35.0)])
FIRST_NOISE = np.array([0.003, np.radians(1.5), np.radians(2.5)])
NOISE_RATE = 0.1
GLITCH = 0.15  # seconds for which a lone frame out of place is doubted
TURN_FRAMES, TURN_SECONDS = 3, 1.0  # to believe a turn on the spot: at the least, and at the most
TURN_RATE = np.pi  # radians a second; a faster turn is taken for a flipped estimate
USUAL_QUALITY = 0.8  # of the object's mean, below which a frame is no evidence of a turn
SETTLE = 0.5  # seconds of stillness before a moved object's fused pose is published again


class Stillness:
    """Times are in seconds and boxes in the fixed frame."""

    def __init__(self) -> None:
        self.fusion: Fusion | None = None
        self.noise = FIRST_NOISE  # from one frame to the next
        self._recent: list[np.ndarray] = []
        self._settled_at = self._agreed_at = -np.inf
        self._shifts = self._turns = 0
        self._quality = 0.0

    def is_still(self, time: float) -> bool:
        return time >= self._settled_at

    def add(
        self, box: np.ndarray, has_heading: bool, quality: float, camera: np.ndarray, time: float
    ) -> bool:
        """Takes in a frame. True if it opens a new viewpoint."""
        weights = np.array([1.0, 1.0, has_heading, 1.0]) * quality**2
        self._measure_noise(box)
        if self.fusion is not None:
            fused = self.fusion.latest
            apart = lengths(box[:SIZE] - fused.box[:SIZE])
            apart[HEADING] *= has_heading and fused.votes[HEADING] > 0
            gate = np.minimum(MIN_GATE + 3 * self.noise + 2 * fused.scatter[:SIZE], MAX_GATE)
            if not self._has_moved(apart, apart > gate, quality, time):
                centre, axis, heading = 1 / (1 + (apart / gate) ** 4 * 4)
                trust = np.array([centre, axis, min(axis, heading), min(centre, axis)])
                is_new = self.fusion.add(box, weights * trust, camera)
                if self._agreed_at == time:
                    self.fusion.confirmed = self.fusion.newest
                return is_new
            self._settled_at = time + SETTLE
        self.fusion = Fusion(box, weights, camera)
        self._agreed_at, self._shifts, self._turns, self._quality = time, 0, 0, quality
        return True

    def _has_moved(
        self, apart: np.ndarray, beyond: np.ndarray, quality: float, time: float
    ) -> bool:
        if not beyond.any():
            self._agreed_at, self._shifts, self._turns = time, 0, 0
            self._quality += (quality - self._quality) * NOISE_RATE
            return False
        if not self.is_still(time):
            return True
        waited = time - self._agreed_at
        self._shifts = self._shifts + 1 if beyond[CENTRE] else 0
        if beyond[CENTRE]:
            return self._shifts > 1 or waited > GLITCH
        self._turns += quality >= USUAL_QUALITY * self._quality
        angle = 2 * np.arcsin(min(max(apart[AXIS], apart[HEADING]) / 2, 1.0))
        is_credible = self._turns >= TURN_FRAMES and waited * TURN_RATE >= angle
        return bool(is_credible or waited > TURN_SECONDS)

    def _measure_noise(self, box: np.ndarray) -> None:
        """From second differences, to which a steady motion adds nothing."""
        self._recent = [*self._recent[-2:], box[:SIZE]]
        if len(self._recent) == 3:
            first, middle, last = self._recent
            step = lengths(first - 2 * middle + last) / 6**0.5
            step = np.minimum(step, 2 * self.noise + MIN_GATE / 5)
            self.noise = self.noise + (step - self.noise) * NOISE_RATE
