"""The player, and the launch files, which need a ROS distribution's launch_ros."""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from rig import NODE, PATIENCE, SHARE, messages, poses
from rosgraph_msgs.msg import Clock

from ttacope_core import Config, Pipeline
from ttacope_core.sources import open_source
from ttacope_core.sources.messages import stamp_of
from ttacope_ros.presets import remappings

needs_launch = pytest.mark.skipif(
    not find_spec("launch_ros"), reason="launch_ros comes only with a ROS distribution"
)
PLAYER = NODE.with_name("ttacope_player")
# What `ros2 launch` does.
LAUNCH = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource
source, arguments = AnyLaunchDescriptionSource(sys.argv[1]), [a.split(":=") for a in sys.argv[2:]]
service = LaunchService(noninteractive=True)
service.include_launch_description(
    LaunchDescription([IncludeLaunchDescription(source, launch_arguments=arguments)])
)
sys.exit(service.run())
"""


def launch(rig, name, **arguments):
    arguments = {"namespace": rig.namespace, "rviz": "false", **arguments}
    words = [f"{key}:={value}" for key, value in arguments.items()]
    return rig.run([sys.executable, "-c", LAUNCH, SHARE / f"launch/{name}.launch.py", *words])


def player(rig, *settings):
    options = [text for setting in settings for text in ("-p", setting)]
    return [sys.executable, PLAYER, "--ros-args", "-r", f"__ns:={rig.namespace}", *options]


def test_the_player_takes_a_bag_and_its_tf_through_the_node(rig, bag):
    clock = rig.listen(Clock, "/clock")
    rig.start({"fixed_frame": "odom", "use_sim_time": True, "tf.timeout": 5}).ready()
    # The player waits for the node alone, and so short a bag can end before it has met the probe.
    assert rig.transition("deactivate")
    playing = subprocess.Popen(player(rig, f"path:='{bag}'", "rate:=0", "fixed_frame:=odom"))
    try:
        rig.until(lambda: rig.probe.count_publishers("/clock"))
        rig.status()
        assert rig.transition("activate")
        assert playing.wait(PATIENCE) == 0
    finally:
        playing.kill()

    with Pipeline(Config().updated({"adaptation.enabled": False})) as pipeline:
        for frame in open_source(bag, world_frame="odom"):
            offline = [item.camera_from_object for item in pipeline.process(frame)]
            answer = rig.received(rig.answers, max(frame.stamp, 1))
            assert offline
            for ours, theirs in zip(poses(answer), offline, strict=True):
                assert ours == pytest.approx(theirs, abs=1e-4)
    rig.until(lambda: clock and clock[-1].clock == answer.header.stamp)


def test_the_player_names_a_missing_bag(rig):
    assert rig.run(player(rig, "path:=absent.mcap")).process.wait(PATIENCE) == 1
    assert "absent.mcap does not exist" in rig.log
    assert "Traceback" not in rig.log


@needs_launch
def test_the_camera_launch_file_applies_preset_parameters_and_profile(rig, frame, monkeypatch):
    monkeypatch.delenv("FASTRTPS_DEFAULT_PROFILES_FILE", raising=False)
    params = rig.folder / "mine.yaml"
    params.write_text("/**: {ros__parameters: {tf.prefix: left_, input.reliability: reliable}}")
    rig.topics = [topic for _, topic in remappings("zed")]
    launch(rig, "ttacope", camera="zed", params=params, target_frame="camera", resume=True).ready()
    objects = rig.ask(*messages(frame, rig.fresh_stamp())).objects
    assert objects
    assert all(item.tf_frame.startswith("left_") for item in objects)
    assert rig.get("target_frame") == "camera"
    assert rig.get("autosave.resume") is True

    pid = rig.log.split("process started with pid [")[1].split("]")[0]
    has_profile = b"config/fastdds.xml" in Path("/proc", pid, "environ").read_bytes()
    assert has_profile == (os.environ.get("ROS_LOCALHOST_ONLY") != "1")
    rig.process.send_signal(signal.SIGINT)
    assert rig.process.wait(PATIENCE) == 0
    assert "process has finished cleanly" in rig.log


@needs_launch
def test_a_missing_parameter_file_stops_the_launch(rig):
    assert launch(rig, "ttacope", params="absent.yaml").process.wait(PATIENCE) != 0
    assert "absent.yaml is not a file" in rig.log


@needs_launch
def test_replay_ends_with_the_bag(rig, bag):
    assert launch(rig, "replay", bag=bag).process.wait(PATIENCE) == 0
    assert f"the node sees {rig.namespace[1:]}/" in rig.log
    assert rig.log.count("process has finished cleanly") == 2


@needs_launch
def test_a_looping_replay_answers_every_frame(rig, bag):
    stamps = [frame.stamp for frame in open_source(bag)]
    launch(rig, "replay", bag=bag, rate=0, loop="true").ready()
    rig.until(lambda: len(rig.answers) > 2 * len(stamps))
    answers = list(rig.answers)
    lap = [stamp_of(answer) for answer in answers].index(stamps[0], 1)
    assert [stamp_of(answer) for answer in answers[lap : lap + len(stamps)]] == stamps
    assert all(answer.objects for answer in answers)


@needs_launch
def test_the_demo_needs_no_camera(rig):
    launch(rig, "demo")
    rig.until(lambda: len(rig.answers) >= 3)
    assert rig.answers[2].objects
    assert rig.get("checkpoint.autosave") is False
    assert "[WARN]" not in rig.log
