"""What the three launch files share."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_path, get_packages_with_prefixes
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from ttacope_ros.dds import profile_environment

Arguments = Mapping[str, str]
TOPIC_ARGUMENTS = ("color", "depth", "color_info", "depth_info")
# Seconds after Ctrl-C. With launch's own five, a busy machine could not end its step and autosave.
STOP_TIMEOUTS = {"sigterm_timeout": "60", "sigkill_timeout": "30"}


def argument(name: str, default: str | None, description: str) -> DeclareLaunchArgument:
    return DeclareLaunchArgument(name, default_value=default, description=description)


def switch(name: str, default: bool, description: str) -> DeclareLaunchArgument:
    choices = ["true", "false", "True", "False"]
    return DeclareLaunchArgument(
        name, default_value=str(default).lower(), description=description, choices=choices
    )


def is_on(value: str) -> bool:
    return value.lower() == "true"


def topic_arguments(otherwise: str) -> list[DeclareLaunchArgument]:
    return [argument(name, "", f"The {name} topic; {otherwise}") for name in TOPIC_ARGUMENTS]


def description(
    make: Callable[[Arguments], list[Any]], *arguments: DeclareLaunchArgument
) -> LaunchDescription:
    def actions(context: LaunchContext) -> list[Any]:
        return make(context.launch_configurations)

    return LaunchDescription(
        [
            *arguments,
            argument("params", "", "A parameter file, such as a copy of config/ttacope.yaml"),
            argument("namespace", "", "Namespace of the node, and prefix of its TF frames"),
            OpaqueFunction(function=actions),
        ]
    )


def ttacope(arguments: Arguments, settings: Mapping[str, Any], **options: Any) -> Node:
    """The node. Those of `settings` that are not empty win over the parameter file."""
    files = [Path(arguments["params"]).expanduser()] if arguments["params"] else []
    if files and not files[0].is_file():  # launch_ros would go on with the defaults
        raise FileNotFoundError(f"params: {files[0]} is not a file")
    parameters = [*files, _literal(settings)]
    return _node("ttacope", "ttacope_node", arguments, parameters=parameters, **options)


def rviz(arguments: Arguments, frame: str, *, use_sim_time: bool) -> list[Any]:
    if not is_on(arguments["rviz"]):
        return []
    if "rviz2" not in get_packages_with_prefixes():
        return [
            LogInfo(msg="RViz is not installed, so nothing is shown; install the rviz2 package")
        ]
    options = ["-d", str(_config("ttacope.rviz")), "-f", frame.lstrip("/")]
    parameters = [{"use_sim_time": use_sim_time}]
    return [_node("rviz2", "rviz2", arguments, arguments=options, parameters=parameters)]


def playback(arguments: Arguments, settings: Mapping[str, Any]) -> list[Any]:
    """The player, the node and RViz. Unless RViz is open, all ends when the player does."""
    fixed_frame = settings["fixed_frame"]
    ours = {
        "use_sim_time": True,
        "fixed_frame": fixed_frame,
        "checkpoint.autosave": False,  # or a replay would displace what the robot has learned
        "input.reliability": "reliable",
        "input.silence_timeout": 60.0,  # a player can be slow to start
    }
    viewer = rviz(arguments, fixed_frame or "replay", use_sim_time=True)
    return [
        ttacope(arguments, ours, on_exit=Shutdown()),
        _node(
            "ttacope",
            "ttacope_player",
            arguments,
            parameters=[_literal(settings)],
            on_exit=None if any(isinstance(item, Node) for item in viewer) else Shutdown(),
        ),
        *viewer,
    ]


def _node(package: str, executable: str, given: Arguments, /, **options: Any) -> Node:
    return Node(
        package=package,
        executable=executable,
        namespace=given["namespace"] or None,
        output="screen",
        additional_env=profile_environment(_config("fastdds.xml"), os.environ),
        **STOP_TIMEOUTS,
        **options,
    )


def _literal(settings: Mapping[str, Any]) -> dict[str, Any]:
    """launch_ros reads bare text as YAML, which would make a number of a bag named 2024."""
    return {
        name: ParameterValue(value, value_type=type(value))
        for name, value in settings.items()
        if value != ""
    }


def _config(name: str) -> Path:
    return get_package_share_path("ttacope") / "config" / name
