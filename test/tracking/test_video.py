"""Tracking through the whole pipeline, with the shipped networks and rendered or real video."""

from dataclasses import replace

import numpy as np
import pytest

from ttacope_core.evaluation import recall
from ttacope_core.sources import open_source
from ttacope_core.synthesis import views
from ttacope_core.synthesis.shapes.catalogue import TARGETS
from ttacope_core.synthesis.waving import render_waving

KINDS = {kind.name: kind for kind in TARGETS}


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
