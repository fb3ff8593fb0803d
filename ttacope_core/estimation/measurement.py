"""What the networks and the solver make of each mask, still on the device."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.estimation.ensemble import EnsembleResult
from ttacope_core.estimation.score import SURE
from ttacope_core.geometry.crops import Crops
from ttacope_core.geometry.images import Images, Masks
from ttacope_core.segmentation.segmenter import Candidates

EDGE = 0.008  # of the image's side: a mask that comes this near to the edge touches it
SHARPNESS_POINTS = 128
# The network leans toward the category that it is told, so a rival needs only modest odds.
RIVAL_ODDS, RIVAL_PRIOR = 0.03, 0.1


@dataclass(frozen=True, eq=False)
class PoseBatch(Batch):
    """All that leaves the device. Lengths are metres, in the camera's frame."""

    position: Tensor  # (N, 3)
    axis: Tensor  # (N, 3) the object's z
    heading: Tensor  # (N, 3) its x
    long_side: Tensor  # (N, 3) its x if it is oval or a box
    size: Tensor  # (N, 3)
    category: Tensor  # (N,)
    rival: Tensor  # (N,) another category that it may well be, or -1
    coverage: Tensor  # (N,) share of the mask that has depth
    symmetry: Tensor  # (N, 4) logits
    detection: Tensor  # (N,) the segmenter's score, or the caller's
    given: Tensor  # (N,)
    cues: Tensor  # (N, len(CUES))
    truncation: Tensor  # (N,)
    cloud: Tensor  # (N, P, 3)
    belongs: Tensor  # (N, P)
    inliers: Tensor  # (N, P)
    depth_samples: Tensor  # (N,) distinct depth pixels that fit the pose
    student_won: Tensor  # (N,)


def measure(images: Images, found: Candidates, crops: Crops, ensemble: EnsembleResult) -> PoseBatch:
    prediction, fit, camera_from_crop = ensemble.prediction, ensemble.fit, crops.camera_from_crop
    named, category = prediction.category[:, 1:].softmax(1), found.hint
    agreement, prior = (x.gather(1, category[:, None])[:, 0] for x in (named, found.probabilities))
    odds = named * (found.probabilities + RIVAL_PRIOR * (found.probabilities > 0))
    rival_odds, rival = odds.scatter(1, category[:, None], 0).max(1)
    has_rival = rival_odds > RIVAL_ODDS * agreement * prior
    objectness = 1 - prediction.category.softmax(1)[:, 0]
    share = fit.inliers.float().mean(1)
    depth_samples = crops.depth_samples * share
    cues = [
        *(torch.where(found.given, SURE, x).logit(1 - SURE) for x in (objectness, agreement)),
        prior.logit(0.01),
        share,
        prediction.logits[:, :SHARPNESS_POINTS].softmax(-1).amax(-1).mean((1, 2)),
        depth_samples.clamp(10, 3000).log(),
    ]
    has_depth, mask = crops.image[:, -2:].unbind(1)
    x, y, z = (camera_from_crop @ fit.pose.rotation).unbind(2)
    yaw = torch.atan2(prediction.yaw[:, 1:], prediction.yaw[:, :1]) / 2
    return PoseBatch(
        position=(camera_from_crop @ fit.pose.translation[..., None])[..., 0],
        axis=z,
        heading=x,
        long_side=x * yaw.cos() + y * yaw.sin(),
        size=prediction.extents * fit.pose.scale[:, None],
        category=category,
        rival=torch.where(has_rival, rival, -1),
        coverage=(has_depth * mask).sum((1, 2)) / mask.sum((1, 2)).clamp(min=1),
        symmetry=prediction.symmetry,
        detection=found.scores,
        given=found.given,
        cues=torch.stack(cues, 1),
        truncation=truncation(images.depth.shape, found.masks),
        cloud=crops.cloud @ camera_from_crop.mT,
        belongs=prediction.belongs > 0,
        inliers=fit.inliers,
        depth_samples=depth_samples,
        student_won=ensemble.student_won,
    )


def truncation(shape: tuple[int, ...], masks: Masks) -> Tensor:
    """(N,) in 0..1: the largest share of a side of the mask's box that it covers at an edge."""
    height, width = shape[-2:]
    left, top, right, bottom = masks.boxes.unbind(1)
    gaps = torch.stack([left / width, top / height, 1 - right / width, 1 - bottom / height], 1)
    inside = (masks.maps > 0.5).float()
    sides = (
        inside[:, :, :2].amax(2),
        inside[:, :2].amax(1),
        inside[:, :, -2:].amax(2),
        inside[:, -2:].amax(1),
    )
    return (torch.stack(sides, 1).mean(2) * (gaps < EDGE)).amax(1)
