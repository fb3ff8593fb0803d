"""The network that picks an action.

A small U-Net says which pixels are the object's and where each belongs on the shape. These are
pooled into a motion, and each action's logit is how far it goes that way. No head adds to the
logits, as fewer episodes then converge.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ttacope_core.compute.batch import Batch
from ttacope_core.networks.spec import NetworkSpec
from ttacope_core.networks.weights import Network
from ttacope_core.refinement.actions import SHIFT, TURN, gains
from ttacope_core.refinement.observation import CHANNELS, FACTS, Observation
from ttacope_core.refinement.pooling import rigid_motion

FINE, MIDDLE, COARSE, SUMMARY = 32, 48, 96, 128
FLOW_UNIT = 0.1  # crop widths
SHARPNESS = 8.0  # logits per unit of gain


@dataclass(frozen=True, eq=False)
class Decision(Batch):
    logits: Tensor  # (N, 13)
    value: Tensor  # (N,) the mask reward still to come
    trust: Tensor  # (N, 2) logits: that the centre and z axis are right, and that the heading is
    steps: Tensor  # (N, 6) to the object, as far as can be told from here
    belongs: Tensor  # (N, P) logits that a pixel's depth is on the object
    flow: Tensor  # (N, 3, P) from each point's place on the shape to the point, crop widths


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x + self.second(F.relu(self.first(x))))


class Policy(Network):
    """It is not told the category, so the same weights serve one of the user's own."""

    KIND = "refiner"

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        self.stem = nn.Conv2d(CHANNELS, FINE, 1)
        self.facts = nn.Sequential(nn.Linear(FACTS, 64), nn.ReLU(), nn.Linear(64, MIDDLE))
        self.to_middle = nn.Conv2d(FINE, MIDDLE, 3, 2, 1)
        self.middle = nn.Conv2d(MIDDLE, MIDDLE, 3, padding=1)
        self.to_coarse = nn.Conv2d(MIDDLE, COARSE, 3, 2, 1)
        self.before, self.after = _Residual(COARSE), _Residual(COARSE)
        self.whole = nn.Sequential(
            nn.Conv2d(COARSE, 48, 2, 2), nn.ReLU(), nn.Flatten(), nn.Linear(48 * 16, SUMMARY)
        )
        self.spread = nn.Linear(SUMMARY, 2 * COARSE)
        self.from_coarse = nn.Conv2d(COARSE, MIDDLE, 1)
        self.from_middle = nn.Conv2d(MIDDLE, FINE, 3, padding=1)
        self.fine = nn.Conv2d(FINE, FINE, 1)
        self.pixels = nn.Conv2d(FINE, 12, 1)
        self.head = nn.Sequential(nn.Linear(SUMMARY + COARSE + 12, SUMMARY), nn.ReLU())
        self.verdicts = nn.Linear(SUMMARY, 4)
        for last in (self.pixels, self.verdicts):
            last.weight.data *= 0.1
            nn.init.zeros_(last.get_parameter("bias"))

    def forward(self, seen: Observation) -> Decision:
        pixels, summary = self._features(seen)
        with torch.autocast("cuda" if pixels.is_cuda else "cpu", enabled=False):
            pixels = pixels.to(torch.float32, memory_format=torch.contiguous_format).flatten(2)
            belongs, weights, own, across, share = pixels.split([1, 4, 3, 3, 1], 1)
            # Outlines tell of motion along the crop's axes, and parts of motion along the object's.
            flow = (own + seen.crop_from_object.mT @ across) * FLOW_UNIT + share * seen.offsets
            motion = rigid_motion(seen, flow, belongs.sigmoid() * weights.clamp(-12, 5).exp())
            shift = (seen.crop_from_object @ motion[:, 3:, None])[..., 0] * seen.width[:, None]
            steps = torch.cat([motion[:, :3] / TURN, shift / SHIFT], 1)
            far = steps.detach().asinh()
        verdicts = self.verdicts(
            self.head(torch.cat([summary, far, far.abs()], 1).type_as(summary))
        )
        sharper, value, trust = verdicts.float().split([1, 1, 2], 1)
        logits = gains(steps) * SHARPNESS * sharper.clamp(-3, 3).exp()
        return Decision(logits, value[:, 0], trust, steps, belongs[:, 0], flow)

    def _features(self, seen: Observation) -> tuple[Tensor, Tensor]:
        dtype = self.stem.weight.dtype
        fine = F.relu(self.stem(seen.image.to(dtype, memory_format=torch.channels_last)))
        middle = F.relu(self.to_middle(fine) + self.facts(seen.facts.to(dtype))[..., None, None])
        middle = F.relu(middle + self.middle(middle))
        coarse = self.before(F.relu(self.to_coarse(middle)))
        whole = F.relu(self.whole(coarse))
        gain, bias = self.spread(whole)[..., None, None].chunk(2, 1)
        coarse = self.after(coarse * (1 + gain.tanh()) + bias)
        middle = F.relu(middle + _doubled(self.from_coarse(coarse)))
        fine = F.relu(fine + _doubled(self.from_middle(middle)))
        return self.pixels(F.relu(self.fine(fine))), torch.cat([whole, coarse.mean((2, 3))], 1)


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)
