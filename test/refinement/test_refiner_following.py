"""The refiner in the pipeline, on objects that are detected once and that seeding has lost."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from ttacope_core import Config, Pipeline
from ttacope_core.errors import InputError
from ttacope_core.estimation.sightings import sightings_of
from ttacope_core.evaluation import recall
from ttacope_core.frame import Instances
from ttacope_core.networks.pose import PoseNet
from ttacope_core.networks.weights import SHIPPED
from ttacope_core.refinement.meshes import model_for, read_models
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
from ttacope_core.tracking import tracker

CAMERA = next(kind for kind in TARGETS if kind.name == "camera")
SIZE = (240, 320)
ON = Config(device="cpu").updated({"adaptation.enabled": False, "refinement.enabled": True})


@pytest.fixture(scope="module")
def shared_pipeline():
    with Pipeline(ON) as pipeline:
        yield pipeline


@pytest.fixture(autouse=True)
def without_seeding(monkeypatch):
    monkeypatch.setattr(tracker, "MAX_SEEDS", 0)


@pytest.fixture
def pipeline(shared_pipeline):
    shared_pipeline.configure(ON)
    shared_pipeline.forget_tracks()
    return shared_pipeline


@pytest.fixture(scope="module")
def waving():
    return list(render_waving(104, 9, CAMERA, SIZE))


@pytest.fixture(scope="module")
def table():
    """Gives the frame of a number, with a camera at a place on the table; and the camera's mesh."""
    rng, library = Rng("table"), ShapeLibrary("refiner table", 1, [CAMERA])
    renderer, layout = Renderer(library, CPU, 0, 64), Layout(library, rng, 0.4)
    layout.add_resting(CAMERA, "upright", (0.0, 0.0))
    layout.add_room()
    rig = Rig.draw(rng, SIZE, "structured_light", SHIFTS["none"])
    viewpoint, (one, *room) = views.orbit(np.zeros(3), 0.6, 0, 0.6), layout.placed

    def frame(index, aside=0.0):
        there = (
            [] if aside is None else [replace(one, position=one.position + np.eye(3)[1] * aside)]
        )
        return render_frame(renderer, there + room, rig, viewpoint, index, index * 10**9 // 30)

    return frame, library.corners(one.entry) * one.scale


def undetected(frame):
    return replace(frame, instances=Instances(np.zeros(frame.depth.shape, np.uint8), {}))


def seen_once(pipeline, clip):
    first = pipeline.process(clip[0][0])
    return [first, *(pipeline.process(undetected(frame)) for frame, _ in clip[1:])]


def held(clip, poses):
    return recall([labels for _, labels in clip], poses)["10deg2cm"]


def test_a_waved_object_is_held_and_says_that_it_is_not_seen(pipeline, waving):
    poses = seen_once(pipeline, waving)
    assert held(waving, poses) > 85 and held(waving, [poses[0]] * len(waving)) < 35
    (first,), (last,) = poses[0], poses[-1]
    assert (last.id, last.name, last.last_seen) == (first.id, first.name, first.last_seen)
    assert first.seen and not last.seen and not len(last.points)
    assert last.covariance.trace() > first.covariance.trace()


def test_the_real_mug_is_held_on_every_fifth_frame(pipeline, data):
    source = open_source(data / "sequences" / "ho3d_mug_in_hand")
    clip = [source.sample(index) for index in range(0, len(source), 5)]
    poses = seen_once(pipeline, clip)
    assert held(clip, poses) > 75 and held(clip, [poses[0]] * len(clip)) < 50


def test_it_can_be_switched_while_running_and_leaves_detections_alone(pipeline, waving):
    positions = []
    for enabled in (False, True):
        pipeline.configure(ON.updated({"refinement.enabled": enabled}))
        pipeline.forget_tracks()
        positions.append([pipeline.process(frame)[0].position for frame, _ in waving[:3]])
        assert len(pipeline.process(undetected(waving[3][0]))) == enabled
    assert np.array_equal(*positions)


@pytest.mark.parametrize("sightings", [False, True])
def test_a_poor_detection_is_corrected_on_request(pipeline, waving, sightings, monkeypatch):
    def shifted(*arguments):
        found = sightings_of(*arguments)
        found["box"][:, 0, 0] += 0.03
        return found

    pipeline.configure(ON.updated({"refinement.sightings": sightings}))
    found = pipeline.process(replace(waving[1][0], stamp=None))[0]
    pipeline.process(waving[0][0])
    monkeypatch.setattr("ttacope_core.estimation.estimator.sightings_of", shifted)
    (published,) = pipeline.process(waving[1][0])
    assert published.seen
    assert (np.linalg.norm(published.position - found.position) < 0.015) == sightings


def test_following_ends_after_max_unseen(pipeline, waving):
    pipeline.configure(ON.updated({"refinement.max_unseen": 0.08, "tracking.carry": 0}))
    assert list(map(len, seen_once(pipeline, waving[:5]))) == [1, 1, 1, 0, 0]


def test_an_object_that_is_taken_away_is_not_published(pipeline, table):
    frame, _ = table
    clip = [frame(0), frame(1), frame(2, None), frame(3, None), frame(8, None)]
    assert list(map(len, seen_once(pipeline, clip))) == [1, 1, 0, 0, 0]


def test_a_frame_without_depth_gives_no_pose(pipeline, waving):
    blind = replace(waving[1][0], depth=np.zeros(SIZE, np.float32))
    assert list(map(len, seen_once(pipeline, [waving[0], (blind, [])]))) == [1, 0]


def test_voting_recovers_an_object_that_jumped(pipeline, table):
    frame, _ = table
    clip = [frame(0), frame(1, 0.24)]
    (first,), (found,) = seen_once(pipeline, clip)
    assert found.id == first.id
    assert np.linalg.norm(found.position - clip[1][1][0].position) < 0.02


def test_a_mesh_is_used_for_objects_of_its_size(table, tmp_path):
    frame, corners = table
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners + 1))  # its origin is anywhere
    mesh.export(tmp_path / "camera.ply")
    meshes = [f"camera={tmp_path / 'camera.ply'}"]
    clip = [frame(0), frame(1, 0.03)]
    with Pipeline(ON.updated({"refinement.meshes": meshes})) as pipeline:
        poses = seen_once(pipeline, clip)
    models, size = read_models(meshes, PoseNet.load().spec), poses[0][0].size
    assert held(clip[1:], poses[1:]) == 100 and model_for(models, "camera", size) is models[0]
    assert model_for(models, "camera", size * 1.5) is None and not model_for(models, "mug", size)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("{}/metres.stl", "is not CATEGORY=FILE"),
        ("teapot={}/metres.stl", "with one of bottle"),
        ("mug={}/missing.obj", "no such mesh"),
        ("mug={}/broken.glb", "not a readable mesh"),
        ("mug={}/millimetres.stl", "metres"),
    ],
)
def test_a_bad_mesh_is_refused_in_a_line(tmp_path, setting, message):
    (tmp_path / "broken.glb").write_text("not a mesh")
    trimesh.creation.box((100, 80, 90)).export(tmp_path / "millimetres.stl")
    with pytest.raises(InputError, match=message):
        read_models([setting.format(tmp_path)], PoseNet.load().spec)


def test_other_weights_are_refused():
    with pytest.raises(InputError, match="not a refiner weights file"):
        Pipeline(ON.updated({"weights.refiner": str(SHIPPED / "pose.safetensors")}))


def test_the_runtime_imports_no_training():
    code = "import sys, ttacope_core.pipeline; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "ttacope_core.refinement.recovery" in modules
    banned = ("torchrl", "trimesh", *(f"ttacope_core.{x}" for x in ("training", "synthesis")))
    assert not [name for name in modules if name.startswith(banned)]
