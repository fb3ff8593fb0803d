"""What adaptation does to the model. The faults are made here, so any shipped weights will do."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from ttacope_core import Config
from ttacope_core.adaptation import duplicate_views
from ttacope_core.adaptation.learner import Learner
from ttacope_core.adaptation.methods import loss_of
from ttacope_core.adaptation.objectives import AdaptationBatch
from ttacope_core.estimation.estimator import Estimator
from ttacope_core.io import tensor_file
from ttacope_core.networks.pose import PoseNet

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def source():
    return PoseNet.load()


@pytest.fixture(scope="module")
def batch(source, frames):
    crops = Estimator(Config(device="cpu"), source).estimate(frames[0]).crops
    return AdaptationBatch(crops, torch.ones(len(crops)))


def learner_for(source, **settings):
    return Learner(source, Config(precision="full").updated({"adaptation": settings}), CPU)


def changed(learner, role):
    tensors = learner.tensors()
    return {
        name
        for name in learner.source.state_dict()
        if not tensors[f"{role}.{name}"].equal(tensors[f"source.{name}"])
    }


@pytest.mark.parametrize("method", ["anchored", "tta-cope", "tent"])
def test_steps_lower_the_loss_and_leave_batch_norm_statistics(source, batch, method):
    learner = learner_for(source, method=method, learning_rate=1e-6)
    first, second = (learner.step(batch) for _ in range(2))
    assert second < first
    assert not any("running" in name for name in changed(learner, "student"))
    assert ("bins.weight" in changed(learner, "student")) == (method != "tent")
    assert ("encoder.norm.bias" in changed(learner, "student")) == (method != "anchored")


def test_the_teacher_follows_eq_4(source, batch):
    learner = learner_for(source, method="tta-cope", batch_norm="batch")
    learner.step(batch)
    assert any("running" in name for name in changed(learner, "teacher"))
    for name, before in source.state_dict().items():
        if before.is_floating_point():
            expected = 0.99 * before + 0.01 * learner.tensors()[f"student.{name}"]
            torch.testing.assert_close(
                learner.tensors()[f"teacher.{name}"], expected, atol=1e-7, rtol=1e-6
            )


@pytest.mark.parametrize("batch_norm", ["frozen", "batch"])
def test_a_step_that_is_not_finite_changes_nothing(source, batch, batch_norm):
    learner = learner_for(source, batch_norm=batch_norm)
    learner.step(batch)
    before = {name: tensor.clone() for name, tensor in learner.tensors().items()}
    learner.step(replace(batch, crops=replace(batch.crops, image=batch.crops.image * np.nan)))
    moved = {name for name, tensor in learner.tensors().items() if not tensor.equal(before[name])}
    assert {name for name in moved if "num_batches" not in name} == {"rejected"}


def test_padding_does_not_change_the_loss(source, batch):
    learner = learner_for(source)
    plain, padded = (
        loss_of(x, learner.networks_on(x.crops), learner.config) for x in (batch, batch.padded(3))
    )
    torch.testing.assert_close(padded, plain, atol=1e-4, rtol=0)


def test_a_stare_and_garbage_depth_teach_nothing(pipeline, frames):
    live, random = pipeline({"filter.categories": ["can"]}), np.random.default_rng(0)
    for index in range(duplicate_views.MAX_REPEATS + 3):
        noise = random.normal(1, 0.001, frames[0].depth.shape)
        live.process(replace(frames[0], depth=frames[0].depth * noise, stamp=index * 10**8))
    assert live.status().steps == duplicate_views.MAX_REPEATS
    assert live.status().learning.startswith("idle: no new view")
    for frame in frames[10:14]:
        live.process(replace(frame, depth=random.uniform(0.2, 2, frame.depth.shape)))
    assert live.status().steps == duplicate_views.MAX_REPEATS


def test_a_camera_that_moves_too_little_for_fused_labels_goes_on_learning(pipeline, frames):
    live = pipeline()
    for index, frame in enumerate([*frames[:5], *[frames[5]] * 4]):
        found = live.process(replace(frame, stamp=index * 10**8))
    assert min(one.views for one in found) > 1
    assert (live.status().steps, live.status().learning) == (9, "active")


@pytest.mark.parametrize(
    ("reason", "damage"),
    [
        ("fitted", lambda tensors, role: tensors[f"{role}.bins.weight"].zero_()),
        ("sizes", lambda tensors, role: tensors[f"{role}.extents.weight"][2].mul_(2)),
    ],
)
def test_the_guard_rolls_back_weights_and_optimiser(
    pipeline, frames, poses, tmp_path, reason, damage
):
    live, path = pipeline({"adaptation.guard.interval": 1}), tmp_path / "model"
    live.process(frames[0])
    live.save(path)
    tensors, details = tensor_file.read(path, "checkpoint")
    for role in ("student", "teacher"):
        damage(tensors, role)
    path.write_bytes(tensor_file.encode("checkpoint", tensors, details))
    live.load(path)
    remaining = iter(frames)
    while not live.status().rollbacks:
        live.process(next(remaining))
    assert reason in live.status().last_rollback
    live.save(path)
    tensors, _ = tensor_file.read(path, "checkpoint")
    path.unlink()
    assert not any(tensor.any() for name, tensor in tensors.items() if name.startswith("adam"))
    frame = next(remaining)
    assert poses(live, frame) == poses(pipeline({"adaptation.enabled": False}), frame)
