"""Tracking through the whole pipeline, with the shipped networks and rendered or real video."""

from dataclasses import replace

import numpy as np
import pytest

from ttacope_core import Config, Instances, Pipeline
from ttacope_core.estimation.estimator import Estimator
from ttacope_core.evaluation import recall
from ttacope_core.geometry.oriented_boxes import box_of, lengths
from ttacope_core.sources import open_source
from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import CPU, Rig, render_frame
from ttacope_core.synthesis.layout import Layout
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import TARGETS
from ttacope_core.synthesis.shifts import SHIFTS
from ttacope_core.synthesis.waving import render_waving

KINDS = {kind.name: kind for kind in TARGETS}


def assert_right(objects, labels):
    """By the axis and the body, as the mug's handle is hidden."""
    assert sorted(one.category for one in objects) == sorted(one.category for one in labels)
    truth = {label.category: box_of(label) for label in labels}
    for one in objects:
        centre, axis = lengths(box_of(one) - truth[one.category])[:2]
        assert centre < 0.01 and axis < np.radians(5)


class Table:
    """A bottle, a can and a mug, of which any can be put anywhere, before a camera at 15 Hz."""

    def __init__(self):
        rng, library = Rng("video 1"), ShapeLibrary("video 1", 1)
        layout = Layout(library, rng, 0.5)
        for index, name in enumerate(("bottle", "can", "mug")):
            layout.add_resting(KINDS[name], "upright", (0, 0.3 * index))
        self.things = {one.entry.kind.name: one for one in layout.placed}
        layout.add_room()
        self.room, self.renderer = layout.placed[3:], Renderer(library, CPU, 0, 64)
        self.rig, self.index = Rig.draw(rng, (240, 320), "structured_light", SHIFTS["none"]), 0

    def __call__(self, masks=None, aim=0.05, roll=0.0, azimuth=0.0, **places):
        """`masks` is None for the segmenter's, or else names those that are given."""
        placed = [
            replace(self.things[name], position=np.array([0, y, self.things[name].position[2]]))
            for name, y in places.items()
        ]
        camera, self.index = (
            views.orbit(np.array([0, 0, aim]), 0.55, azimuth, 0.6, roll),
            self.index + 1,
        )
        frame, self.labels = render_frame(
            self.renderer, placed + self.room, self.rig, camera, 0, self.index * 10**9 // 15
        )
        named = {
            key: name for key, name in frame.instances.categories.items() if name in (masks or ())
        }
        return replace(
            frame, instances=None if masks is None else Instances(frame.instances.ids, named)
        )


@pytest.fixture(scope="module")
def table():
    return Table()


@pytest.fixture(scope="module")
def shared_pipeline():
    with Pipeline(Config(device="cpu").updated({"adaptation.enabled": False})) as pipeline:
        yield pipeline


@pytest.fixture
def pipeline(shared_pipeline):
    shared_pipeline.forget_tracks()
    return shared_pipeline


def test_one_detection_is_enough_to_follow_an_object_but_not_to_trust_it(pipeline, table):
    (first,) = pipeline.process(table(["bottle"], bottle=0))
    for y in [0, 0, 0, 0.01, 0.025, 0.045, 0.065]:
        (found,) = pipeline.process(table([], bottle=y))
        assert (found.id, found.seen, found.stable) == (first.id, True, False)
        assert recall([table.labels], [[found]])["10deg2cm"] == 100
        assert found.size == pytest.approx(first.size, abs=0.004)


def test_a_track_slides_neither_onto_its_neighbour_nor_onto_the_table(pipeline, table):
    for _ in range(3):
        assert len(pipeline.process(table(["can"], can=0, mug=0.1))) == 1
    for _ in range(3):
        assert pipeline.process(table([], mug=0.1)) == []


def test_a_track_does_not_slide_onto_the_hand_that_held_it(pipeline):
    clip, empty = (
        list(render_waving(3, 4, KINDS["bottle"], (240, 320), hidden=x)) for x in (False, True)
    )
    assert len(pipeline.process(clip[0][0])) == 1
    for frame, _ in empty[1:]:
        assert [one for one in pipeline.process(frame) if one.seen] == []


