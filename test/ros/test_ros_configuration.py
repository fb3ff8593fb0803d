"""What can be checked without ROS: generated files, presets and the choice of DDS profile."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from ttacope_core.config import Config
from ttacope_ros.dds import profile_environment
from ttacope_ros.presets import PRESETS, advice_for, remappings
from ttacope_ros.reference import COMMAND, parameter_file, settings_page
from ttacope_ros.settings import AllSettings, NodeConfig, is_start_only

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("path", "generate"),
    [("config/ttacope.yaml", parameter_file), ("docs/settings.md", settings_page)],
)
def test_generated_files_are_current(path, generate):
    assert (ROOT / path).read_text(encoding="utf-8") == generate(), f"run `{COMMAND}`"


def test_a_copy_of_the_parameter_file_pins_nothing_and_shows_the_defaults():
    def values(text):
        found = yaml.safe_load(text)["/**"]["ros__parameters"]
        assert found.pop("use_sim_time") is False
        return found

    assert values(parameter_file()) == {}
    shown = values(re.sub(r"# ([a-z_.]+: )", r"\1", parameter_file()))
    assert list(shown) == [name for name, _, _ in AllSettings().declarations()]
    assert AllSettings().updated(shown) == AllSettings()


def test_the_nodes_settings_shadow_none_of_the_pipelines():
    assert not set(NodeConfig.model_fields) & set(Config.model_fields)


def test_free_text_that_can_change_live_is_only_ever_a_frame_name():
    """A new setting that names a file belongs in START_ONLY."""
    texts = {name for name, _, info in AllSettings().declarations() if info.annotation is str}
    live = {name for name in texts if not is_start_only(name)}
    assert live == {"target_frame", "fixed_frame", "tf.prefix", "workspace.frame"}


@pytest.mark.parametrize("camera", PRESETS)
def test_each_preset_is_documented_and_has_advice(camera):
    page, rules = (ROOT / "docs/cameras.md").read_text(encoding="utf-8"), dict(remappings(camera))
    assert f"`{rules['color/image']}`" in page
    assert f"`{rules['depth/image']}`" in page
    assert advice_for(rules["color/image"] + "/compressed") == PRESETS[camera].advice


def test_topics_override_the_preset_and_bring_their_own_camera_info():
    rules = remappings("orbbec", color="/wrist/rgb/image", depth="/wrist/z/image", compressed=True)
    assert dict(rules) == {
        "color/image": "/wrist/rgb/image/compressed",
        "depth/image": "/wrist/z/image/compressedDepth",
        "color/camera_info": "/wrist/rgb/camera_info",
        "depth/camera_info": "/wrist/z/camera_info",
    }


@pytest.mark.parametrize(
    "theirs",
    [
        {"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"},
        {"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml"},
        {"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA"},
        {"ROS_LOCALHOST_ONLY": "1"},
    ],
)
def test_the_dds_profile_gives_way_to_the_users_own(theirs):
    assert list(profile_environment(Path("ours.xml"), {}).values()) == ["ours.xml"]
    assert profile_environment(Path("ours.xml"), theirs) == {}


@pytest.mark.parametrize(
    ("distribution", "prefix"),
    [("humble", "FASTRTPS"), ("jazzy", "FASTRTPS"), ("kilted", "FASTDDS")],
)
def test_the_dds_profile_is_in_the_variable_that_the_distribution_reads(distribution, prefix):
    found = profile_environment(Path("ours.xml"), {"ROS_DISTRO": distribution})
    assert list(found) == [f"{prefix}_DEFAULT_PROFILES_FILE"]


def test_the_azure_kinect_has_the_subscriber_that_makes_it_send_compressed_depth():
    assert "/depth_to_rgb/camera_info" in dict(remappings("azure_kinect", compressed=True)).values()


def test_the_dds_profile_keeps_udp_on_every_interface():
    profile = ElementTree.parse(ROOT / "config/fastdds.xml")
    used = {name.text for name in profile.iterfind(".//{*}userTransports/{*}transport_id")}
    udp = profile.find(".//{*}transport_descriptor[{*}type='UDPv4']")
    assert udp.findtext("{*}transport_id") in used
    assert udp.find("{*}interfaceWhiteList") is None
