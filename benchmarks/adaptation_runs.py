"""The experiments of `adaptation.py`. Each returns what it measured, ready for JSON."""

import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from adaptation_streams import IN_VIEW, Streams
from scipy.spatial.transform import Rotation
from scipy.stats import chi2, rankdata

from ttacope_core import Config, ObjectPose, Pipeline
from ttacope_core.evaluation import recall
from ttacope_core.geometry.symmetry import FREE_SPIN
from ttacope_core.sources import open_source
from ttacope_core.synthesis.clips import Labelled

WINDOWS = 10
FIXED = "no-adapt"
Poses = list[list[ObjectPose]]


class Comparison:
    """The same frames through a pipeline that does not adapt, and through one for each method."""

    def __init__(self, options: Namespace, **settings: Any) -> None:
        settings = {**dict(options.set), **settings}
        config = Config(device=options.device).updated(settings)
        self.pipelines = {FIXED: Pipeline(config.updated({"adaptation.enabled": False}))}
        for method in options.methods:
            self.pipelines[method] = Pipeline(config.updated({"adaptation.method": method}))
        self.clear()

    def clear(self) -> None:
        self.labels: Poses = []
        self.poses: dict[str, Poses] = defaultdict(list)

    def run(self, stream: Iterable[Labelled], given_masks: bool) -> None:
        for frame, labels in stream:
            self.labels.append(labels)
            for name, pipeline in self.pipelines.items():
                published = pipeline.process(
                    frame if given_masks else replace(frame, instances=None)
                )
                for kind, objects in (("published", published), ("single", pipeline.single_views)):
                    light = [replace(found, points=np.empty((0, 3))) for found in objects]
                    self.poses[f"{name}/{kind}"].append(light)

    def scores(self, frames: slice = slice(None), skip: Iterable[str] = ()) -> dict[str, Any]:
        """By method/kind: `single` is the networks' own estimate, `published` follows tracking."""
        labels = [[x for x in some if x.category not in skip] for some in self.labels[frames]]
        if not any(labels):
            return {}
        return {name: recall(labels, poses[frames]) for name, poses in self.poses.items()}

    def statuses(self) -> dict[str, Any]:
        return {name: asdict(pipeline.status()) for name, pipeline in self.pipelines.items()}


def _streams(options: Namespace, seed: int) -> Streams:
    return Streams(seed, tuple(options.size), torch.device(options.device))


