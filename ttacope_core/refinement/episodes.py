"""Runs the policy on several objects at once until each has stopped."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.compute.graphs import CudaGraphFunction
from ttacope_core.compute.inference_copy import InferenceCopy
from ttacope_core.geometry.images import Images, Masks
from ttacope_core.refinement.actions import ACTIONS, SHIFT, STOP, Poses, steps_of
from ttacope_core.refinement.observation import observe
from ttacope_core.refinement.policy import Policy
from ttacope_core.refinement.surfels import Shapes

MAX_ACTIONS = 160
MEMORY = 8  # actions: an episode that comes back to where it was so lately is going in circles
SEEN_THROUGH = 0.1  # crop widths
# On a GPU, groups are padded so that few graphs are recorded, and the host looks only now and then.
GROUP, ACTIONS_PER_LOOK = 8, 4


@dataclass(frozen=True, eq=False)
class Episodes(Batch):
    """The judgements are of the pose before the last action."""

    poses: Poses
    going: Tensor  # (N,) False once it has stopped
    actions: Tensor  # (N,) taken so far, the stop included
    trail: Tensor  # (N, MEMORY, 6) steps since each of the last few poses
    trust: Tensor  # (N, 2) chances that the centre and z axis are right, and that the heading is
    in_view: Tensor  # (N,) share of the crop that is taken for the object
    contradicted: Tensor  # (N,) share of the rendered pixels that the camera sees through

    @classmethod
    def start(cls, poses: Poses) -> "Episodes":
        zeros = poses.centre.new_zeros(len(poses))
        trail, trust = (zeros.new_zeros(len(poses), *shape) for shape in ((MEMORY, 6), (2,)))
        return cls(poses, zeros == 0, zeros.long(), trail, trust, zeros, zeros)


class Refiner:
    """Holds a private inference copy of the policy."""

    def __init__(self, policy: Policy, device: torch.device, precision: str = "auto") -> None:
        self.device = device
        self._policy = InferenceCopy(policy, device, precision).network
        self._act = CudaGraphFunction(self._act_on, device, True, urgent=True)

    def refine(
        self,
        images: Images,
        masks: Masks,
        shapes: Shapes,
        poses: Poses,
        limit: int = MAX_ACTIONS,
        stride: float = 0.0,
    ) -> Episodes:
        """`images` holds one image for all objects, or one for each.

        With a `stride`, in crop widths, only shifts are taken, and of that length.
        """
        episodes = Episodes.start(poses).map(torch.clone)
        inputs = (images, masks, shapes)
        at_once = ACTIONS_PER_LOOK if self._act.enabled else 1
        for taken in range(0, limit, at_once):
            if not len(rows := episodes.going.nonzero()[:, 0]):
                break
            if len(rows) < len(inputs[2]):
                inputs = (images[rows] if len(images) > 1 else images, masks[rows], shapes[rows])
            going = episodes[rows]
            for _ in range(min(at_once, limit - taken)):
                going = self.act(*inputs, going, stride)
            episodes.combine(lambda old, new: old.index_copy_(0, rows, new), episodes, going)
        return episodes

    @torch.no_grad()
    def act(
        self, images: Images, masks: Masks, shapes: Shapes, episodes: Episodes, stride: float = 0.0
    ) -> Episodes:
        """One action each."""
        if not self._act.enabled:
            return self._act_on(images, masks, shapes, episodes, stride)
        count = len(episodes)
        size = -(-count // GROUP) * GROUP
        images = images.cycled(size) if len(images) > 1 else images
        padded = (part.cycled(size) for part in (masks, shapes, episodes))
        return self._act(images, *padded, stride)[:count].map(torch.clone)

    def _act_on(
        self, images: Images, masks: Masks, shapes: Shapes, episodes: Episodes, stride: float
    ) -> Episodes:
        seen = observe(images, masks, shapes, episodes.poses)
        decision = self._policy(seen)
        is_turn = steps_of(torch.arange(ACTIONS, device=self.device))[:, :3].any(1)
        action = decision.logits.masked_fill(is_turn & (stride > 0), -torch.inf).argmax(1)
        steps = steps_of(action)
        length = shapes.width[:, None] * (stride / SHIFT) if stride else 1.0
        trail = (
            torch.cat([torch.zeros_like(steps)[:, None], episodes.trail[:, :-1]], 1)
            + steps[:, None]
        )
        going = (action != STOP) & (trail != 0).any(2).all(1)
        drawn = seen.rendered_mask.sum(1).clamp(min=1)
        after = Episodes(
            episodes.poses.moved(steps * going[:, None] * length),
            going,
            episodes.actions + 1,
            trail,
            decision.trust.sigmoid(),
            decision.belongs.sigmoid().mean(1),
            (seen.behind > SEEN_THROUGH).sum(1) / drawn,
        )
        return after.where(episodes.going, episodes)
