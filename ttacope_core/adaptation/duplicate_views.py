"""Recognises views that have been learned already, so that a stare does not wear the model."""

import torch
import torch.nn.functional as F

from ttacope_core.geometry.crops import Crops

REMEMBERED, MAX_REPEATS = 512, 16
SIDE = 8
SAME_VIEW = 0.03  # RMS difference of two thumbnails


class DuplicateViewFilter:
    def __init__(self) -> None:
        self.thumbnails = torch.full((REMEMBERED, 4 * SIDE * SIDE), 100.0)  # the newest last

    def admit(self, crops: Crops, rows: list[int], limit: int) -> list[int]:
        """The first of `rows` that are still worth learning from, which it then remembers."""
        # Colour under the mask, and the mask. Depth is left out: its noise makes no view new.
        color, mask = crops.image[:, :3], crops.image[:, -1:]
        small = F.adaptive_avg_pool2d(torch.cat([color * mask / 4, mask], 1), SIDE)
        small = small.flatten(1).float().cpu()
        apart = (small[:, None] - self.thumbnails).square().mean(2).sqrt()
        repeats = (apart < SAME_VIEW).sum(1).tolist()
        rows = [row for row in rows if repeats[row] < MAX_REPEATS][:limit]
        self.thumbnails.copy_(torch.cat([self.thumbnails, small[rows]])[-REMEMBERED:])
        return rows
