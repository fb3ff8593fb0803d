"""Run the node on a live camera, whose driver is started separately."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument

from ttacope_ros import launching
from ttacope_ros.launching import Arguments, argument, is_on, switch
from ttacope_ros.presets import PRESETS, remappings


def generate_launch_description() -> LaunchDescription:
    return launching.description(
        actions,
        DeclareLaunchArgument(
            "camera", default_value="realsense", choices=list(PRESETS), description="Topic preset"
        ),
        *launching.topic_arguments("the preset's if empty"),
        switch("compressed", False, "Read the compressed and compressedDepth transports"),
        argument("target_frame", "", "Frame of the outputs; the camera's if empty"),
        argument("fixed_frame", "", "A frame that stands still, such as odom"),
        switch("resume", False, "Go on from the model that was last autosaved"),
        switch("use_sim_time", False, "Follow /clock"),
        switch("rviz", False, "Open RViz"),
    )


def actions(given: Arguments) -> list:
    topics = {name: given[name] for name in launching.TOPIC_ARGUMENTS}
    rules = remappings(given["camera"], **topics, compressed=is_on(given["compressed"]))
    settings = {name: given[name] for name in ("target_frame", "fixed_frame")}
    settings["autosave.resume"] = is_on(given["resume"]) or ""
    use_sim_time = is_on(given["use_sim_time"])
    view = given["fixed_frame"] or given["target_frame"] or PRESETS[given["camera"]].frame
    return [
        launching.ttacope(
            given, {**settings, "use_sim_time": use_sim_time or ""}, remappings=rules
        ),
        *launching.rviz(given, view, use_sim_time=use_sim_time),
    ]
