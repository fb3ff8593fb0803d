from dataclasses import replace

import numpy as np
import pytest

from ttacope_core import Config, InputError, Pipeline
from ttacope_core.manipulation.keep_out import Capsule, KeepOut, Workspace


def categories(objects):
    return {item.category for item in objects}


def label(labels, category):
    return next(item for item in labels if item.category == category)


def around(item, radius):
    half = item.camera_from_object[:3, 2] * item.size[2] / 2
    return Capsule(item.position - half, item.position + half, radius)


def test_only_what_is_in_the_workspace_is_published_even_from_memory(pipeline, desk_clip):
    for frame, _ in desk_clip[:4]:
        everything = pipeline.process(frame)
    frame = desk_clip[4][0]
    left = Workspace(np.linalg.inv(frame.world_from_camera), (-1, 0.1, 0), (1, 1, 1))
    assert categories(everything) > {"bottle", "mug", "plate"}
    inside = pipeline.process(replace(frame, keep_out=KeepOut(left)))
    assert categories(inside) == {"bottle", "mug", "plate"}


def test_a_part_of_the_robot_is_no_object_but_what_it_holds_is(pipeline, desk_clip):
    frame, labels = desk_clip[0]
    frame, can = replace(frame, instances=None, stamp=None), label(labels, "can")
    arm = [around(label(labels, "bottle"), 0.08), around(can, 0.08)]
    everything = categories(pipeline.process(frame))
    bare = pipeline.process(replace(frame, keep_out=KeepOut(robot=arm)))
    assert everything - categories(bare) == {"bottle", "can"}
    assert categories(pipeline.single_views) == categories(bare)
    grip = Capsule(can.position, can.position, 0.07)
    holding = pipeline.process(replace(frame, keep_out=KeepOut(robot=arm, grips=[grip])))
    assert everything - categories(holding) == {"bottle"}


def test_nothing_is_learned_from_what_is_kept_out(desk_clip):
    frame, labels = desk_clip[0]
    frame = replace(frame, stamp=None, world_from_camera=None)
    robot = KeepOut(robot=[around(item, 0.3) for item in labels])
    with Pipeline(Config().updated({"adaptation.interval": 1})) as pipeline:
        assert not pipeline.process(replace(frame, keep_out=robot))
        assert pipeline.status().steps == 0
        pipeline.process(frame)
        assert pipeline.status().steps == 1


def test_a_capsule_holds_the_points_near_its_line():
    rng = np.random.default_rng(0)
    (start, end), points = rng.normal(size=(2, 3)), rng.normal(size=(500, 3))
    distances = np.linalg.norm(points[:, None] - np.linspace(start, end, 2000), axis=2).min(1)
    assert (Capsule(start, end, 0.8).contains(points) == (distances < 0.8)).all()


def test_bad_shapes_are_refused():
    with pytest.raises(InputError, match="workspace is empty"):
        Workspace(np.eye(4), (0, 0, 1), (1, 1, 0))
    with pytest.raises(InputError, match="finite"):
        Capsule(np.zeros(3), np.full(3, np.nan), 0.1)
