"""Endless examples from labelled data on disk: CAMERA, REAL, BOP scenes or frame folders."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F

from ttacope_core.compute.batch import Batch
from ttacope_core.errors import InputError
from ttacope_core.frame import Frame
from ttacope_core.geometry.images import Images
from ttacope_core.geometry.symmetry import SYMMETRIES
from ttacope_core.networks.spec import Category, NetworkSpec, own_category
from ttacope_core.objects import ObjectPose
from ttacope_core.segmentation.inputs import resized, working_size
from ttacope_core.sources import IndexedSource, open_source
from ttacope_core.sources.folder import FrameFolder
from ttacope_core.synthesis.rng import Rng
from ttacope_core.training.examples import SCENE_SIZE, WRONG_HINTS, Closeups, Scenes, Truth
from ttacope_core.training.workers import endless

B = TypeVar("B", bound=Batch)
CPU = torch.device("cpu")
CLOSEUP_SIDE, COLUMNS, MIN_PIXELS = 192, 64, 40.0
MAX_EMPTY_FRAMES, SAMPLED_FRAMES = 200, 500


def open_labelled(paths: Sequence[Path]) -> list[IndexedSource]:
    sources = []
    for path in paths:
        if not isinstance(source := open_source(path, masks=True), IndexedSource):
            raise InputError(f"{path} is a bag; training needs images with masks and labels")
        sources.append(source)
    return sources


def new_categories(sources: Sequence[IndexedSource], known: Sequence[str]) -> list[Category]:
    """Those that the labels give poses for, with the symmetries and sizes that they show."""
    members: dict[str, list[ObjectPose]] = defaultdict(list)
    for source in sources:
        # A data set's labels are slow to read, and each of its objects is in many frames.
        stride = 1 if isinstance(source, FrameFolder) else len(source) // SAMPLED_FRAMES + 1
        for record in filter(None, map(source.labels_of, range(0, len(source), stride))):
            for one in record.objects:
                members[one.category].append(one)
    return [
        own_category(
            name, (x.symmetry for x in some), [float(np.linalg.norm(x.size)) for x in some]
        )
        for name, some in sorted(members.items())
        if name not in known
    ]


class Recorded:
    def __init__(
        self,
        sources: Sequence[IndexedSource],
        spec: NetworkSpec,
        device: torch.device,
        workers: int,
    ) -> None:
        self._sources, self._names = sources, spec.names
        self._device, self._workers = device, workers

    def scenes(self, batch: int, seed: str) -> Iterator[Scenes]:
        return self._batches(self._scene, batch, seed)

    def closeups(self, batch: int, seed: str) -> Iterator[Closeups]:
        return self._batches(self._closeups, batch, seed)

    def _batches(self, cut: Callable[..., list[B]], batch: int, seed: str) -> Iterator[B]:
        for made in endless(partial(self._batch, cut, batch), seed, self._workers):
            yield made.to(self._device)

    def _batch(self, cut: Callable[..., list[B]], batch: int, rng: Rng) -> B:
        examples: list[B] = []
        for _ in range(MAX_EMPTY_FRAMES * batch):
            source = rng.choice(self._sources)  # each set equally often, however small
            frame, objects = source.sample(rng.randrange(len(source)))
            examples += cut(frame, objects, rng)
            if len(examples) >= batch:
                return examples[0].concatenate(examples[:batch])
        raise InputError(f"the data has next to no labelled {', '.join(self._names)}")

    def _scene(self, frame: Frame, objects: list[ObjectPose], rng: Rng) -> list[Scenes]:
        assert frame.instances is not None
        ids, labels = np.zeros(frame.depth.shape, np.int64), torch.zeros(1, COLUMNS).long()
        for column, (key, name) in zip(
            range(1, COLUMNS), frame.instances.categories.items(), strict=False
        ):
            ids[frame.instances.ids == key] = column
            labels[0, column] = self._names.index(name) + 1 if name in self._names else 0
        size = working_size(frame)
        left, top = (rng.randint(0, max(size[i] - SCENE_SIZE[i], 0)) for i in (1, 0))
        images, layers = _window(frame, ids, size, left, top, SCENE_SIZE)
        return [Scenes(images, layers, labels, torch.full((1, COLUMNS), MIN_PIXELS))]

    def _closeups(self, frame: Frame, objects: list[ObjectPose], rng: Rng) -> list[Closeups]:
        assert frame.instances is not None
        examples = []
        for one in objects:
            mask = frame.instances.ids == one.id
            if one.category not in self._names or mask.sum() < MIN_PIXELS:
                continue
            rows, columns = np.nonzero(mask)
            shrink = min(CLOSEUP_SIDE / np.hypot(np.ptp(rows), np.ptp(columns)) / 1.2, 1)
            size = (round(mask.shape[0] * shrink), round(mask.shape[1] * shrink))
            left, top = (
                round(((x.min() + x.max()) * shrink - CLOSEUP_SIDE) / 2) for x in (columns, rows)
            )
            ids = np.where(mask, 1, 2 * (frame.instances.ids > 0))
            images, ids_cut = _window(frame, ids, size, left, top, (CLOSEUP_SIDE, CLOSEUP_SIDE))
            index = self._names.index(one.category)
            hint = rng.randrange(len(self._names)) if rng.chance(WRONG_HINTS) else index
            pose = (one.camera_from_object[:3, :3], one.position, one.size)
            rotation, position, sides = (torch.tensor(x[None], dtype=torch.float32) for x in pose)
            label, symmetry, told = torch.tensor(
                [[index + 1], [SYMMETRIES.index(one.symmetry)], [hint]]
            )
            truth = Truth(rotation, position, sides, label, symmetry, told)
            examples.append(Closeups(images, ids_cut == 1, ids_cut == 1, ids_cut == 2, truth))
        return examples


def _window(
    frame: Frame,
    ids: np.ndarray,
    size: tuple[int, int],
    left: int,
    top: int,
    window: tuple[int, int],
) -> tuple[Images, torch.Tensor]:
    """A window of the frame and its ids, resized to `size`, with zeros beyond their edges."""
    images = resized(Images.from_frame(frame, CPU), size)
    small = F.interpolate(torch.tensor(ids)[None, None].float(), size, mode="nearest-exact")
    margins = (-left, left + window[1] - size[1], -top, top + window[0] - size[0])
    color, depth, small = (F.pad(x, margins) for x in (images.color, images.depth, small))
    return Images(color, depth, images.focal, images.centre - torch.tensor([left, top])), small[
        0
    ].long()
