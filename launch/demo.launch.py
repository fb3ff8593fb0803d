"""Play a rendered clip through the node, with no camera."""

from launch import LaunchDescription

from ttacope_ros import launching


def generate_launch_description() -> LaunchDescription:
    return launching.description(
        lambda given: launching.playback(given, {"rate": 0.0, "fixed_frame": "world"}),
        launching.switch("rviz", True, "Open RViz"),
    )
