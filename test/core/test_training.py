import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ttacope_core import Config, Pipeline
from ttacope_core.cli import main
from ttacope_core.geometry.crops import crop_objects
from ttacope_core.networks.nocs import NocsNet, decode
from ttacope_core.networks.pose import PoseNet
from ttacope_core.segmentation.mask_rcnn import MaskRcnn
from ttacope_core.sources.writers import write_folder
from ttacope_core.synthesis.clips import CPU, render_clip
from ttacope_core.synthesis.demo import demo_clip
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.shapes.described import Description
from ttacope_core.training.augment import imperfect_masks
from ttacope_core.training.pose_labels import facing_frame, pose_labels
from ttacope_core.training.pose_loss import PoseObjective
from ttacope_core.training.run_files import RunFiles
from ttacope_core.training.segmenter_loss import SegmenterObjective
from ttacope_core.training.start import starting_network
from ttacope_core.training.synthetic import Synthetic

TINY = ["--device", "cpu", "--shapes", "2", "--batch", "2"]


@pytest.fixture(scope="module")
def synthetic():
    library = ShapeLibrary("test", 8)
    return Synthetic(library, Renderer(library, CPU, 0, 64), 0)


def train(network, folder, *options):
    return main(["train", network, "--output", str(folder), *TINY, *map(str, options)])


def test_the_facing_frame_is_a_rotation_that_changes_smoothly_with_the_axis():
    axes = torch.tensor(Rotation.random(500, random_state=0).as_matrix()[:, 2])
    axes = torch.cat([axes[axes[:, 2] < 0.9], torch.tensor([[0.0, 0.0, -1.0]])])
    frames, nudged = facing_frame(axes), facing_frame(torch.nn.functional.normalize(axes + 0.001))
    assert torch.allclose(frames.mT @ frames, torch.eye(3).double())
    assert torch.allclose(frames[..., 2], axes) and (frames.det() > 0).all()
    assert (frames - nudged).abs().max() < 0.02


def test_the_shipped_network_predicts_what_training_labels(synthetic):
    torch.manual_seed(0)
    batch = next(synthetic.closeups(32, "labels"))
    crops = crop_objects(batch.images, imperfect_masks(batch), batch.truth.hint)
    with torch.no_grad():
        apart = (decode(PoseNet.load()(crops).logits) - pose_labels(batch.truth, crops).nocs).norm(
            dim=2
        )
    assert apart[(batch.truth.label > 0) & (crops.depth_samples > 300)].median() < 0.04


@pytest.mark.parametrize("network_type", [PoseNet, MaskRcnn])
def test_the_losses_teach_a_random_network(synthetic, network_type):
    torch.manual_seed(0)
    network = starting_network(network_type, synthetic.library.spec, "random")
    if network_type is PoseNet:
        objective, batch = PoseObjective(network), next(synthetic.closeups(4, "fit"))
    else:
        objective, batch = SegmenterObjective(network), next(synthetic.scenes(1, "fit 1"))
    optimizer, history = torch.optim.Adam(network.parameters(), 5e-4), []
    for _ in range(15):
        history.append(sum(objective(batch).values()))
        optimizer.zero_grad()
        history[-1].backward()
        optimizer.step()
    assert all(parameter.grad is not None for parameter in network.parameters())
    assert history[-1] < 0.75 * history[0]


def test_a_run_resumes_logs_and_stops_at_its_budget(tmp_path):
    files = RunFiles(tmp_path, "pose")
    assert train("pose", tmp_path, "--steps", 2) == 0
    assert train("pose", tmp_path, "--steps", 3) == 0
    assert (files.progress().steps, files.progress().examples) == (3, 6)
    finished = files.weights.read_bytes()
    assert train("pose", tmp_path, "--steps", 3) == 0 and files.weights.read_bytes() == finished
    assert max(path.stat().st_size for path in tmp_path.glob("*.safetensors")) < 16 * 2**20
    events = EventAccumulator(str(tmp_path / "tensorboard/pose")).Reload()
    assert [event.step for event in events.Scalars("loss/nocs")] == [1, 2, 3]
    assert {"loss/consistency", "learning_rate"} <= set(events.Tags()["scalars"])
    assert train("pose", tmp_path, "--minutes", 0.03) == 0 and files.progress().seconds >= 1.8


