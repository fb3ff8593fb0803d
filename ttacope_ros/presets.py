"""What the common camera drivers call their topics, and why they are usually silent."""

from dataclasses import dataclass, replace

TRANSPORTS = ("/compressed", "/compressedDepth", "/zstd")


@dataclass(frozen=True)
class Preset:
    color: str
    depth: str
    color_info: str
    depth_info: str = ""  # only where depth may be unaligned, or the driver needs a subscriber
    frame: str = ""  # an upright frame of the driver's, for RViz
    advice: str = ""


PRESETS = {
    "realsense": Preset(
        "/camera/camera/color/image_raw",
        "/camera/camera/aligned_depth_to_color/image_raw",
        "/camera/camera/color/camera_info",
        frame="camera_link",
        advice="the RealSense driver needs align_depth.enable:=true; a D405 may need camera:=d405",
    ),
    "d405": Preset(
        "/camera/camera/color/image_rect_raw",
        "/camera/camera/aligned_depth_to_color/image_raw",
        "/camera/camera/color/camera_info",
        frame="camera_link",
        advice="a driver that calls the D405's colour image_raw needs camera:=realsense",
    ),
    "orbbec": Preset(
        "/camera/color/image_raw",
        "/camera/depth/image_raw",
        "/camera/color/camera_info",
        "/camera/depth/camera_info",
        frame="camera_link",
        advice="the Orbbec driver needs enable_depth:=true and depth_registration:=true",
    ),
    "zed": Preset(
        "/zed/zed_node/rgb/color/rect/image",
        "/zed/zed_node/depth/depth_registered",
        "/zed/zed_node/rgb/color/rect/camera_info",
        frame="zed_camera_link",
        advice="a ZED wrapper before 5.1 needs camera:=zed4, and depth_mode must not be NONE",
    ),
    "zed4": Preset(
        "/zed/zed_node/rgb/image_rect_color",
        "/zed/zed_node/depth/depth_registered",
        "/zed/zed_node/rgb/camera_info",
        frame="zed_camera_link",
        advice="a ZED wrapper from 5.1 on needs camera:=zed",
    ),
    "oak": Preset(
        "/oak/rgb/image_raw",
        "/oak/stereo/image_raw",
        "/oak/rgb/camera_info",
        "/oak/stereo/camera_info",
        frame="oak",
        advice="the OAK driver needs i_pipeline_type set to RGBD",
    ),
    "azure_kinect": Preset(
        "/rgb/image_raw",
        "/depth_to_rgb/image_raw",
        "/rgb/camera_info",
        # The driver makes depth only while the raw topic or this one has a subscriber.
        "/depth_to_rgb/camera_info",
        frame="camera_base",
        advice="the Azure Kinect driver needs color_enabled:=true and depth_enabled:=true",
    ),
}


def advice_for(topic: str) -> str:
    """The usual reason why the driver that owns this topic does not publish it, if one does."""
    return next((p.advice for p in PRESETS.values() if _raw(topic) in (p.color, p.depth)), "")


def remappings(
    camera: str,
    *,
    color: str = "",
    depth: str = "",
    color_info: str = "",
    depth_info: str = "",
    compressed: bool = False,
) -> list[tuple[str, str]]:
    """The preset's topics, except for those given. An image's camera_info lies beside it."""
    topics = PRESETS[camera]
    if color:
        topics = replace(topics, color=color, color_info=_info_beside(color))
    if depth:
        topics = replace(topics, depth=depth, depth_info=_info_beside(depth))
    if compressed:
        color, depth = _raw(topics.color) + TRANSPORTS[0], _raw(topics.depth) + TRANSPORTS[1]
    rules = {
        "color/image": color or topics.color,
        "depth/image": depth or topics.depth,
        "color/camera_info": color_info or topics.color_info,
        "depth/camera_info": depth_info or topics.depth_info,
    }
    return [(name, topic) for name, topic in rules.items() if topic]


def _raw(topic: str) -> str:
    return topic.rpartition("/")[0] if topic.endswith(TRANSPORTS) else topic


def _info_beside(image: str) -> str:
    folder, slash, _ = _raw(image).rpartition("/")
    return f"{folder}{slash}camera_info"
