import re
from dataclasses import replace

import pytest

from ttacope_core import Config, InputError, Instances, Pipeline
from ttacope_core.evaluation import recall
from ttacope_core.sources import open_source
from ttacope_core.tracking.names import MAX_STEMS, Names


def renamed(frame, **names):
    """With only these categories' masks, under new names."""
    own = frame.instances.categories.items()
    masks = Instances(frame.instances.ids, {key: names[name] for key, name in own if name in names})
    return replace(frame, instances=masks)


def test_known_categories_match_in_any_case_and_a_cup_is_a_mug(pipeline, desk_clip):
    found = pipeline.process(renamed(desk_clip[0][0], bowl="Bowl", mug="CUP", can=" can "))
    assert sorted(item.category for item in found) == ["bowl", "can", "mug"]


def test_other_names_get_boxes_that_are_tracked_like_the_rest(pipeline, desk_clip):
    names = {"can": "Tin of soup/ü", "box": "carton", "bowl": "碗", "mug": "mug"}
    seen = [pipeline.process(renamed(frame, **names)) for frame, _ in desk_clip[:4]]
    assert len({frozenset((item.id, item.name) for item in objects) for objects in seen}) == 1
    assert all(item.stable for item in seen[-1])
    stems = {item.category: item.name.rpartition("_")[0] for item in seen[-1]}
    assert stems == {
        "Tin of soup/ü": "Tin_of_soup_u",
        "carton": "carton",
        "碗": "object",
        "mug": "mug",
    }
    labels = [
        replace(x, category=names[x.category]) for x in desk_clip[3][1] if x.category in names
    ]
    scores = recall([labels], [seen[-1]])
    assert scores["iou50"] == scores["10deg2cm"] == 100

    # With no mask for it, the depth in its box keeps a track going.
    later = pipeline.process(renamed(desk_clip[4][0], mug="mug"))
    assert {item.id for item in seen[-1]} == {item.id for item in later if item.seen}
    assert pipeline.process(replace(desk_clip[4][0], instances=None))


def test_other_names_are_not_learned_and_do_not_upset_the_refiner(desk_clip):
    config = Config().updated({"adaptation.interval": 1, "refinement.enabled": True})
    with Pipeline(config) as pipeline:
        for frame, _ in desk_clip[:4]:
            assert pipeline.process(renamed(frame, can="tin"))
        assert pipeline.status().steps == 0


def test_a_mask_without_depth_gets_no_pose(pipeline, desk_clip):
    frame = renamed(desk_clip[0][0], can="tin")
    assert not pipeline.process(replace(frame, depth=frame.depth * (frame.instances.ids == 0)))


@pytest.mark.parametrize("name", ["", " ", "x" * 101, "a\0b"])
def test_a_name_that_cannot_be_published_is_refused(pipeline, desk_clip, name):
    with pytest.raises(InputError, match="a category must be 1 to 100 characters"):
        pipeline.process(renamed(desk_clip[0][0], can=name))


def test_frame_names_are_safe_distinct_and_from_a_bounded_set():
    names, texts = Names(), ["/base link", "base_link", "../..", "a\nb", "é" * 100]
    taken = [names.take(text) for text in texts + [f"thing {n}" for n in range(2 * MAX_STEMS)]]
    assert all(re.fullmatch(r"[A-Za-z0-9]\w{0,46}", name, re.ASCII) for name in taken)
    assert len(set(taken)) == len(taken)
    assert len({name.rpartition("_")[0] for name in taken}) <= MAX_STEMS + 1


def test_real_cans_boxes_and_plates_under_unknown_names(pipeline, data):
    names = {"can": "tin", "box": "carton", "plate": "dish"}
    source = open_source(data / "sequences/hots_tabletop", masks=True)
    truth = {line.frame: line.objects for line in source.labels()}
    labels, poses = [], []
    for frame in source:
        wanted = [item for item in truth[frame.name] if item.category in names]
        labels.append([replace(item, category=names[item.category]) for item in wanted])
        poses.append(pipeline.process(renamed(frame, **names)))
    scores = recall(labels, poses)
    assert scores["found"] >= 95
    assert scores["iou50"] >= 65
