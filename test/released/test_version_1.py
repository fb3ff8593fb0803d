"""What commit 81e0b97 wrote and documented still opens and works.

`v1/` was written by that commit. Its checkpoint and weights are too large to keep, so only their
headers are there, and the tests fill them with seeded values.
"""

import gzip
import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from safetensors.torch import load_file, save_file

from ttacope_core import Config, Pipeline
from ttacope_core.cli import build_parser
from ttacope_core.io.pose_file import read_poses
from ttacope_core.networks.pose import PoseNet
from ttacope_core.refinement.policy import Policy
from ttacope_core.segmentation.mask_rcnn import MaskRcnn
from ttacope_core.sources.bags.definitions import DEFINITIONS, OBJECTS
from ttacope_ros.settings import AllSettings

V1 = Path(__file__).parent / "v1"
INTERFACE = json.loads((V1 / "interface.json").read_text())
SIX = ("bottle", "bowl", "camera", "can", "laptop", "mug")


def rebuilt(kind, folder):
    header = json.loads(gzip.decompress((V1 / "headers.json.gz").read_bytes()))[kind]
    dtypes = {"F16": torch.float16, "F32": torch.float32, "I64": torch.int64}
    random = torch.Generator().manual_seed(0)
    tensors = {
        name: (torch.rand(shape, generator=random) * (9 if dtype == "I64" else 0.01)).to(
            dtypes[dtype]
        )
        for name, (dtype, *shape) in header["tensors"].items()
    }
    save_file(tensors, folder / kind, header["metadata"])
    return folder / kind, tensors


@pytest.mark.parametrize("network", [PoseNet, MaskRcnn, Policy])
def test_weights_open_whole(network, tmp_path):
    path, tensors = rebuilt(network.KIND, tmp_path)
    state = network.load(path).state_dict()
    assert all(state[name].equal(tensor.to(state[name].dtype)) for name, tensor in tensors.items())


def test_a_checkpoint_opens_whole(tmp_path):
    path, tensors = rebuilt("checkpoint", tmp_path)
    with Pipeline(Config(device="cpu")) as pipeline:
        pipeline.load(path)
        assert pipeline.categories == SIX
        pipeline.save(path)
    saved = load_file(path)
    assert [name for name, tensor in tensors.items() if not saved[name].equal(tensor)] == []
    path.unlink()


def test_a_pose_file_opens_whole():
    lines = (V1 / "poses.jsonl").read_text().splitlines()
    for line, record in zip(lines, read_poses(V1 / "poses.jsonl"), strict=True):
        old, new = json.loads(line), json.loads(record.to_line())
        assert len(old["objects"]) == 6
        for before, after in zip(old.pop("objects"), new.pop("objects"), strict=True):
            before, after = (x | x.pop("body", {}) if "body" in x else x for x in (before, after))
            for key, value in before.items():
                assert after[key] == (
                    value if isinstance(value, str) else pytest.approx(value, abs=3e-6)
                )
        assert np.allclose(old.pop("world_from_camera"), new.pop("world_from_camera"))
        assert old == new


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("", "Config Frame InputError Instances ObjectPose Pipeline Status"),
        (".checkpoint", "CheckpointStore"),
        (".evaluation", "evaluate recall"),
        (".experiments", "EXPERIMENTS"),
        (".sources", "open_source"),
        (".sources.writers", "write_bag write_folder"),
    ],
)
def test_documented_imports_work(module, names):
    found = import_module(f"ttacope_core{module}")
    assert [name for name in names.split() if not hasattr(found, name)] == []


def test_every_setting_is_still_taken_or_has_its_upgrade_step():
    changelog = (V1.parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
    defaults = json.loads(json.dumps({name: x for name, x, _ in AllSettings().declarations()}))
    old = INTERFACE["settings"]
    AllSettings().updated({name: value for name, value in old.items() if name in defaults})
    changed = [name for name, value in old.items() if defaults.get(name) != value]
    assert [name for name in changed if f"`{name}`" not in changelog] == []


@pytest.mark.parametrize("command", INTERFACE["commands"])
def test_every_command_keeps_its_options(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        build_parser().parse_args([command, "--help"])
    shown = capsys.readouterr().out.replace(",", " ").split()
    assert set(INTERFACE["commands"][command].split()) <= set(shown)


def test_a_recorded_message_without_stable_decodes_with_the_built_in_definition():
    def store(definition):
        types = get_typestore(Stores.ROS2_HUMBLE)
        types.register(get_types_from_msg(definition, OBJECTS))
        return types

    old, new = store(DEFINITIONS[OBJECTS].replace("bool stable\n", "")), store(DEFINITIONS[OBJECTS])

    def make(name, *fields):
        return old.types[name.replace("/", "/msg/")](*fields)

    time, point = make("builtin_interfaces/Time", 7, 8), make("geometry_msgs/Point", 1, 2, 3)
    pose = make("geometry_msgs/Pose", point, make("geometry_msgs/Quaternion", 0, 0, 0, 1))
    size = make("geometry_msgs/Vector3", 1, 1, 1)
    fields = (1, "mug_1", "mug", 0.9, pose, np.zeros(36), size, "none", 1, "teacher", 2, True)
    item = make("ttacope/ObjectPose", *fields, time, True, point, 0.04)
    message = make("ttacope/ObjectPoseArray", make("std_msgs/Header", time, "camera"), [item] * 2)
    found = new.deserialize_cdr(old.serialize_cdr(message, OBJECTS), OBJECTS).objects[1]
    assert (found.stable, found.last_seen.nanosec, found.body_radius) == (False, 8, 0.04)
