"""The frames of a bag, streamed in one pass."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame
from ttacope_core.io.pose_file import PoseRecord
from ttacope_core.sources.bags import realsense
from ttacope_core.sources.bags.definitions import INSTANCES
from ttacope_core.sources.bags.recording import TF, Recording
from ttacope_core.sources.bags.salvage import RawMessage
from ttacope_core.sources.bags.topics import choose_topics
from ttacope_core.sources.bags.transforms import TransformTree
from ttacope_core.sources.base import Source, SourceOptions, read_ahead
from ttacope_core.sources.encodings import encoding_of
from ttacope_core.sources.folder import labels_file, read_labels
from ttacope_core.sources.messages import (
    frame_from_messages,
    frame_id_of,
    instances_from_message,
    is_rectified,
    stamp_of,
)
from ttacope_core.sources.pairing import MAX_WAITING_BYTES, Pairing

# Images wait this long, in the bag's time, for the transforms and infos recorded just after them.
LOOKAHEAD_NANOSECONDS, LOOKAHEAD_IMAGES = 500 * 10**6, 120
RECENT_INFOS = 120
MAX_REFUSALS_AT_START = 150


@dataclass(frozen=True)
class _Pair:
    """All that a frame is made from, looked up while the bag was at that point."""

    color: Any
    depth: Any
    color_info: Any
    depth_info: Any
    color_from_depth: np.ndarray | None
    world_from_camera: np.ndarray | None
    instances: Any


class BagSource(Source):
    """Frames are named by their colour stamp in nanoseconds. Stray bad frames are left out."""

    kind = "bag"

    def __init__(self, path: Path, options: SourceOptions, bag: Recording | None = None) -> None:
        super().__init__(path, options)
        self.bag = bag or Recording(path)
        self.topics = choose_topics(self.bag, options)
        self.fps = (len(self) - 1) / self.bag.seconds if self.bag.seconds > 0 else None
        self.world_frame = options.world_frame and options.world_frame.lstrip("/")
        self._depth_unit = (
            options.depth_unit
            or options.integer_depth_unit
            or realsense.depth_unit(self.bag, self.topics.depth)
        )
        self._masks = [name for name, topic in self.bag.topics.items() if topic.type == INSTANCES]
        if options.masks and len(self._masks) != 1:
            raise InputError(
                f"masks come from one topic of type {INSTANCES}; {path} has {len(self._masks)}"
            )

    @cached_property
    def _unstamped(self) -> list[str]:
        """Image topics whose publisher sets no stamps, so that the time of recording must do."""
        return [
            topic
            for topic in (self.topics.color, self.topics.depth)
            if not any(stamp_of(self.bag.decode(raw)) for raw in islice(self.bag.raw([topic]), 2))
        ]

    def __len__(self) -> int:
        return min(self.bag.topics[topic].count for topic in (self.topics.color, self.topics.depth))

    @cached_property
    def _labels(self) -> dict[str, PoseRecord]:
        return read_labels(labels_file(self.path))

    def labels(self) -> Iterator[PoseRecord]:
        return iter(self._labels.values())

    def details(self) -> dict[str, str]:
        facts = {
            role: f"{topic} ({encoding_of(self.bag.first(topic))})"
            for role, topic in (("Colour", self.topics.color), ("Depth", self.topics.depth))
        }
        facts["Camera info"] = self.topics.color_info
        facts["Masks"] = ", ".join(self._masks) or "none"
        if self.world_frame:
            facts["World frame"] = self.world_frame
        return facts

    def __iter__(self) -> Iterator[Frame]:
        pairing = Pairing(self.options.max_skew, self.options.masks)
        refused: Counter[str] = Counter()
        good = placed = 0
        for result in read_ahead(self._frame, self._pairs(pairing, refused)):
            if isinstance(result, Frame):
                good, placed = good + 1, placed + (result.world_from_camera is not None)
                if not placed and self.options.world_frame and good >= MAX_REFUSALS_AT_START:
                    break
                yield result
            else:
                _count(refused, result)
                if not good and refused.total() >= MAX_REFUSALS_AT_START:
                    break
        self._conclude(good, refused, pairing)
        if self.options.world_frame and not placed:
            raise InputError(f"the bag's TF does not link the camera to '{self.world_frame}'")

    def _conclude(self, good: int, refused: Counter[str], pairing: Pairing) -> None:
        if self.bag.damage:
            self.note(self.bag.damage)
        cause = refused.most_common(1)[0][0] if refused else ""
        if not good:
            if not cause and pairing.nearest_miss:
                cause = (
                    f"colour and depth stamps are at least {pairing.nearest_miss / 1e9:.3f} s "
                    f"apart, and --max-skew is {self.options.max_skew:g}"
                )
            cause = cause or self.bag.damage or "no colour image has its partners"
            raise InputError(f"{self.path} gives no usable frame: {cause}")
        if refused:
            self.note(f"{refused.total()} frames were left out: {cause}")
        colors = self.bag.topics[self.topics.color].count
        if (unpaired := colors - good - refused.total()) > 0:
            partner = "depth image or masks" if self.options.masks else "depth image"
            self.note(
                f"{unpaired} of {colors} colour images were left out, having no {partner} of "
                f"their own within {self.options.max_skew:g} s (--max-skew)"
            )

    def _pairs(self, pairing: Pairing, refused: Counter[str]) -> Iterator[_Pair]:
        tree = TransformTree()
        infos = {
            topic: deque([self._decoded(raw)], RECENT_INFOS)
            for topic in (self.topics.color_info, self.topics.depth_info)
            if topic and (raw := next(self.bag.raw([topic]), None))
        }
        streams = {self.topics.color: "color", self.topics.depth: "depth"}

        def paired() -> Iterator[tuple[Any, ...]]:
            for topic, message in self._delayed_images(infos, tree, refused):
                yield from pairing.add(streams.get(topic, "instances"), message)
            yield from pairing.flush()

        # Frames are named by their stamps, so one that was published twice counts once.
        for _, twins in groupby(paired(), lambda messages: stamp_of(messages[0])):
            yield self._pair(infos, tree, *next(twins))

    def _delayed_images(
        self, infos: dict[str, deque[Any]], tree: TransformTree, refused: Counter[str]
    ) -> Iterator[tuple[str, Any]]:
        """The images in order, while `infos` and `tree` are filled from a little further on."""
        transforms = [name for name, topic in self.bag.topics.items() if topic.type == TF]
        realsense.add_extrinsics(self.bag, tree)
        for raw in self.bag.raw([name for name in transforms if name.endswith("/tf_static")]):
            tree.add(self.bag.decode(raw), static=True)
        if fault := tree.optical_fault(frame_id_of(self.bag.first(self.topics.color))):
            self.note(fault)
        images = {
            self.topics.color,
            self.topics.depth,
            *(self._masks if self.options.masks else ()),
        }
        waiting: deque[tuple[int, int, str, Any]] = deque()
        size = 0
        moving = [name for name in transforms if name.endswith("/tf")]
        for raw in self.bag.raw({*images, *infos, *moving}):
            try:
                message = self._decoded(raw)
            except InputError as error:
                if raw.topic in images:
                    _count(refused, str(error))
                continue
            if raw.topic in infos:
                infos[raw.topic].append(message)
            elif raw.topic in images:
                waiting.append((raw.time, len(raw.data), raw.topic, message))
                size += len(raw.data)
            else:
                tree.add(message, static=False)
            while waiting and (
                raw.time - waiting[0][0] > LOOKAHEAD_NANOSECONDS
                or len(waiting) > LOOKAHEAD_IMAGES
                or size > MAX_WAITING_BYTES
            ):
                size -= waiting[0][1]
                yield waiting.popleft()[2:]
        yield from (entry[2:] for entry in waiting)

    def _decoded(self, raw: RawMessage) -> Any:
        message = self.bag.decode(raw)
        if raw.type == realsense.TEXT:
            return realsense.info_from_text(raw.topic, message)
        if frame := realsense.stream_frame(raw.topic):
            message.header.frame_id = frame
        if raw.topic in self._unstamped:
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(raw.time, 10**9)
        return message

    def _pair(
        self,
        infos: dict[str, deque[Any]],
        tree: TransformTree,
        color: Any,
        depth: Any,
        instances: Any = None,
    ) -> _Pair:
        camera, stamp = frame_id_of(color), stamp_of(color)
        self.world_frame = self.world_frame or tree.world_of(camera)
        return _Pair(
            color,
            depth,
            _info_at(infos.get(self.topics.color_info), stamp),
            _info_at(infos.get(self.topics.depth_info or ""), stamp_of(depth)),
            tree.lookup(camera, frame_id_of(depth), stamp_of(depth)),
            tree.lookup(self.world_frame, camera, stamp) if self.world_frame else None,
            instances,
        )

    def _frame(self, pair: _Pair) -> Frame | str:
        """The frame, or why there is none."""
        try:
            return frame_from_messages(
                pair.color,
                pair.depth,
                pair.color_info,
                depth_info=pair.depth_info,
                lookup=lambda *_: pair.color_from_depth,
                rectified=is_rectified(self.topics.color),
                depth_rectified=is_rectified(self.topics.depth),
                instances=pair.instances and instances_from_message(pair.instances),
                world_from_camera=pair.world_from_camera,
                depth_unit=self._depth_unit,
                float_depth_unit=self.options.depth_unit or self.options.float_depth_unit or 1.0,
                depth_along_rays=self.options.depth_along_rays,
            )
        except InputError as error:
            return str(error)


def _count(causes: Counter[str], cause: str) -> None:
    """A cause can quote a measurement, and so differ for every frame; the first few stand in."""
    causes[cause if cause in causes or len(causes) < 20 else next(reversed(causes))] += 1


def _info_at(recent: deque[Any] | None, stamp: int) -> Any:
    if not recent:
        return None
    return next((info for info in reversed(recent) if stamp_of(info) <= stamp), recent[0])
