"""PFRL's composite optimisation: PPO on new experience, and V-trace on replayed experience."""

import torch
import torch.nn.functional as F
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import Tensor, nn
from torch.distributions import Categorical
from torchrl.modules import ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value.functional import vtrace_advantage_estimate

from ttacope_core.refinement.actions import STOP
from ttacope_core.refinement.observation import mask_at
from ttacope_core.refinement.policy import Decision, Policy
from ttacope_core.training.refiner.footage import Cutouts
from ttacope_core.training.refiner.imitation import PolicyObjective
from ttacope_core.training.refiner.rollouts import DISCOUNT, Experience, Trajectories, look

ENTROPY_WEIGHT, VALUE_WEIGHT, REPLAY_WEIGHT = 0.03, 0.5, 0.5
ANCHOR_WEIGHT = 10.0
REWARD_WEIGHT = 0.5  # of all these, against learning from the mask which pixels are the object's


class PoseFree(PolicyObjective):
    def __init__(self, network: Policy, cutouts: Cutouts, anchor: Policy | None = None) -> None:
        """A trained `anchor` is stayed close to, since masks say less than its poses did."""
        super().__init__(network)
        self._anchor = anchor.requires_grad_(False) if anchor else None
        self._cutouts = cutouts
        # One pass of the network serves both losses, so TorchRL is handed its logits.
        given = TensorDictModule(nn.Identity(), ["given"], ["logits"])
        actor = ProbabilisticActor(
            given, ["logits"], distribution_class=Categorical, return_log_prob=True
        )
        self._ppo = ClipPPOLoss(actor, None, entropy_coeff=ENTROPY_WEIGHT, functional=False)
        self._ppo.set_keys(sample_log_prob="before")

    def forward(self, batch: Experience) -> dict[str, Tensor]:
        both = Trajectories.concatenate([batch.fresh, batch.replayed])
        states = both.states.map(lambda x: x.flatten(0, 1))
        cutouts = self._cutouts.select(states.rows)
        seen = look(cutouts, states)
        decision = self.decide(seen)
        observed = mask_at(cutouts.masks, seen.pixels)[:, 0] * seen.normals.any(1)
        belongs = F.binary_cross_entropy_with_logits(decision.belongs, observed)
        held = (
            {"anchor": _strayed(decision, self.decide(seen, self._anchor))} if self._anchor else {}
        )
        decision = decision.map(lambda x: x.unflatten(0, (len(both), -1)))
        count = len(batch.fresh)
        losses = self._on_policy(decision[:count], batch.fresh)
        losses |= _off_policy(decision[count:], batch.replayed)
        rewarded = {name: loss * REWARD_WEIGHT for name, loss in losses.items()}
        return {**rewarded, **held, "belongs": belongs}

    def _on_policy(self, decision: Decision, fresh: Trajectories) -> dict[str, Tensor]:
        columns = {
            "given": decision.logits[:, :-1, :STOP],
            "action": fresh.actions,
            "before": fresh.log_probs,
            "advantage": _standardized(fresh.advantages)[..., None],
        }
        losses = self._ppo(TensorDict(columns, fresh.actions.shape).reshape(-1))
        return {
            "ppo": losses["loss_objective"] + losses["loss_entropy"],
            "value": VALUE_WEIGHT * F.smooth_l1_loss(decision.value[:, :-1], fresh.returns),
        }


def _off_policy(decision: Decision, replayed: Trajectories) -> dict[str, Tensor]:
    log_probs = Categorical(logits=decision.logits[:, :-1, :STOP], validate_args=False).log_prob(
        replayed.actions
    )
    now, then = decision.value[:, :-1], decision.value[:, 1:]
    columns = (log_probs, replayed.log_probs, now, then, replayed.rewards)
    never = torch.zeros_like(now, dtype=torch.bool)[..., None]
    advantages, returns = vtrace_advantage_estimate(
        DISCOUNT, *(column.detach()[..., None] for column in columns), never
    )
    policy = -(log_probs * _standardized(advantages[..., 0])).mean()
    return {
        "replay": REPLAY_WEIGHT * (policy + VALUE_WEIGHT * F.smooth_l1_loss(now, returns[..., 0]))
    }


def _strayed(decision: Decision, anchor: Decision) -> Tensor:
    steps = F.smooth_l1_loss(decision.steps.asinh(), anchor.steps.asinh(), beta=0.1)
    return ANCHOR_WEIGHT * (steps + F.mse_loss(decision.trust.sigmoid(), anchor.trust.sigmoid()))


def _standardized(advantages: Tensor) -> Tensor:
    """Not centred: V-trace gives 0 to an action since given up, which must stay 0."""
    return advantages / (advantages.square().mean().sqrt() + 1e-3)
