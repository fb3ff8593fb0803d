"""The paper's network in training, in the pipeline and in files."""

import os
import sys
from math import inf

import pytest
import torch

from ttacope_core import Config, Pipeline
from ttacope_core.errors import InputError
from ttacope_core.io import tensor_file
from ttacope_core.networks.nocs import DefaultNet
from ttacope_core.networks.paper import PaperNet
from ttacope_core.networks.pose import PoseNet
from ttacope_core.networks.sparse import TorchVoxels
from ttacope_core.training.paper import LEARNING_RATE, PaperBudget
from ttacope_core.training.run_files import Progress


def started(weights, **settings):
    eager = {"method": "tta-cope", "interval": 1, "learning_rate": 1e-6}
    chosen = {"device": "cpu", "weights": {"pose": str(weights), **settings}, "adaptation": eager}
    return Pipeline(Config().updated({**chosen, "tracking.enabled": False}))


def pose(pipeline, frame):
    (found,) = pipeline.process(frame)
    return [*found.position, *found.orientation, *found.size]


def test_it_adapts_and_its_checkpoint_loads_over_the_default_network(
    paper_weights, bowl_clip, tmp_path
):
    (frame, (label,)), path = bowl_clip[0], tmp_path / "adapted.safetensors"
    with started(paper_weights) as pipeline:
        before = pose(pipeline, frame)
        assert pipeline.status().steps == 1
        pipeline.configure(pipeline.config.updated({"adaptation.enabled": False}))
        after = pose(pipeline, frame)
        pipeline.save(path)
    assert before[:3] == pytest.approx(label.position, abs=0.1)
    assert after != before

    saved = tensor_file.read(path, "checkpoint")[0]
    for name in ("encoder.conv1.weight", "unet.stem.kernel"):
        assert not saved[f"student.{name}"].equal(saved[f"source.{name}"])
    with Pipeline(Config().updated({"device": "cpu", "adaptation.enabled": False})) as other:
        other.load(path)
        assert pose(other, frame) == pytest.approx(after, abs=1e-6)
    path.unlink()  # it is large


@pytest.mark.skipif(
    not os.environ.get("TTACOPE_TEST_MINKOWSKI"),
    reason="install MinkowskiEngine and set TTACOPE_TEST_MINKOWSKI=1",
)
def test_one_file_runs_and_adapts_alike_on_both_backends(paper_weights, bowl_clip, monkeypatch):
    runs = []
    for backend in ("torch", "minkowski"):
        if backend == "minkowski":
            monkeypatch.setattr(TorchVoxels, "convolve", None)  # so that it cannot stand in
        with started(paper_weights, sparse_backend=backend) as pipeline:
            runs.append([x for frame, _ in bowl_clip[:2] for x in pose(pipeline, frame)])
            assert pipeline.status().steps == 2
    assert runs[1] == pytest.approx(runs[0], abs=1e-4)


def test_a_missing_engine_is_named(paper_weights, monkeypatch):
    monkeypatch.delitem(sys.modules, "ttacope_core.networks.sparse_engine", raising=False)
    monkeypatch.setitem(sys.modules, "MinkowskiEngine", None)
    with pytest.raises(InputError, match="needs MinkowskiEngine"):
        started(paper_weights, sparse_backend="minkowski")


def test_a_file_that_names_no_architecture_holds_the_default_one(tmp_path):
    shipped, path = PoseNet.load(), tmp_path / "pose.safetensors"
    details = {"spec": shipped.spec.model_dump(exclude={"architecture"})}
    path.write_bytes(tensor_file.encode("pose weights", shipped.state_dict(), details))
    assert isinstance(PoseNet.load(path), DefaultNet)


def test_the_preset_trains_both_branches_and_is_not_mixed_with_the_default(
    command, paper_weights, bowl_folder, tmp_path
):
    train = ["train", "pose", "--data", bowl_folder, "--batch", 2, "--output", tmp_path]
    from_paper = ["--init", paper_weights, "--steps", 1]
    assert "holds the paper network" in command(*train, *from_paper, status=1)
    command(*train, *from_paper, "--preset", "paper")
    trained = PoseNet.load(tmp_path / "pose.safetensors")
    assert isinstance(trained, PaperNet)
    start, end = PoseNet.load(paper_weights).state_dict(), trained.state_dict()
    for name in ("encoder.conv1.weight", "unet.stem.kernel"):
        # Adam's first step is as long as its rate, of which there is no warm-up.
        moved = (end[name] - start[name]).abs()
        torch.testing.assert_close(moved.median().item(), LEARNING_RATE, rtol=0.3, atol=0)
    assert "with --preset paper" in command(*train, "--steps", 2, status=1)
    assert "pose network alone" in command("train", "both", "--preset", "paper", status=1)


def test_the_rate_falls_at_the_steps_that_the_paper_gives():
    budget, steps = PaperBudget(inf, inf, 1e-4), (0, 14_999, 15_000, 30_000, 45_000, 400_000)
    rates = [budget.rate(Progress(steps=count)) for count in steps]
    assert rates == pytest.approx([1e-4, 1e-4, 6e-5, 3e-5, 1e-5, 1e-6])
