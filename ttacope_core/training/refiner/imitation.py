"""Teaches the action that brings the pose nearest to the true one, and what leads up to it."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ttacope_core.geometry.images import sample
from ttacope_core.refinement.actions import SHIFT, TURN, gains
from ttacope_core.refinement.observation import Observation, observe
from ttacope_core.refinement.policy import SHARPNESS, Decision, Policy
from ttacope_core.training.objective import Objective, weighted_mean
from ttacope_core.training.refiner.episode_store import EpisodeStore, ImitationBatch
from ttacope_core.training.refiner.errors import nearest_equal, spins_freely, steps_between

TRUSTED_TURN, TRUSTED_SHIFT = math.radians(12), 0.02  # metres
MIN_PIXELS = 8  # of the object in the crop, without which there is no telling where it is
SHIFT_UNIT = 0.022  # crop widths that count as much as one step of a turn


class PolicyObjective(Objective[Policy, Any]):
    def decide(self, seen: Observation, policy: Policy | None = None) -> Decision:
        with self.mixed_precision():
            return (policy or self.network)(seen)


class Imitation(PolicyObjective):
    def __init__(self, network: Policy, store: EpisodeStore) -> None:
        super().__init__(network)
        self._store = store

    def forward(self, batch: ImitationBatch) -> dict[str, Tensor]:
        cases, poses = batch.cases, batch.poses
        seen = observe(cases.images, cases.masks, cases.shapes, poses)
        decision = self.decide(seen)
        self._store.advance(batch, decision.steps.detach())

        goal = nearest_equal(cases.truth, cases.symmetry, poses)
        steps = steps_between(poses, goal)
        belongs = sample(cases.measured.float(), seen.pixels, "nearest").flatten(1)
        belongs = belongs * batch.present[:, None]
        counts = (belongs.sum(1) >= MIN_PIXELS).float()

        width = seen.width[:, None]
        units = torch.cat(
            [torch.ones_like(steps[:, :3]), (SHIFT / SHIFT_UNIT / width).expand(-1, 3)], 1
        )
        # From afar only the direction matters; near the goal, every step does.
        tolerance = 1 + 0.15 * (steps * units).norm(dim=1)
        missed = ((decision.steps - steps) * units).unflatten(1, (2, 3)).norm(dim=2)
        motion = (missed / tolerance[:, None]).log1p().sum(1)

        shift = ((poses.centre - goal.centre) / width)[..., None]
        places = goal.rotation.mT @ (poses.rotation @ seen.points + shift)
        strayed = (decision.flow - (seen.points - places)).abs().sum(1)
        flow = (strayed * belongs).sum(1) / belongs.sum(1).clamp(min=1) / SHIFT_UNIT

        action = F.cross_entropy(
            decision.logits, (gains(steps) * SHARPNESS).softmax(1), reduction="none"
        )
        is_near = (steps[:, :2].norm(dim=1) * TURN < TRUSTED_TURN) & batch.present
        is_near &= steps[:, 3:].norm(dim=1) * SHIFT < TRUSTED_SHIFT
        is_headed = (steps[:, 2].abs() * TURN < TRUSTED_TURN) & ~spins_freely(cases.symmetry)
        trust = torch.stack([is_near, is_near & is_headed], 1).float()
        return {
            "action": 0.3 * weighted_mean(action, counts),
            "motion": weighted_mean(motion, counts),
            "flow": weighted_mean((flow / tolerance).log1p(), counts),
            "belongs": 3 * F.binary_cross_entropy_with_logits(decision.belongs, belongs),
            "trust": 1.5 * F.binary_cross_entropy_with_logits(decision.trust, trust),
        }
