"""The CPU's short cuts, 8-bit convolutions and followed masks, give the plain path's poses."""

from copy import deepcopy
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn

from ttacope_core import Config, Frame
from ttacope_core.compute.inference_copy import InferenceCopy
from ttacope_core.compute.integer import IntegerConv, has_integer_convolutions
from ttacope_core.estimation.estimator import Estimator
from ttacope_core.networks.nocs import decode
from ttacope_core.networks.pose import PoseNet
from ttacope_core.segmentation.segmenter import Segmenter
from ttacope_core.synthesis.demo import demo_clip

needs_vnni = pytest.mark.skipif(not has_integer_convolutions(), reason="needs a CPU with VNNI")


@pytest.fixture(scope="module")
def clip():
    return [frame for frame, _ in islice(demo_clip(120), 8)]


@pytest.fixture(scope="module")
def frames(clip):
    return [replace(frame, instances=None) for frame in clip]


@pytest.fixture(scope="module")
def plain(frames):
    estimator = estimator_with({"precision": "full", "tracking.follow_masks": "never"})
    return [estimator.estimate(frame) for frame in frames]


@pytest.fixture
def segmented(monkeypatch):
    """The stamps of the frames that the segmenter has run on."""
    stamps, detect = [], Segmenter._detect

    def counted(self, frame, *arguments):
        stamps.append(frame.stamp)
        return detect(self, frame, *arguments)

    monkeypatch.setattr(Segmenter, "_detect", counted)
    return stamps


def estimator_with(settings):
    return Estimator(Config(device="cpu").updated(settings), PoseNet.load())


def names(estimates):
    return sorted(one.category for one in estimates.objects)


def without(frame, category):
    """The frame with the object's pixels taken from the table below it."""
    number = next(key for key, name in frame.instances.categories.items() if name == category)
    rows, columns = np.nonzero(frame.instances.ids == number)
    color, depth = frame.color.copy(), frame.depth.copy()
    box = np.s_[rows.min() - 4 : rows.max() + 4, columns.min() - 4 : columns.max() + 4]
    color[box], depth[box] = color[rows.max() + 8, columns[0]], np.percentile(depth[box], 95)
    return replace(frame, color=color, depth=depth, instances=None)


@needs_vnni
@pytest.mark.parametrize("seed", range(12))
def test_an_integer_convolution_is_close_to_the_exact_one_over_any_range(seed):
    torch.manual_seed(seed)
    conv = nn.Conv2d(32, 48, 3, 1 + seed % 2, 1, bias=seed % 4 > 1).requires_grad_(False)
    conv.weight *= torch.logspace(-3, 0, 48).view(-1, 1, 1, 1)
    features = torch.randn(1 + seed % 3, 32, 9, 13) * 10.0 ** (seed % 5 - 2)
    features = (features, features.relu(), -features.abs())[seed % 3]
    integer = IntegerConv(conv)
    integer.pack()
    exact = conv(features)
    error = (integer(features) - exact).square().sum((0, 2, 3)) / exact.square().sum((0, 2, 3))
    assert error.sqrt().max() < 0.03
    assert torch.allclose(integer(features * 0), conv(features * 0))


@needs_vnni
def test_integer_convolutions_follow_the_weights(plain):
    crops, network = plain[0].crops[:2], PoseNet.load().requires_grad_(False)
    frozen = InferenceCopy(network, torch.device("cpu"), "auto", integers=True)
    before = decode(frozen.network(crops).logits)
    network.up4[0].weight.mul_(-1)
    frozen.refresh(network)
    exact = decode(network(crops).logits)
    error = (decode(frozen.network(crops).logits) - exact).abs().median()
    assert error < (before - exact).abs().median() / 5


@needs_vnni
def test_features_that_are_not_finite_stay_so():
    integer = IntegerConv(nn.Conv2d(32, 8, 3).requires_grad_(False))
    integer.pack()
    for value in (torch.nan, torch.inf):
        features = torch.ones(1, 32, 3, 3)
        features[0, 0, 0, 0] = value
        assert not integer(features).isfinite().any()


def test_the_defaults_segment_less_and_agree_with_the_plain_path(frames, plain, segmented):
    estimator, degrees, metres = estimator_with({}), [], []
    for frame, expected in zip(frames, plain, strict=True):
        found = estimator.estimate(frame)
        assert names(found) == names(expected) and len(found.objects) == 6
        for one in expected.objects:
            twin = next(other for other in found.objects if other.category == one.category)
            metres.append(np.linalg.norm(twin.position - one.position))
            cosine = twin.camera_from_object[:3, 2] @ one.camera_from_object[:3, 2]
            degrees.append(np.degrees(np.arccos(min(cosine, 1))))
    assert np.median(degrees) < 1 and np.median(metres) < 0.002
    assert max(degrees) < 5 and max(metres) < 0.01
    assert 2 <= len(segmented) <= len(frames) / 2


def test_without_adaptation_dropped_frames_change_nothing(frames):
    every, last = (estimator_with({"adaptation.enabled": False}) for _ in range(2))
    ours = [every.estimate(frame) for frame in frames[:3]][-1].objects
    theirs = last.estimate(frames[2]).objects
    assert ours and np.array_equal([o.position for o in ours], [o.position for o in theirs])


@pytest.mark.parametrize("category", ["mug", "can", "bowl"])
def test_an_object_that_comes_or_goes_is_noticed_in_that_frame(clip, frames, category):
    estimator = estimator_with({})
    assert category not in names(estimator.estimate(without(clip[0], category)))
    assert category in names(estimator.estimate(frames[1]))
    assert category not in names(estimator.estimate(without(clip[2], category)))


def test_masks_are_not_carried_into_an_unrelated_frame(frames, segmented):
    first, second = frames[:2]
    others = [
        replace(second, stamp=None),
        replace(second, stamp=first.stamp),
        replace(second, stamp=first.stamp - 1),
        replace(second, stamp=first.stamp + 10**9),
        replace(second, frame_id="other"),
        replace(second, depth=second.depth * 0),
        Frame(second.color[:-8], second.depth[:-8], second.K, second.stamp, second.frame_id),
    ]
    estimator = estimator_with({})
    for other in others:
        estimator.estimate(first)
        segmented.clear()
        estimator.estimate(other)
        assert segmented == [other.stamp]


def test_an_empty_scene_is_followed_too(frames, segmented):
    estimator = estimator_with({})
    for frame in frames[:2]:
        wall = replace(frame, color=frame.color * 0, depth=frame.depth * 0 + 2)
        assert estimator.estimate(wall).objects == []
    assert len(segmented) == 1 and len(estimator.estimate(frames[2]).objects) == 6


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