def test_weights_that_are_not_a_runs_are_not_overwritten(tmp_path, capsys):
    PoseNet.load().save(path := tmp_path / "pose.safetensors")
    before = path.read_bytes()
    assert train("pose", tmp_path, "--steps", 1) == 1
    assert "another --output" in capsys.readouterr().err and path.read_bytes() == before


def test_a_terminated_run_saves_first(tmp_path):
    command = [sys.executable, "-m", "ttacope_core", "train", "pose", "-o", tmp_path, *TINY]
    with subprocess.Popen([*command, "--workers", "1"], stderr=subprocess.PIPE) as process:
        assert process.stderr.read(5) == b"\rpose"  # the progress bar: training has begun
        process.send_signal(signal.SIGTERM)
        assert b"interrupted" in process.communicate(timeout=120)[1]
    assert PoseNet.load(tmp_path / "pose.safetensors").spec == PoseNet.load().spec


def test_two_processes_share_a_run_under_torchrun(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--nnodes=1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = ["-m", "ttacope_core", "train", "both", "-o", tmp_path, "--steps", "2", *TINY]
    result = subprocess.run([*torchrun, *command], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("2 steps, 8 examples") == 2


def test_both_networks_train_on_a_frame_folder(tmp_path):
    write_folder(tmp_path / "frames", render_clip(0, 2, size=(240, 320)))
    assert train("both", tmp_path, "--data", tmp_path / "frames", "--steps", 2) == 0
    for network_type, term in ((NocsNet, "nocs"), (MaskRcnn, "mask")):
        events = EventAccumulator(str(tmp_path / "tensorboard" / network_type.KIND)).Reload()
        # The shipped weights fit these labels already, which they would not if those were wrong.
        assert 0 < events.Scalars(f"loss/{term}")[0].value < {"nocs": 3, "mask": 0.8}[term]


def test_labelled_frames_may_bring_a_new_category(tmp_path):
    jar = Description(name="jar", radii=[1, 1, 0.7], width=[0.08], height=[0.12]).kind()
    write_folder(tmp_path / "frames", render_clip(0, 1, objects=2, size=(240, 320), targets=[jar]))
    assert train("both", tmp_path, "--data", tmp_path / "frames", "--steps", 2) == 0
    for network_type in (PoseNet, MaskRcnn):
        *known, new = network_type.load(
            tmp_path / f"{network_type.KIND}.safetensors"
        ).spec.categories
        assert len(known) == 8 and (new.name, new.symmetries) == ("jar", ("continuous",))
        assert new.diagonals[0] < np.linalg.norm([0.08, 0.08, 0.12]) < new.diagonals[1]


def test_the_pose_network_trains_on_camera_and_real(tmp_path, data):
    sample = data / "nocs_sample"
    sets = ["--data", sample / "val", "--data", sample / "real_train"]
    assert train("pose", tmp_path, *sets, "--steps", 2) == 0
    assert RunFiles(tmp_path, "pose").progress().examples == 4


def test_a_new_category_loads_and_the_old_ones_survive(tmp_path):
    (meshes := tmp_path / "meshes").mkdir()
    trimesh.creation.cone(0.05, 0.15).export(meshes / "cone.ply")
    category = ["--category", "cone", meshes, "continuous"]
    assert train("both", tmp_path, *category, "--steps", 1) == 0
    weights = {kind: str(tmp_path / f"{kind}.safetensors") for kind in ("pose", "segmenter")}
    frame, labels = next(demo_clip())
    with Pipeline(Config().updated({"weights": weights})) as pipeline:
        assert pipeline.categories == (*PoseNet.load().spec.names, "cone")
        found = pipeline.process(replace(frame, instances=None))
    assert {one.category for one in found} == {one.category for one in labels}
    assert train("pose", tmp_path, "--steps", 2) == 1
