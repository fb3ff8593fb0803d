"""Lets the policy act on a recording's objects, and keeps what happened for replay."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torchrl.data import ListStorage, ReplayBuffer
from torchrl.objectives.value.functional import generalized_advantage_estimate

from ttacope_core.compute.batch import Batch
from ttacope_core.geometry.images import Masks
from ttacope_core.refinement.actions import STOP, Poses, steps_of
from ttacope_core.refinement.observation import Observation, observe
from ttacope_core.refinement.policy import Decision
from ttacope_core.training.refiner.errors import displaced
from ttacope_core.training.refiner.footage import Cutouts
from ttacope_core.training.refiner.rewards import overlap, reward

LENGTH = 8  # actions in a stretch of an episode
DISCOUNT, LAMBDA = 0.5, 0.5
MINIBATCHES, REPLAY_CAPACITY = 4, 2000  # for each round of stretches; stretches
RESTART, MASKED = 0.4, 0.5  # shares
MAX_DEGREES, MAX_METRES = 30.0, 0.05


@dataclass(frozen=True, eq=False)
class States(Batch):
    rows: Tensor  # (...,) of the cutouts
    masked: Tensor  # (...,) whether the policy is shown the mask that it is scored by
    poses: Poses


@dataclass(frozen=True, eq=False)
class Trajectories(Batch):
    states: States  # (B, LENGTH + 1)
    actions: Tensor  # (B, LENGTH)
    log_probs: Tensor  # (B, LENGTH) of those actions when they were taken
    rewards: Tensor  # (B, LENGTH)
    advantages: Tensor  # (B, LENGTH)
    returns: Tensor  # (B, LENGTH)


@dataclass(frozen=True, eq=False)
class Experience(Batch):
    fresh: Trajectories
    replayed: Trajectories

    def __len__(self) -> int:
        return self.fresh.actions.numel()


def look(cutouts: Cutouts, states: States) -> Observation:
    """`cutouts` has a row for each state."""
    masks = Masks(cutouts.masks.boxes * states.masked[:, None], cutouts.masks.maps)
    return observe(cutouts.images, masks, cutouts.shapes, states.poses)


def experience(
    decide: Callable[[Observation], Decision], cutouts: Cutouts, batch: int
) -> Iterator[Experience]:
    """Each holds about `batch` new actions, and half as many from the replay buffer."""
    count = max(batch // LENGTH, 1)
    buffer = ReplayBuffer(storage=ListStorage(REPLAY_CAPACITY), collate_fn=Trajectories.concatenate)
    states = _starts(cutouts, count * MINIBATCHES)
    while True:
        stretches = _play(decide, cutouts.select(states.rows), states)
        for row in range(len(stretches)):
            buffer.add(stretches[[row]])
        for first in range(0, len(stretches), count):
            yield Experience(stretches[first : first + count], buffer.sample(max(count // 2, 1)))
        restarts = torch.rand(len(states), device=states.rows.device) < RESTART
        states = _starts(cutouts, len(states)).where(
            restarts, stretches.states.map(lambda x: x[:, -1])
        )


def _starts(cutouts: Cutouts, count: int) -> States:
    rows = torch.randint(len(cutouts), (count,), device=cutouts.area.device)
    turn, shift, masked = torch.rand(3, count, device=rows.device)
    estimates, spins = cutouts.estimates[rows], cutouts.shapes.spins[rows]
    return States(
        rows, masked < MASKED, displaced(estimates, turn * MAX_DEGREES, shift * MAX_METRES, spins)
    )


@torch.no_grad()
def _play(
    decide: Callable[[Observation], Decision], cutouts: Cutouts, start: States
) -> Trajectories:
    """Stopping is not offered: while its moves are poor, a policy would learn nothing else."""
    states, overlaps, values, actions, log_probs = [start], [], [], [], []
    for _ in range(LENGTH + 1):
        seen = look(cutouts, states[-1])
        decision = decide(seen)
        choice = torch.distributions.Categorical(logits=decision.logits[:, :STOP].nan_to_num())
        overlaps.append(overlap(seen, cutouts))
        values.append(decision.value)
        actions.append(choice.sample())
        log_probs.append(choice.log_prob(actions[-1]))
        states.append(replace(start, poses=states[-1].poses.moved(steps_of(actions[-1]))))
    rewards = torch.stack(list(map(reward, overlaps, overlaps[1:])), 1)
    value = torch.stack(values, 1)[..., None]
    never = torch.zeros_like(value[:, 1:], dtype=torch.bool)
    advantages, returns = generalized_advantage_estimate(
        DISCOUNT, LAMBDA, value[:, :-1], value[:, 1:], rewards[..., None], never
    )
    return Trajectories(
        States.combine(lambda *each: torch.stack(each, 1), *states[:-1]),
        torch.stack(actions[:-1], 1),
        torch.stack(log_probs[:-1], 1),
        rewards,
        advantages[..., 0],
        returns[..., 0],
    )
