from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from ttacope_core import Config, Frame, InputError, Instances, Pipeline
from ttacope_core.compute.inference_copy import InferenceCopy
from ttacope_core.estimation.estimator import Estimator
from ttacope_core.estimation.sightings import SIGHTING, SURFACE_POINTS, distinct_rows
from ttacope_core.evaluation import recall
from ttacope_core.geometry.crops import Crops
from ttacope_core.networks.pose import PoseNet
from ttacope_core.sources import open_source
from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import CPU, Rig, render_clip, render_frame
from ttacope_core.synthesis.demo import demo_clip
from ttacope_core.synthesis.layout import Layout
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes import vessels
from ttacope_core.synthesis.shapes.catalogue import TARGETS, spec_of
from ttacope_core.synthesis.shifts import SHIFTS
from ttacope_core.training.start import starting_network

K = [[500, 0, 31.5], [0, 500, 31.5], [0, 0, 1]]
COLOR, DEPTH = np.zeros((64, 64, 3), np.uint8), np.ones((64, 64), np.float32)


@pytest.fixture(scope="module")
def estimator():
    return Estimator(Config(device="cpu"), PoseNet.load())


@pytest.fixture(scope="module")
def desk():
    frame, labels = next(demo_clip())
    return replace(frame, instances=None), labels


@pytest.fixture
def filtered(estimator):
    def estimate(frame, **settings):
        estimator.configure(Config().updated({"filter": settings}))
        return estimator.estimate(frame).objects

    yield estimate
    estimator.configure(Config())


def test_every_object_on_the_demo_desk_is_found(estimator, desk):
    scores = recall([desk[1]], [estimator.estimate(desk[0]).objects])
    assert len(desk[1]) == 8 and scores["10deg5cm"] == 100 and scores["false_per_frame"] == 0


def test_filters_select_without_changing_poses(filtered, desk):
    frame = desk[0]
    everything = filtered(frame)
    distances = sorted(np.linalg.norm(one.position) for one in everything)
    middle, score = (distances[3] + distances[4]) / 2, everything[2].score - 1e-4
    assert len(filtered(frame, max_range=middle)) == len(filtered(frame, min_range=middle)) == 4
    assert len(filtered(frame, min_score=score)) == 3
    assert [one.score for one in filtered(frame, max_objects=2)] == [
        o.score for o in everything[:2]
    ]
    (mug,) = filtered(frame, categories=["mug"])
    assert any(np.array_equal(mug.position, one.position) for one in everything)
    with pytest.raises(InputError, match="know no 'cup'"):
        filtered(frame, categories=["cup"])


@pytest.mark.parametrize("value", [0, np.nan, np.inf, -1])
@pytest.mark.parametrize("given", [False, True])
def test_without_depth_there_is_no_pose(estimator, value, given):
    frame, _ = next(demo_clip())
    frame = replace(
        frame, depth=frame.depth * 0 + value, instances=frame.instances if given else None
    )
    assert estimator.estimate(frame).objects == []


def shiny_can(lift=0.0):
    """A frame with no depth on its can, and the can's label."""
    kinds = [kind for kind in TARGETS if kind.name == "can"]
    rng, library = Rng("shiny"), ShapeLibrary("shiny 2", 1, kinds)
    layout = Layout(library, rng, 0.4)
    layout.add_resting(kinds[0], "lying" if lift is None else "upright", (0, 0))
    layout.add_room()
    can, *room = layout.placed
    can = replace(can, position=can.position + np.array([0, 0, lift or 0]))
    rig, camera = (
        Rig.draw(rng, (480, 640), "structured_light", SHIFTS["none"]),
        views.orbit(np.zeros(3), 0.8, 0, 0.7),
    )
    frame, (label,) = render_frame(Renderer(library, CPU, 0, 64), [can, *room], rig, camera, 0, 0)
    hole = cv2.dilate((frame.instances.ids == label.id).astype(np.uint8), np.ones((5, 5)))
    return replace(frame, depth=frame.depth * (hole == 0)), label


def test_a_masked_can_without_depth_is_placed_by_its_outline_on_the_table(estimator):
    frame, label = shiny_can()
    found = estimator.estimate(frame).objects
    assert recall([[label]], [found])["5deg2cm"] == 100 and not len(found[0].points)


@pytest.mark.parametrize("lift", [None, 0.3])
def test_one_that_lies_or_is_lifted_high_is_not(estimator, lift):
    assert estimator.estimate(shiny_can(lift)[0]).objects == []


def test_a_cup_has_no_heading_and_its_box_is_its_bodys(estimator):
    mug = next(kind for kind in TARGETS if kind.name == "mug")
    clip = render_clip(
        5, 4, objects=4, clutter=0, scene_frames=1, targets=[replace(mug, make=vessels.cup)]
    )
    cups = [one for frame, _ in clip for one in estimator.estimate(frame).objects]
    assert len(cups) > 12 and {one.symmetry for one in cups} == {"unknown_yaw"}
    assert np.mean([one.size[0] == one.size[1] for one in cups]) > 0.8


def test_six_category_weights_work_beside_the_shipped_segmenter(desk, tmp_path):
    spec = spec_of(TARGETS[:6])
    starting_network(PoseNet, spec, "shipped").save(tmp_path / "six")
    with Pipeline(Config().updated({"weights.pose": str(tmp_path / "six")})) as pipeline:
        assert sorted(one.category for one in pipeline.process(desk[0])) == list(spec.names)


