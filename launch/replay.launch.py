"""Play a bag (MCAP, SQLite or ROS 1) or a frame folder through the node."""

from pathlib import Path

from launch import LaunchDescription

from ttacope_ros import launching
from ttacope_ros.launching import Arguments, argument, is_on, switch


def generate_launch_description() -> LaunchDescription:
    return launching.description(
        actions,
        argument("bag", None, "The bag or frame folder"),
        *launching.topic_arguments("found in the bag if empty"),
        argument("rate", "1.0", "Playback speed; 0 waits for the node, so that no frame drops"),
        argument("max_skew", "", "Largest gap between colour and depth stamps, in seconds"),
        switch("loop", False, "Start again at the end"),
        argument("fixed_frame", "", "A frame of the bag's TF that stands still, such as odom"),
        switch("rviz", False, "Open RViz"),
    )


def actions(given: Arguments) -> list:
    names = "rate", "max_skew", "fixed_frame", *launching.TOPIC_ARGUMENTS
    settings = {name: given[name] for name in names}
    path = str(Path(given["bag"]).expanduser())
    return launching.playback(given, {**settings, "path": path, "loop": is_on(given["loop"])})
