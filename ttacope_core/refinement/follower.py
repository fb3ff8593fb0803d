"""Keeps tracks on objects that the segmenter missed, for as long as their shapes fit the image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import cv2
import numpy as np
import torch

from ttacope_core.config import Config, RefinementConfig
from ttacope_core.frame import Frame
from ttacope_core.geometry.images import Images, Masks
from ttacope_core.networks.spec import NetworkSpec
from ttacope_core.refinement.actions import Poses
from ttacope_core.refinement.appearance import Appearance, pixels_of
from ttacope_core.refinement.boxes import box_at, poses_of
from ttacope_core.refinement.episodes import Episodes, Refiner
from ttacope_core.refinement.meshes import read_models
from ttacope_core.refinement.observation import no_masks
from ttacope_core.refinement.policy import Policy
from ttacope_core.refinement.surfels import Shapes
from ttacope_core.refinement.voting import vote
from ttacope_core.tracking.box import CENTRE, SIZE, length
from ttacope_core.tracking.track import Track

MAX_FOLLOWED, MAX_ACTIONS = 8, 80  # which bound a frame's time
# One doubtful detection must not be kept alive.
SURE_SCORE, SURE_SIGHTINGS = 0.7, 3
MIN_TRUST, MIN_IN_VIEW, MAX_CONTRADICTED = 0.7, 0.015, 0.5
SAME_PLACE = 0.3  # of the smaller diagonal
MAX_COAST = 0.2  # seconds for which a missed object is expected to keep its velocity
PATIENCE = 0.5  # of the time for which an object has been lost, before it is looked for again
MASK_SIDE = 20


@dataclass
class _Memory:
    appearance: Appearance = field(default_factory=Appearance)
    detected_at: float = 0.0
    retry_at: float = 0.0


class Follower:
    def __init__(self, config: Config, spec: NetworkSpec, device: torch.device) -> None:
        self._refiner = Refiner(Policy.load(config.weights.refiner), device, config.precision)
        self._models = read_models(config.refinement.meshes, spec)
        self._memories: WeakKeyDictionary[Track, _Memory] = WeakKeyDictionary()

    def update(
        self,
        config: RefinementConfig,
        frame: Frame,
        seen: Sequence[Track],
        missed: Sequence[Track],
        time: float,
    ) -> list[Track]:
        """Learns the shapes of those `seen`. Moves and returns those `missed` that it finds."""
        if config.sightings:
            self._refine(frame, [t for t in seen if t in self._memories and not t.fused], time)
        for track in seen:
            if track.sighting is track.found and len(track.found.points):
                memory = self._memories.setdefault(track, _Memory())
                found = replace(track.found, symmetry=track.symmetry)
                memory.appearance.add(frame, found, track.box, time)
                memory.detected_at = memory.retry_at = time
        sought = [
            track for track in missed if self._is_sought(track, frame, time, config.max_unseen)
        ]
        return self._find(frame, sought[:MAX_FOLLOWED], list(seen), time) if sought else []

    def _is_sought(self, track: Track, frame: Frame, time: float, max_unseen: float) -> bool:
        memory = self._memories.get(track)
        return (
            memory is not None
            and memory.retry_at <= time <= memory.detected_at + max_unseen
            and (track.score >= SURE_SCORE or track.sightings >= SURE_SIGHTINGS)
            and track.pixel(frame) is not None
        )

    def _find(
        self, frame: Frame, tracks: list[Track], taken: list[Track], time: float
    ) -> list[Track]:
        device = self._refiner.device
        images, shapes = Images.from_frame(frame, device), self._shapes(tracks)
        starts = expected(tracks, time).to(device)
        ended = self._refiner.refine(
            images, no_masks(len(tracks), device), shapes, starts, MAX_ACTIONS
        )
        ended, found = ended.to(torch.device("cpu")), list[Track]()
        may_vote = True  # once a frame, which bounds the frame's time
        for row, track in enumerate(tracks):
            if not (is_found := _settle(track, ended[[row]], taken + found, time)) and may_vote:
                may_vote, shape = False, shapes[[row]]
                start = vote(self._refiner, images, shape, starts[[row]])
                again = self._refiner.refine(images, no_masks(1, device), shape, start, MAX_ACTIONS)
                is_found = _settle(track, again.to(torch.device("cpu")), taken + found, time)
            if is_found:
                found.append(track)
            self._memories[track].retry_at = time + PATIENCE * (time - track.seen_at)
        return found

    def _refine(self, frame: Frame, tracks: list[Track], time: float) -> None:
        if tracks:
            device = self._refiner.device
            masks = Masks.concatenate([_outline(frame, t.sighting.points) for t in tracks])
            starts = poses_of([track.box for track in tracks])
            ended = self._refiner.refine(
                Images.from_frame(frame, device),
                masks.to(device),
                self._shapes(tracks),
                starts.to(device),
                MAX_ACTIONS,
            ).to(torch.device("cpu"))
            for row, track in enumerate(tracks):
                if is_trusted(ended[[row]]):
                    track.correct(box_at(ended.poses[[row]], track.box[SIZE]))

    def _shapes(self, tracks: Sequence[Track]) -> Shapes:
        shapes = [self._memories[track].appearance.shape(self._models) for track in tracks]
        return Shapes.concatenate(shapes).to(self._refiner.device)


def expected(tracks: Sequence[Track], time: float) -> Poses:
    last = poses_of([track.box for track in tracks])
    travel = [track.velocity * min(time - track.seen_at, MAX_COAST) for track in tracks]
    return Poses(last.rotation, last.centre + torch.tensor(np.array(travel)).float())


def is_trusted(ended: Episodes) -> torch.Tensor:
    """(N,): the policy is sure, sees some of the object, and the camera does not see through it."""
    fits = (ended.in_view >= MIN_IN_VIEW) & (ended.contradicted <= MAX_CONTRADICTED)
    return fits & (ended.trust[:, 0] >= MIN_TRUST)


def _settle(track: Track, ended: Episodes, others: Sequence[Track], time: float) -> bool:
    """Moves the track to where its episode ended, unless that is doubtful or another's place."""
    box = box_at(ended.poses, track.box[SIZE])
    if not is_trusted(ended) or any(
        length(box[CENTRE] - other.box[CENTRE])
        < SAME_PLACE * min(length(box[SIZE]), length(other.box[SIZE]))
        for other in others
    ):
        return False
    track.follow(box, time, has_heading=bool(ended.trust[0, 1] >= 0.5))
    return True


def _outline(frame: Frame, points: np.ndarray) -> Masks:
    """The mask that a sighting's points fill."""
    rows, columns = pixels_of(frame, points)
    box = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    counts = np.histogram2d(rows, columns, MASK_SIDE, (box[1::2], box[::2]))[0]
    filled = cv2.morphologyEx((counts > 0).astype(np.float32), cv2.MORPH_CLOSE, np.ones((3, 3)))
    return Masks(torch.tensor([box]).float(), torch.tensor(filled)[None])
