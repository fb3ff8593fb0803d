"""Finding a bag's colour, depth and camera_info topics."""

import re
from dataclasses import dataclass
from typing import Any

from ttacope_core.errors import InputError
from ttacope_core.sources.bags import realsense
from ttacope_core.sources.bags.recording import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    Recording,
    absolute,
)
from ttacope_core.sources.base import SourceOptions
from ttacope_core.sources.encodings import DEPTH_ENCODINGS, VIDEO_ADVICE, encoding_of
from ttacope_core.sources.messages import frame_id_of, is_rectified

TRANSPORTS = ("/compressed", "/compressedDepth", "/zstd")  # the one that loses least is last
VIDEO_TYPES = ("FFMPEGPacket", "CompressedVideo", "theora_image_transport/msg/Packet")
MAX_LISTED = 8
MASK_WORDS = {"mask", "masks", "instances"}
OTHER_WORDS = {"ir", "infra", "infrared", "confidence", "disparity", "debug"} | MASK_WORDS


@dataclass(frozen=True)
class CameraTopics:
    color: str
    depth: str
    color_info: str
    depth_info: str | None


def choose_topics(bag: Recording, options: SourceOptions) -> CameraTopics:
    """The topics named in the options, and for the rest the only sensible choice."""
    images = _first_messages(bag, IMAGE, COMPRESSED_IMAGE)
    infos = _first_messages(bag, CAMERA_INFO)
    for topic in realsense.text_info_topics(bag):
        infos[topic] = realsense.info_from_text(topic, bag.first(topic))
    if not images:
        held = [f"{name} ({item.type.rpartition('/')[2]})" for name, item in bag.topics.items()]
        listing = ", ".join(held[:MAX_LISTED] + ["more"] * (len(held) > MAX_LISTED))
        raise InputError(
            f"{bag.path} holds no Image or CompressedImage messages, but {listing or 'nothing'}; "
            f"record a colour image, a depth image and their camera_info{_video_advice(bag)}"
        )
    depths = [topic for topic, first in images.items() if _is_depth(topic, first)]
    colors = [topic for topic in images if topic not in depths and not words(topic) & OTHER_WORDS]
    depths = [topic for topic in depths if not words(topic) & OTHER_WORDS]

    color = _named(options.color_topic, images, "image")
    depth = _named(options.depth_topic, images, "image")
    if color is None:
        if not colors and (advice := _video_advice(bag)):
            raise InputError(f"the bag has no colour image{advice}")
        is_grey = {topic: encoding_of(images[topic]) in ("mono8", "8UC1") for topic in colors}
        colors = _preferred(colors, [topic for topic in colors if not is_grey[topic]])
        frames = {frame_id_of(images[topic]) for topic in ([depth] if depth else depths)}
        colors = _preferred(colors, [t for t in colors if frame_id_of(images[t]) in frames])
        color = _only(_uncompressed(colors), "colour", "--color-topic", images)
    if depth is None:
        frame = frame_id_of(images[color])
        depths = _preferred(depths, [t for t in depths if frame_id_of(images[t]) == frame])
        depth = _only(_uncompressed(depths), "depth", "--depth-topic", images)

    color_info = _named(options.info_topic, infos, "CameraInfo") or _info_for(color, images, infos)
    depth_info = _named(options.depth_info_topic, infos, "CameraInfo")
    if color_info is None:
        advice = f"name one of {', '.join(infos)} with --info-topic" if infos else "record it too"
        raise InputError(f"{bag.path} has no camera_info for {color}; {advice}")
    if depth_info is None:
        # The colour camera's info says nothing about how another image was cropped or scaled.
        others = {topic: first for topic, first in infos.items() if topic != color_info}
        depth_info = _info_for(depth, images, others, by_frame=False)
    return CameraTopics(color, depth, color_info, depth_info)


def words(topic: str) -> set[str]:
    return set(re.findall("[a-z]+", topic.lower()))


def _video_advice(bag: Recording) -> str:
    videos = [name for name, topic in bag.topics.items() if topic.type.endswith(VIDEO_TYPES)]
    return f"; {videos[0]} is video, and {VIDEO_ADVICE}" if videos else ""


def _first_messages(bag: Recording, *types: str) -> dict[str, Any]:
    topics = sorted(name for name, topic in bag.topics.items() if topic.type in types)
    firsts = {topic: bag.first(topic) for topic in topics}
    return {topic: first for topic, first in firsts.items() if first is not None}


def _is_depth(topic: str, first: Any) -> bool:
    if encoding_of(first) in DEPTH_ENCODINGS or "compressedDepth" in getattr(first, "format", ""):
        return True
    # Depth that lost its 16 bits still counts, so that the refusal can say what happened to it.
    is_color = encoding_of(first).startswith(("rgb", "bgr", "yu", "uy", "nv", "bayer"))
    return "depth" in words(topic) and not is_color and not words(topic) & {"rgb", "color"}


def _named(topic: str | None, choices: dict[str, Any], what: str) -> str | None:
    if topic is not None and absolute(topic) not in choices:
        raise InputError(
            f"the bag has no {what} messages on {topic}; it has {', '.join(choices) or 'none'}"
        )
    return None if topic is None else absolute(topic)


def _preferred(topics: list[str], better: list[str]) -> list[str]:
    return better or topics


def _base(topic: str) -> str:
    return topic.rpartition("/")[0] if topic.endswith(TRANSPORTS) else topic


def _uncompressed(topics: list[str]) -> list[str]:
    """One transport of each image: the one that loses least."""
    best: dict[str, str] = {}
    for suffix in (*TRANSPORTS, ""):
        best |= {_base(topic): topic for topic in topics if topic == _base(topic) + suffix}
    return sorted(best.values())


def _only(topics: list[str], what: str, flag: str, images: dict[str, Any]) -> str:
    if not topics:
        held = ", ".join(f"{topic} ({encoding_of(first)})" for topic, first in images.items())
        raise InputError(f"the bag has no {what} topic; its images are {held}")
    if len(topics) > 1:
        raise InputError(f"choose the {what} topic with {flag}: {', '.join(topics)}")
    return topics[0]


def _info_for(
    topic: str, images: dict[str, Any], infos: dict[str, Any], *, by_frame: bool = True
) -> str | None:
    """image_transport's sibling topic, one of the drivers' variations, or the frame's only info."""
    base = _base(topic)
    parent = base.rpartition("/")[0]
    stream = parent.removesuffix("/image")  # in the RealSense SDK's recordings
    places = [base, parent, f"{stream}/info", stream]
    if is_rectified(parent):
        places.append(parent.rpartition("/")[0])
    for place in places:
        if f"{place}/camera_info" in infos:
            return f"{place}/camera_info"
    frame = frame_id_of(images[topic])
    same = [name for name, info in infos.items() if frame_id_of(info) == frame]
    if len(same) == 1 and (by_frame or "depth" in words(same[0])):
        return same[0]
    return None
