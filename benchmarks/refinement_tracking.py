"""Holding an object that is detected in the first frame only."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from refinement_icp import tuned
from refinement_sets import CPU, IN_HAND, box, pose, scored, symmetry_of, undetected, waving_folders
from scipy.spatial.transform import Rotation

from ttacope_core import Config, Pipeline
from ttacope_core.geometry.images import Images
from ttacope_core.geometry.oriented_boxes import CENTRE
from ttacope_core.objects import ObjectPose
from ttacope_core.refinement.actions import Poses
from ttacope_core.refinement.appearance import Appearance
from ttacope_core.refinement.boxes import box_at, poses_of
from ttacope_core.refinement.observation import no_masks
from ttacope_core.sources import open_source
from ttacope_core.synthesis.clips import Labelled

METHODS = ("Last pose", "ICP", "Pipeline with the refiner")
SMOOTHING = 0.2  # of the velocity, per frame
LOST = np.full(3, np.inf)


def measure(options: argparse.Namespace, config: Config) -> Iterator[list[str]]:
    sets = {"Fast synthetic motion": [(folder, 1, True) for folder in waving_folders(options)]}
    if options.data:
        sets["Mug in hand, every fifth frame"] = [(options.data / "sequences" / IN_HAND, 5, False)]
    yield ["", "clips", "frames", "10°2cm %", "with yaw", "no pose %", "median °", "median mm"]
    with Pipeline(config.updated({"refinement.enabled": True})) as pipeline:
        for name, clips in sets.items():
            ends = []
            for folder, stride, given in clips:
                source = open_source(folder, masks=given)
                clip = [source.sample(index) for index in range(0, len(source), stride)]
                ends += [np.array(rows) for rows in [list(_follow(pipeline, clip))] if rows]
            yield from _rows(name, ends)
            # A shape is made in the first estimate's frame, so no method can mend that estimate.
            well_begun = [rows for rows in ends if _is_held(*rows[0, 0, :2])]
            if 0 < len(well_begun) < len(ends):
                yield from _rows(f"{name}, first pose right", well_begun)


def _is_held(degrees: np.ndarray, metres: np.ndarray) -> np.ndarray:
    return (degrees < 10) & (metres < 0.02)


def _rows(name: str, clips: list[np.ndarray]) -> Iterator[list[str]]:
    later = np.concatenate([rows[1:] for rows in clips]).transpose(1, 2, 0)
    for method, (turn, shift, with_yaw) in zip(METHODS, later, strict=True):
        shares = (_is_held(turn, shift), _is_held(with_yaw, shift), np.isinf(turn))
        figures = (*(100 * x.mean() for x in shares), np.median(turn), 1000 * np.median(shift))
        yield [f"{name}: {method}", str(len(clips)), str(len(turn)), *(f"{x:.1f}" for x in figures)]


def _follow(pipeline: Pipeline, clip: list[Labelled]) -> Iterator[list[np.ndarray]]:
    """Each method's errors on every labelled frame. All start from the same estimate."""
    pipeline.forget_tracks()
    first, labels = clip[0]
    if not (detected := pipeline.process(first)) or not labels:
        return
    found, appearance, icp = detected[0], Appearance(), tuned(False, 10, 0.02)
    appearance.add(first, found, box(found), 0)
    last, step = box(found), np.zeros((4, 3))
    # A can's ends look alike, so its labels take the end that the detection took.
    ends_differ = found.camera_from_object[:3, 2] @ labels[0].camera_from_object[:3, 2] < 0
    flip = Rotation.from_rotvec([np.pi * (ends_differ and found.category == "can"), 0, 0])

    def errors(label: ObjectPose, *poses: Poses | None) -> list[np.ndarray]:
        turned = (Rotation.from_quat(label.orientation) * flip).as_quat()
        truth, symmetry = pose(replace(label, orientation=turned)), symmetry_of(label)
        return [LOST if one is None else scored(one, truth, symmetry)[:, 0] for one in poses]

    yield errors(labels[0], *[pose(found)] * len(METHODS))
    for frame, labels in clip[1:]:
        images, start = Images.from_frame(frame, CPU), poses_of((last + step)[None])
        fit = box_at(icp.refine(images, no_masks(1, CPU), appearance.shape(), start), found.size)
        step[CENTRE] += ((fit - last)[CENTRE] - step[CENTRE]) * SMOOTHING
        last = fit
        same = [one for one in pipeline.process(undetected(frame)) if one.id == found.id]
        poses = (pose(found), poses_of(last[None]), pose(same[0]) if same else None)
        if labels:
            yield errors(labels[0], *poses)