def test_masks_that_are_empty_tiny_or_of_other_things_give_no_pose(estimator, desk):
    ids = np.zeros((480, 640), np.int64)
    ids[200:204, 300:304], ids[100:200, 100:200], ids[0, 0] = 2, 2**40, 4
    instances = Instances(ids, {1: "mug", 2: "mug", 2**40: "shoe", 4: "can"})
    assert estimator.estimate(replace(desk[0], instances=instances)).objects == []


def test_folding_batch_norm_keeps_the_outputs_and_follows_the_weights(estimator, desk):
    crops: Crops = estimator.estimate(desk[0]).crops[:2]
    network = PoseNet.load()
    frozen = InferenceCopy(network, torch.device("cpu"), "full")
    with torch.no_grad():
        before = frozen.network(crops).logits
        for tensor in network.state_dict().values():
            if tensor.is_floating_point():
                tensor *= 1.03
        frozen.refresh(network)
        assert torch.allclose(frozen.network(crops).logits, network(crops).logits, atol=0.01)
        assert not torch.allclose(before, network(crops).logits, atol=0.01)


def test_a_gripper_is_told_the_shape_the_long_side_and_the_mugs_body(estimator):
    kinds = [kind for kind in TARGETS if kind.name in ("bottle", "mug")]
    pairs = []
    for frame, labels in render_clip(11, 10, clutter=0, scene_frames=1, targets=kinds):
        for found in estimator.estimate(frame).objects:
            true = min(labels, key=lambda label: np.linalg.norm(label.position - found.position))
            pairs.append((true, found))
    assert {true.symmetry for true, _ in pairs} == {
        "none",
        "unknown_yaw",
        "continuous",
        "half_turn",
    }
    assert np.mean([true.symmetry == found.symmetry for true, found in pairs]) > 0.85
    ovals = [pair for pair in pairs if pair[0].symmetry == pair[1].symmetry == "half_turn"]
    long_sides = [abs(a.camera_from_object[:3, 0] @ b.camera_from_object[:3, 0]) for a, b in ovals]
    assert np.median(long_sides) > np.cos(np.radians(8))
    assert np.median([np.abs(a.size - b.size)[:2].max() for a, b in ovals]) < 0.008
    bodies = [(true.body, found.body) for true, found in pairs if true.body and found.body]
    assert np.median([np.linalg.norm(a.position - b.position) for a, b in bodies]) < 0.005
    assert np.median([abs(a.radius - b.radius) for a, b in bodies]) < 0.003


@pytest.mark.parametrize(
    ("sequences", "floors"),
    [
        ("real275*", {"found": 90, "5deg5cm": 75}),
        ("ho3d*", {"10deg5cm": 80}),
        ("ycbv*", {"found": 95}),
    ],
)
def test_real_frames(data, sequences, floors):
    labels, poses = [], []
    with Pipeline(Config().updated({"adaptation.enabled": False})) as pipeline:
        for source in map(open_source, sorted(data.glob(f"sequences/{sequences}"))):
            pipeline.forget_tracks()
            poses += [pipeline.process(frame) for frame in source]
            labels += [record.objects for record in source.labels()]
    scores = recall(labels, poses)
    assert all(scores[name] >= floor for name, floor in floors.items()), scores


def test_an_office_without_targets_gives_next_to_none(data, estimator):
    frames = list(open_source(data / "sequences/tum_office_rotation"))[::2]
    names = [one.category for frame in frames for one in estimator.estimate(frame).objects]
    # It has a cup, and many books and cartons.
    assert sum(name not in ("mug", "box") for name in names) / len(frames) <= 0.1


def test_depth_in_millimetres_and_a_flat_k_mean_the_same():
    frame = Frame(COLOR[:, ::-1], np.full((64, 64), 1000, ">u2"), np.ravel(K).tolist())
    assert np.allclose(frame.depth, 1) and frame.K.tolist() == K


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((COLOR / 255, DEPTH, K), "uint8 RGB"),
        ((COLOR, DEPTH[:32], K), "aligned"),
        ((COLOR, DEPTH.astype(np.uint8), K), "float metres or uint16"),
        ((COLOR, DEPTH, np.zeros(9)), "fx, fy > 0"),
        ((COLOR, DEPTH, np.transpose(K)), "fx 0 cx"),
        ((COLOR, DEPTH, np.eye(3)), "focal length"),
        ((COLOR, DEPTH, [500, 500, 32, 32]), "nine numbers"),
        ((np.zeros((64, 5000, 3), np.uint8), DEPTH, K), "4096"),
    ],
)
def test_a_bad_frame_names_its_fault(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Frame(*arguments)


def test_a_piece_of_an_object_is_not_a_second_object_but_a_bowl_in_a_bowl_is():
    def cylinder(category, width, height):
        found, angles = np.zeros(1, SIGHTING), np.linspace(0, 20, SURFACE_POINTS)
        found["category"], found["trusted"], found["score"] = category, True, height
        found["box"] = [(0, 0, height / 2), (0, 0, 1), (1, 0, 0), (width, width, height)]
        ring = np.c_[np.cos(angles), np.sin(angles)] * width / 2
        found["surface"] = np.c_[ring, angles / 20 * height]
        return found

    assert distinct_rows(np.r_[cylinder("can", 0.07, 0.03), cylinder("can", 0.07, 0.12)]) == [1]
    assert distinct_rows(np.r_[cylinder("bowl", 0.1, 0.05), cylinder("bowl", 0.2, 0.08)]) == [1, 0]
