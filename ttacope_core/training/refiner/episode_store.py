"""A slowly renewed store of synthetic cases, each with an episode under way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.geometry.images import Masks
from ttacope_core.refinement.actions import Poses
from ttacope_core.refinement.surfels import COLOR
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.training.refiner.cases import Cases, draw_cases
from ttacope_core.training.refiner.errors import displaced

CAPACITY, FIRST_BATCHES = 3000, 4
USES = 72  # of a case, on average: rendering one costs as much as ten steps on it
MASKED, IMPOSTOR, GONE, FAR = 0.3, 0.04, 0.2, 0.1  # shares; GONE is of scenes
RESTART, RESTART_IN_VAIN = 0.35, 0.2  # the chance after a step; a search takes longer to go astray
MAX_DEGREES, MAX_METRES = 50.0, 0.075


@dataclass(frozen=True, eq=False)
class Episodes(Batch):
    poses: Poses
    present: Tensor  # (B,) whether the object is in the image at all
    masked: Tensor  # (B,) whether the segmenter's mask is given
    shape: Tensor  # (B,) the row whose shape is looked for, not always its own


@dataclass(frozen=True, eq=False)
class ImitationBatch(Batch):
    cases: Cases
    poses: Poses
    present: Tensor  # (B,)
    rows: Tensor  # (B,) in the store


class EpisodeStore:
    def __init__(self, library: ShapeLibrary, renderer: Renderer, seed: str, batch: int) -> None:
        self._library, self._renderer, self._rng, self._batch = library, renderer, Rng(seed), batch
        self._drawn = 0
        first = draw_cases(library, renderer, self._rng)
        self._cases = first.map(self._storage)
        self._episodes = self._begun(first, torch.arange(len(first)), 1).map(self._storage)
        self._add(first)

    def batches(self) -> Iterator[ImitationBatch]:
        wanted = float(min(FIRST_BATCHES * self._batch, CAPACITY))
        while True:
            while self._drawn < wanted:
                gone = self._rng.chance(GONE)
                self._add(draw_cases(self._library, self._renderer, self._rng, gone=gone))
            wanted += self._batch / USES
            rows = torch.randperm(min(self._drawn, CAPACITY), device=self._renderer.device)
            rows = rows[: self._batch]
            cases, episodes = self._cases.select(rows), self._episodes[rows]
            masks = Masks(cases.masks.boxes * episodes.masked[:, None], cases.masks.maps)
            cases = replace(cases, masks=masks, shapes=self._cases.shapes.select(episodes.shape))
            yield ImitationBatch(_recolored(cases), episodes.poses, episodes.present, rows)

    def advance(self, done: ImitationBatch, steps: Tensor) -> None:
        """Goes many actions' worth of the policy's own way, so that it meets its own mistakes."""
        share = torch.rand_like(steps[:, :1]) * 0.8 + 0.4
        poses = done.poses.moved((steps.nan_to_num() * share.clamp(max=1)).clamp(-12, 12).round())
        fresh = self._begun(done.cases, done.rows, min(self._drawn, CAPACITY))
        going = replace(self._episodes[done.rows], poses=poses)
        over = torch.rand_like(share[:, 0]) < torch.where(done.present, RESTART, RESTART_IN_VAIN)
        _put(self._episodes, done.rows, fresh.where(over, going))

    def _storage(self, like: Tensor) -> Tensor:
        return like.new_empty((CAPACITY, *like.shape[1:]), device=self._renderer.device)

    def _add(self, cases: Cases) -> None:
        cases = cases.to(self._renderer.device)
        rows = (self._drawn + torch.arange(len(cases), device=self._renderer.device)) % CAPACITY
        self._drawn += len(cases)
        _put(self._cases, rows, cases)
        _put(self._episodes, rows, self._begun(cases, rows, min(self._drawn, CAPACITY)))

    def _begun(self, cases: Cases, rows: Tensor, stored: int) -> Episodes:
        width = cases.shapes.width
        turn, shift, near, far, masked, impostor = torch.rand(6, len(rows), device=width.device)
        scale = torch.where(near < 0.25, 0.3, 1.0)
        metres = shift * torch.where(far < FAR, width, MAX_METRES * scale)
        poses = displaced(cases.truth, turn * MAX_DEGREES * scale, metres, cases.shapes.spins)
        shape = torch.where(impostor < IMPOSTOR, torch.randint_like(rows, stored), rows)
        present = (shape == rows) & cases.measured.flatten(1).any(1)
        return Episodes(poses, present, (masked < MASKED) & present, shape)


def _put(store: Batch, rows: Tensor, values: Batch) -> None:
    store.combine(lambda old, new: old.index_copy_(0, rows, new), store, values)


def _recolored(cases: Cases) -> Cases:
    """The same new palette for image and shape, so that a case cannot be known by its colours."""
    color, surfels = cases.images.color, cases.shapes.surfels
    order = torch.rand(len(color), 3, device=color.device).argsort(1)
    mixing = torch.eye(3, device=color.device)[order] * (
        0.7 + 0.5 * torch.rand_like(color[..., 0, :1])
    )
    surfels[:, COLOR] = (
        mixing @ surfels[:, COLOR] * (0.85 + 0.3 * torch.rand_like(mixing[:, :1, :1]))
    )
    images = replace(cases.images, color=(mixing @ color.flatten(2)).view_as(color))
    return replace(cases, images=images)
