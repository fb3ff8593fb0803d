"""The fast paths give the plain path's poses: 16 bits, and a shared encoder."""

from copy import deepcopy
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from ttacope_core import Config
from ttacope_core.estimation.estimator import Estimator
from ttacope_core.networks.pose import PoseNet
from ttacope_core.synthesis.demo import demo_clip


@pytest.fixture(scope="module")
def clip():
    return [frame for frame, _ in islice(demo_clip(120), 3)]


@pytest.fixture(scope="module")
def frames(clip):
    return [replace(frame, instances=None) for frame in clip]


@pytest.fixture(scope="module")
def plain(frames):
    estimator = estimator_with({"precision": "full"})
    return [estimator.estimate(frame) for frame in frames]


def estimator_with(settings):
    return Estimator(Config(device="cpu").updated(settings), PoseNet.load())


def names(estimates):
    return sorted(one.category for one in estimates.objects)


def test_the_default_precision_agrees_with_the_plain_path(frames, plain):
    estimator, degrees, metres = estimator_with({}), [], []
    for frame, expected in zip(frames, plain, strict=True):
        found = estimator.estimate(frame)
        assert names(found) == names(expected) and len(found.objects) == 8
        for one in expected.objects:
            twin = next(other for other in found.objects if other.category == one.category)
            metres.append(np.linalg.norm(twin.position - one.position))
            cosine = twin.camera_from_object[:3, 2] @ one.camera_from_object[:3, 2]
            degrees.append(np.degrees(np.arccos(min(cosine, 1))))
    assert np.median(degrees) < 1 and np.median(metres) < 0.002
    assert max(degrees) < 5 and max(metres) < 0.01


def test_a_shared_encoder_changes_no_pose_and_is_replaced_with_its_teacher(frames):
    frame = replace(frames[0], stamp=None)
    shared, separate, earlier = estimator_with({}), estimator_with({}), None
    for gain in (1.0, 1.05):
        teacher = PoseNet.load().requires_grad_(False)
        teacher.encoder.layer2[0].conv1.weight.mul_(gain)
        student = deepcopy(teacher)
        for _ in range(2):
            student.up4[0].weight.mul_(0.95)
            teacher.up8[0].weight.mul_(0.95)
            shared.use_weights(teacher, student, same_encoder=True)
            separate.use_weights(teacher, student)
            ours, theirs = (
                [one.position for one in estimator.estimate(frame).objects]
                for estimator in (shared, separate)
            )
            assert ours and np.array_equal(ours, theirs) and not np.array_equal(ours, earlier)
            earlier = ours
