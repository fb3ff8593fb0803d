"""The poses that the node published, read back from a bag."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.geometry.symmetry import SYMMETRIES
from ttacope_core.io.pose_file import PoseRecord
from ttacope_core.objects import ObjectPose
from ttacope_core.sources.bags.definitions import DETECTIONS, OBJECTS
from ttacope_core.sources.bags.recording import Recording, absolute
from ttacope_core.sources.messages import frame_id_of, stamp_of


def pose_topics(bag: Recording) -> list[str]:
    """ObjectPoseArray topics, which say more, or else Detection3DArray topics."""
    for kind in (OBJECTS, DETECTIONS):
        if found := [name for name, topic in bag.topics.items() if topic.type == kind]:
            return found
    return []


def read_detections(bag: Recording, topic: str | None = None) -> Iterator[PoseRecord]:
    """A record for each message, named by its stamp as the frames of a bag are."""
    choices = [absolute(topic)] if topic else pose_topics(bag)
    if len(choices) > 1:
        raise InputError(f"choose the poses with --poses-topic: {', '.join(choices)}")
    found = bag.topics.get(choices[0]) if choices else None
    if found is None or found.type not in (OBJECTS, DETECTIONS):
        raise InputError(
            f"{bag.path} has no poses{f' on {topic}' if topic else ''}; record the node's "
            "~/objects or ~/detections, or make a poses file with `ttacope run`"
        )
    ids: dict[str, int] = {}
    for raw in bag.raw(choices):
        message = bag.decode(raw)
        if found.type == OBJECTS:
            objects = [_object(item) for item in message.objects]
        else:
            objects = [_detection(item, ids) for item in message.detections if item.results]
        stamp = stamp_of(message)
        yield PoseRecord(str(stamp), objects, stamp, frame_id_of(message))


def _box(pose: Any, size: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    position, turn, extents = (
        np.array([getattr(vector, axis) for axis in axes])
        for vector, axes in ((pose.position, "xyz"), (pose.orientation, "xyzw"), (size, "xyz"))
    )
    if not (np.isfinite([*position, *turn, *extents]).all() and turn.any() and extents.min() > 0):
        raise InputError("the bag holds a detection without a valid pose and size")
    return position, turn / np.linalg.norm(turn), extents


def _object(item: Any) -> ObjectPose:
    return ObjectPose(
        item.category,
        *_box(item.pose, item.size),
        symmetry=item.symmetry if item.symmetry in SYMMETRIES else "none",
        score=item.score,
        id=item.id,
        name=item.tf_frame,
        inlier_share=item.inlier_share,
        seen=bool(item.seen),
        stable=bool(getattr(item, "stable", False)),  # older recordings lack it
        has_handle=bool(item.has_handle),
    )


def _detection(item: Any, ids: dict[str, int]) -> ObjectPose:
    best = max((result.hypothesis for result in item.results), key=lambda guess: guess.score)
    return ObjectPose(
        best.class_id,
        *_box(item.bbox.center, item.bbox.size),
        score=best.score,
        id=ids.setdefault(item.id, len(ids) + 1) if item.id else 0,
        inlier_share=float("nan"),
    )
