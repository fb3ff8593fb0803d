"""Finds lost tracks again by the refiner, for as long as their shapes fit the image."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import torch

from ttacope_core.config import Config, RefinementConfig
from ttacope_core.estimation.sightings import objects_of
from ttacope_core.frame import Frame
from ttacope_core.geometry.images import Images, Masks
from ttacope_core.geometry.oriented_boxes import CENTRE, SIZE, lengths
from ttacope_core.geometry.pinhole import in_image, project
from ttacope_core.networks.spec import NetworkSpec
from ttacope_core.refinement.appearance import Appearance, pixels_of
from ttacope_core.refinement.boxes import box_at, poses_of
from ttacope_core.refinement.episodes import Episodes, Refiner
from ttacope_core.refinement.meshes import read_models
from ttacope_core.refinement.observation import no_masks
from ttacope_core.refinement.policy import Policy
from ttacope_core.refinement.surfels import Shapes
from ttacope_core.refinement.voting import vote
from ttacope_core.tracking.steps import Located

MAX_FOLLOWED, MAX_ACTIONS = 8, 80  # which bound a frame's time
# One doubtful detection must not be kept alive.
SURE_SCORE, SURE_SIGHTINGS = 0.7, 3
MIN_TRUST, MIN_IN_VIEW, MAX_CONTRADICTED = 0.7, 0.015, 0.5
SAME_PLACE = 0.3  # of the smaller diagonal
PATIENCE = 0.5  # of the time for which an object has been lost, before it is looked for again
MASK_SIDE = 20
CPU = torch.device("cpu")


@dataclass
class _Known:
    appearance: Appearance = field(default_factory=Appearance)
    detected_at: float = 0.0
    retry_at: float = 0.0


class Recovery:
    """Learns each track's shape while it is seen, and looks for that shape when it is lost."""

    def __init__(self, config: Config, spec: NetworkSpec, device: torch.device) -> None:
        self._refiner = Refiner(Policy.load(config.weights.refiner), device, config.precision)
        self._models = read_models(config.refinement.meshes, spec)
        self.reset()

    def reset(self) -> None:
        self._known: dict[int, _Known] = {}

    def locate(
        self, config: RefinementConfig, frame: Frame, tracks: Located, time: float
    ) -> Located:
        """The tracks for which it has a better box than they came with, at that box."""
        self._known = {key: self._known[key] for key in tracks.ids.tolist() if key in self._known}
        tracks = replace(tracks, sightings=tracks.sightings.copy())
        is_known = np.isin(tracks.ids, list(self._known))
        is_measured = tracks.detected & (tracks.sightings["coverage"] > 0)
        polished = np.flatnonzero(is_known & is_measured & ~tracks.is_fused & config.sightings)
        moved = self._polish(frame, tracks, polished) if len(polished) else []
        detected = tracks[is_measured]
        for key, one, found in zip(
            detected.ids.tolist(), detected.sightings, objects_of(detected.sightings), strict=True
        ):
            known = self._known.setdefault(key, _Known())
            known.appearance.add(frame, found, one["box"].copy(), time)
            known.detected_at = known.retry_at = time
        for key in tracks.ids[tracks.seen & is_known].tolist():
            self._known[key].detected_at = self._known[key].retry_at = time

        is_sure = (tracks.sightings["score"] >= SURE_SCORE) | (tracks.count >= SURE_SIGHTINGS)
        in_view = in_image(frame, project(frame, tracks.sightings["box"][:, CENTRE]))
        lost = [
            row
            for row in np.flatnonzero(is_known & ~tracks.seen & is_sure & in_view).tolist()
            if (known := self._known[tracks.ids[row]]).retry_at
            <= time
            <= known.detected_at + config.max_unseen
        ]
        moved += self._find(frame, tracks, lost[:MAX_FOLLOWED], time) if lost else []
        return tracks[np.array(moved, int)]

    def _find(self, frame: Frame, tracks: Located, rows: list[int], time: float) -> list[int]:
        device, taken = self._refiner.device, tracks.seen.copy()
        images, shapes = Images.from_frame(frame, device), self._shapes(tracks.ids[rows])
        starts = poses_of(tracks.sightings["box"][rows]).to(device)
        ended = self._refiner.refine(
            images, no_masks(len(rows), device), shapes, starts, MAX_ACTIONS
        ).to(CPU)
        may_vote = True  # once a frame, which bounds the frame's time
        for place, row in enumerate(rows):
            taken[row] = _settle(tracks.sightings, row, ended[[place]], taken)
            if not taken[row] and may_vote:
                may_vote, shape = False, shapes[[place]]
                start = vote(self._refiner, images, shape, starts[[place]])
                again = self._refiner.refine(images, no_masks(1, device), shape, start, MAX_ACTIONS)
                taken[row] = _settle(tracks.sightings, row, again.to(CPU), taken)
            self._known[tracks.ids[row]].retry_at = (
                time + PATIENCE * tracks.unseen[row] * ~taken[row]
            )
        return [row for row in rows if taken[row]]

    def _polish(self, frame: Frame, tracks: Located, rows: np.ndarray) -> list[int]:
        device, boxes = self._refiner.device, tracks.sightings["box"]
        masks = Masks.concatenate([_mask_of(frame, x) for x in tracks.sightings["points"][rows]])
        ended = self._refiner.refine(
            Images.from_frame(frame, device),
            masks.to(device),
            self._shapes(tracks.ids[rows]),
            poses_of(boxes[rows]).to(device),
            MAX_ACTIONS,
        ).to(CPU)
        trusted = is_trusted(ended).nonzero()[:, 0].tolist()
        for place in trusted:
            boxes[rows[place]] = box_at(ended.poses[[place]], boxes[rows[place], SIZE])
        return rows[trusted].tolist()

    def _shapes(self, ids: np.ndarray) -> Shapes:
        shapes = [self._known[key].appearance.shape(self._models) for key in ids]
        return Shapes.concatenate(shapes).to(self._refiner.device)


def is_trusted(ended: Episodes) -> torch.Tensor:
    """(N,): the policy is sure, sees some of the object, and the camera does not see through it."""
    fits = (ended.in_view >= MIN_IN_VIEW) & (ended.contradicted <= MAX_CONTRADICTED)
    return fits & (ended.trust[:, 0] >= MIN_TRUST)


def _settle(sightings: np.ndarray, row: int, ended: Episodes, taken: np.ndarray) -> bool:
    """Moves the row to where its episode ended, unless that is doubtful or another's place."""
    box, others = box_at(ended.poses, sightings["box"][row, SIZE]), sightings["box"][taken]
    reach = SAME_PLACE * np.minimum(lengths(box[SIZE]), lengths(others[:, SIZE]))
    if not is_trusted(ended) or (lengths(box[CENTRE] - others[:, CENTRE]) < reach).any():
        return False
    sightings["box"][row] = box
    if sightings["has_handle"][row] and (ended.trust[0, 1] < 0.5):
        sightings["symmetry"][row] = "unknown_yaw"
    return True


def _mask_of(frame: Frame, points: np.ndarray) -> Masks:
    """The mask that a sighting's points fill."""
    rows, columns = pixels_of(frame, points)
    box = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    counts = np.histogram2d(rows, columns, MASK_SIDE, (box[1::2], box[::2]))[0]
    filled = cv2.morphologyEx((counts > 0).astype(np.float32), cv2.MORPH_CLOSE, np.ones((3, 3)))
    return Masks(torch.tensor([box]).float(), torch.tensor(filled)[None])
