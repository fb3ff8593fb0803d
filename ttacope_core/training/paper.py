"""The paper's training schedule (its section 4.2)."""

from math import inf

from ttacope_core.training.run_files import Progress
from ttacope_core.training.steps import Budget

BATCH, LEARNING_RATE = 32, 1e-4
STEPS = 50 * 275_000 // BATCH  # 50 epochs, each of one example per CAMERA training image
CONSISTENCY_WEIGHT = 1e-6  # Eq. 1's lambda C
RATIOS = {0: 1.0, 15_000: 0.6, 30_000: 0.3, 45_000: 0.1, 60_000: 0.01}  # of the first rate, by step


class PaperBudget(Budget):
    """Plain Adam, whose rate falls at fixed steps however long the run is."""

    BETAS, WEIGHT_DECAY, MAX_GRADIENT, CATEGORY_GAIN = (0.9, 0.999), 0.0, inf, 1.0

    def rate(self, progress: Progress) -> float:
        return self.learning_rate * RATIOS[max(step for step in RATIOS if step <= progress.steps)]