@pytest.mark.parametrize("given", [False, True])
def test_a_can_that_is_swapped_for_a_mug_gives_a_new_track(pipeline, table, given):
    masks = ["can", "mug"] if given else None
    for _ in range(5):
        (can,) = pipeline.process(table(masks, can=0))
    track = [pipeline.process(table(masks, mug=0)) for _ in range(5)]
    assert can.category == "can" and can.stable
    for (found,) in track[0 if given else 3 :]:
        assert found.category == "mug" and found.id != can.id


def test_a_bottle_that_the_edge_cuts_keeps_its_category_and_size(pipeline, table):
    for _ in range(4):
        (whole,) = pipeline.process(table(bottle=0))
    frames = [table(bottle=0, aim=aim) for aim in np.linspace(0, -0.16, 7)]
    for frame in frames:
        (found,) = pipeline.process(frame)
        assert found.id == whole.id and found.size == pytest.approx(whole.size, abs=0.01)
        assert frame.world_from_camera[:3] @ [*found.position, 1] == pytest.approx(
            [0, 0, whole.size[2] / 2], abs=0.01
        )
    for found in pipeline.process(frame := table(bottle=0, aim=-0.19)):
        assert frame.world_from_camera[:3] @ [*found.position, 1] == pytest.approx(
            [0, 0, whole.size[2] / 2], abs=0.01
        )
    pipeline.forget_tracks()
    assert all(one.score <= 0.5 and not one.stable for one in pipeline.process(frames[-1]))


@pytest.mark.parametrize("degrees", [60, 90, 180, 270])
def test_the_cameras_roll_does_not_matter(pipeline, table, degrees):
    frame = table(roll=np.radians(degrees), bottle=-0.13, can=0, mug=0.13)
    found = pipeline.process(replace(frame, stamp=None, world_from_camera=None))
    assert len(found) == 3 and recall([table.labels], [found])["5deg5cm"] == 100


@pytest.fixture
def estimated(monkeypatch):
    """How many crops the networks have been given, call by call."""
    counts, sight = [], Estimator._sight

    def counted(self, images, found):
        counts.append(len(found))
        return sight(self, images, found)

    monkeypatch.setattr(Estimator, "_sight", counted)
    return counts


@pytest.mark.parametrize("odometry", [True, False])
def test_between_keyframes_still_objects_are_checked_and_not_estimated(
    pipeline, table, estimated, odometry
):
    for step in range(16):
        frame = table(azimuth=0.012 * step, bottle=-0.13, can=0, mug=0.13)
        if step == 4:
            estimated.clear()
        found = pipeline.process(frame if odometry else replace(frame, world_from_camera=None))
        assert [(one.seen, one.last_seen) for one in found] == [(True, frame.stamp)] * 3
        assert_right(found, table.labels)
    assert sum(estimated) < 12 * 3 * 0.7


@pytest.mark.parametrize("wait", [5, 6, 7])
def test_between_keyframes_what_moves_goes_or_comes_is_noticed(pipeline, table, wait):
    for _ in range(wait):
        pipeline.process(table(bottle=-0.13, can=0, mug=0.13))
    assert_right(pipeline.process(table(bottle=-0.145, mug=0.13)), table.labels)
    counts = [len(pipeline.process(table(bottle=-0.145, can=0, mug=0.13))) for _ in range(4)]
    assert counts[-1] == 3


def test_forgetting_ends_remembered_objects(pipeline, table):
    for _ in range(4):
        pipeline.process(table(["can"], can=0))
    away = replace(table([]), world_from_camera=views.orbit(np.array([3, 0, 0]), 0.5, 0, 0.6))
    assert [
        (one.seen, one.stable) for one in pipeline.process(replace(away, stamp=away.stamp + 10**11))
    ] == [(False, True)]
    pipeline.forget_tracks()
    assert pipeline.process(replace(away, stamp=away.stamp + 2 * 10**11)) == []


def test_a_real_bottle_keeps_one_id_in_a_gripper(pipeline, data):
    source = open_source(data / "sequences" / "gripper_bottle")
    clip = [source.sample(index) for index in range(60, 100)]
    poses = [pipeline.process(frame) for frame, _ in clip]
    assert recall([labels for _, labels in clip], poses)["10deg5cm"] >= 95
    assert len({one.id for some in poses for one in some if one.category == "bottle"}) == 1
    assert not [one for some in poses for one in some if one.category == "mug"]