def shifted(options: Namespace, seed: int, shift: str) -> dict[str, Any]:
    stream = _streams(options, seed).shifted(shift, options.frames, options.fps)
    if options.no_odometry:
        stream = ((replace(frame, world_from_camera=None), labels) for frame, labels in stream)
    comparison = Comparison(options)
    comparison.run(stream, not options.detect)
    window, published = -(-options.frames // WINDOWS), f"{options.methods[0]}/published"
    return {
        "whole": comparison.scores(),
        "second_half": comparison.scores(slice(options.frames // 2, None)),
        "over_time": {
            start + window // 2: comparison.scores(slice(start, start + window))
            for start in range(0, options.frames, window)
        },
        "calibration": calibration(comparison.labels, comparison.poses[published]),
        "status": comparison.statuses(),
    }


def long_run(options: Namespace, seed: int) -> dict[str, Any]:
    streams, comparison = _streams(options, seed), Comparison(options)
    resident, parts = [], []
    stream = streams.long_run(options.long_frames)
    for _ in range(WINDOWS):
        # Scored and dropped as it goes, so that the memory measured is the pipelines'.
        comparison.clear()
        part = (
            item for _, item in zip(range(options.long_frames // WINDOWS), stream, strict=False)
        )
        comparison.run(part, not options.detect)
        parts.append(comparison.scores())
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        held = pages * os.sysconf("SC_PAGE_SIZE") + torch.cuda.memory_allocated()
        resident.append(round(held / 1e6))
    status = comparison.statuses()
    for pipeline in comparison.pipelines.values():
        pipeline.configure(pipeline.config.updated({"adaptation.enabled": False}))
    comparison.clear()
    comparison.run(streams.unrelated(options.long_frames // 50), not options.detect)
    return {
        "tenths": parts,
        "new_scenes": comparison.scores(),
        "never_in_view": comparison.scores(skip=IN_VIEW),
        "megabytes": resident,
        "status": status,
    }


def moved(options: Namespace, seed: int) -> dict[str, Any]:
    comparison = Comparison(options)
    comparison.run(_streams(options, seed).moved(), not options.detect)
    (label,) = (label for label in comparison.labels[-1] if label.id == 1)
    published = comparison.poses[f"{options.methods[0]}/published"][-1]
    apart = [np.linalg.norm(found.position - label.position) for found in published]
    return {"third_frame_mm": 1000 * float(min(apart, default=np.inf))}


def real(options: Namespace, name: str, given_masks: bool) -> dict[str, Any]:
    """With given masks: two passes, and a step on every frame."""
    source = open_source(options.data / "sequences" / name, masks=given_masks)
    labels = {record.frame: record.objects for record in source.labels()}
    stream = [(frame, labels.get(frame.name, [])) for frame in source]
    comparison = Comparison(options, **({"adaptation.interval": 1} if given_masks else {}))
    for _ in range(1 + given_masks):
        comparison.clear()
        comparison.run(stream, given_masks)
    published = comparison.poses[f"{options.methods[0]}/published"]
    cameras = [frame.world_from_camera for frame, _ in stream]
    return {
        "scores": comparison.scores(),
        "objects_per_frame": {k: np.mean([len(x) for x in v]) for k, v in comparison.poses.items()},
        "wander": wander(comparison.labels, published, cameras),
        "status": comparison.statuses(),
    }


def _matches(labels: Poses, poses: Poses) -> Iterable[tuple[int, ObjectPose, ObjectPose]]:
    for index, (truths, objects) in enumerate(zip(labels, poses, strict=True)):
        for label in truths:
            apart = [np.linalg.norm(found.position - label.position) for found in objects]
            if apart and min(apart) < 0.1 and objects[np.argmin(apart)].category == label.category:
                yield index, label, objects[np.argmin(apart)]


def wander(labels: Poses, poses: Poses, cameras: list[np.ndarray | None]) -> dict[str, Any]:
    """Each labelled object's RMS distance from its mean pose in the fixed frame."""
    tracks = defaultdict(list)
    for index, _, found in _matches(labels, poses):
        if cameras[index] is not None:
            tracks[found.name].append((cameras[index] @ found.camera_from_object, found.symmetry))
    result = {}
    for name, track in tracks.items():
        matrices = np.array([matrix for matrix, _ in track])
        turns = Rotation.from_matrix(matrices[:, :3, :3])
        offsets = (turns.mean().inv() * turns).as_rotvec(degrees=True)
        is_free = any(symmetry in FREE_SPIN for _, symmetry in track)
        result[name] = {
            "mm": 1000 * float(np.linalg.norm(matrices[:, :3, 3].std(0))),
            "degrees": float(np.linalg.norm(offsets[:, : 2 if is_free else 3].std(0))),
        }
    return result


def calibration(labels: Poses, poses: Poses) -> dict[str, float]:
    """How often the truth is within the covariance's regions, and how well the score ranks."""
    levels, good, scores = defaultdict(list), [], []
    for _, label, found in _matches(labels, poses):
        true, own = label.camera_from_object[:3, :3], found.camera_from_object[:3, :3]
        offset, tilt = found.position - label.position, own[:, 2] - true[:, 2]
        # A covariance has one variance for tilt, about the object's x and y, and one for spin.
        tilt_variance, _, spin_variance = np.diag(own.T @ found.covariance[3:, 3:] @ own)
        spin = Rotation.from_matrix(own.T @ true).as_rotvec()[2] * (label.symmetry == "none")
        squares = {
            "position": (offset @ np.linalg.solve(found.covariance[:3, :3], offset), 3),
            "tilt": (tilt @ tilt / tilt_variance, 2),
        }
        if label.symmetry == found.symmetry == "none":
            squares["spin"] = (spin**2 / spin_variance, 1)
        for name, (square, freedom) in squares.items():
            levels[name].append((square, freedom))
        good.append(tilt @ tilt + spin**2 < np.radians(5) ** 2 and offset @ offset < 0.05**2)
        scores.append(found.score)
    result = {}
    for name, rows in levels.items():
        for level in (68, 95):
            inside = [square < chi2.ppf(level / 100, rows[0][1]) for square, _ in rows]
            result[f"{name}_within_{level}"] = 100 * float(np.mean(inside))
    if 0 < (count := sum(good)) < len(good):
        ranks = rankdata(scores)[good].sum() - count * (count + 1) / 2
        result["score_auroc"] = 100 * float(ranks / (count * (len(good) - count)))
    return result
