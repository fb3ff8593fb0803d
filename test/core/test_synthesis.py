import json

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from ttacope_core import InputError
from ttacope_core.cli import main
from ttacope_core.geometry.cuboids import upright_cuboid
from ttacope_core.sources import open_source
from ttacope_core.synthesis import shading, views
from ttacope_core.synthesis.clips import CPU, render_clip
from ttacope_core.synthesis.layout import Placed
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.mesh import turn
from ttacope_core.synthesis.renderer import Renderer, pack
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import CLUTTER, SCENERY, TARGETS
from ttacope_core.synthesis.shapes.imported import mesh_kind
from ttacope_core.synthesis.shifts import SENSORS, SHIFTS

SMALL = (120, 160)


@pytest.mark.parametrize("kind", [*TARGETS, *CLUTTER, *SCENERY], ids=lambda kind: kind.name)
def test_shapes_are_finite_centred_and_what_their_category_allows(kind):
    for seed in range(40 if kind.category else 8):
        shape = kind.make(Rng(seed))
        size, (low, high) = shape.traits.size, shape.mesh.bounds()
        assert np.isfinite(shape.mesh.normals).all()
        assert np.allclose(high, size / 2) and np.allclose(low, -size / 2)
        if kind.category:
            assert shape.traits.symmetry in kind.category.symmetries
            assert kind.category.diagonals[0] < np.linalg.norm(size) < kind.category.diagonals[1]
            assert shape.traits.symmetry != "half_turn" or size[0] > size[1] or shape.traits.cuboid


def test_traced_depth_is_that_of_the_nearest_triangle():
    library, mug = ShapeLibrary("test", 1), TARGETS[5]
    rotation, scale = turn("x", 0.7) @ turn("z", 2), np.array([1.1, 0.9, 1.3])
    placed = Placed(library.draw(mug, Rng(0)), rotation, np.zeros(3), scale, 0)
    pose = views.orbit(np.zeros(3), 0.4, 0.3, 0.6)
    view = views.view_record(0, pose, 60, (12, 12), views.random_light(Rng(0)), 0.05)
    clean = Renderer(library, CPU, 0, 8).trace(
        pack([[placed]]), np.array([view], views.VIEW), (24, 24)
    )

    corners = (mug.make(Rng("test mug 0")).mesh.corners * scale @ rotation.T - pose[:3, 3]) @ pose[
        :3, :3
    ]
    steps = (np.arange(24) - 11.5) / 60
    rays = np.stack([*np.meshgrid(steps, steps), np.ones((24, 24))], 2)
    weights = np.einsum("hwi,tij->hwtj", rays, np.linalg.inv(corners))
    depth = np.where((weights >= 0).all(3), 1 / weights.sum(3), np.inf).min(2)
    assert np.isfinite(depth).mean() > 0.2
    assert np.allclose(clean.layers[0, shading.DEPTH], np.nan_to_num(depth, posinf=0), atol=1e-5)


@pytest.mark.parametrize("sensor", SENSORS)
def test_each_masks_depth_lies_in_its_labelled_box(sensor):
    shares = []
    for frame, labels in render_clip(
        2, 3, scene_frames=1, sensor=sensor, size=(240, 320), held=True
    ):
        assert 0 < (frame.depth == 0).mean() < 0.7
        for label in labels:
            v, u = np.nonzero((frame.instances.ids == label.id) & (frame.depth > 0))
            points = (
                np.stack([u, v, u * 0 + 1], 1) @ np.linalg.inv(frame.K).T * frame.depth[v, u, None]
            )
            own = (points - label.position) @ label.camera_from_object[:3, :3]
            shares += [(np.abs(own) < label.size / 2 + 0.01).all(1).mean()] if len(u) else []
    assert len(shares) > 9 and np.median(shares) > 0.85


def test_a_clip_repeats_and_its_objects_stand_still_while_the_camera_moves():
    clip, again = (list(render_clip(4, 9, size=SMALL)) for _ in range(2))
    assert np.array_equal(clip[8][0].color, again[8][0].color)
    assert np.array_equal(clip[8][0].depth, again[8][0].depth)
    first, last = (
        {one.id: frame.world_from_camera @ one.camera_from_object for one in labels}
        for frame, labels in (clip[0], clip[8])
    )
    assert not np.allclose(clip[0][0].world_from_camera, clip[8][0].world_from_camera, atol=0.01)
    assert len(first.keys() & last.keys()) > 2
    assert all(np.allclose(first[key], last[key]) for key in first.keys() & last.keys())


@pytest.mark.parametrize("shift", list(SHIFTS)[1:])
def test_every_shift_changes_the_images(shift):
    plain, shifted = (next(render_clip(4, 1, name, size=SMALL))[0] for name in ("none", shift))
    changed = (plain.depth != shifted.depth) | (plain.color != shifted.color).any(2)
    assert changed.mean() > 0.05


@pytest.mark.parametrize("as_bag", [False, True])
def test_synth_writes_what_run_and_eval_read(tmp_path, capsys, as_bag):
    out, poses = tmp_path / "my scenes", tmp_path / "poses.jsonl"
    command = ["synth", str(out), "--frames", "2", "--seed", "1", *["--bag"] * as_bag]
    assert main(command) == 0
    assert all(frame.world_from_camera is not None for frame in open_source(out))
    assert main(["run", str(out), "--output", str(poses), "--no-adapt"]) == 0
    capsys.readouterr()
    assert main(["eval", str(out / "labels.jsonl"), str(poses), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["recall"]["10deg5cm"] > 60
    assert main(command) == 1 and len(open_source(out)) == 2


def test_a_folder_keeps_each_frames_stamp(tmp_path):
    assert (
        main(["synth", str(tmp_path), "--frames", "6", "--scene-frames", "3", "--size", "64", "64"])
        == 0
    )
    gaps = np.diff([frame.stamp for frame in open_source(tmp_path)]) / 1e9
    assert gaps == pytest.approx(np.array([0, 0, 10, 0, 0]) + 1 / 30, abs=1e-8)
    assert np.diff([frame.stamp for frame in open_source(tmp_path, fps=5)]).tolist() == [2e8] * 5


@pytest.mark.parametrize("seed", range(20))
def test_a_box_on_any_face_has_z_up_and_x_along_its_longer_side(seed):
    random = np.random.default_rng(seed)
    rotation, size = Rotation.random(random_state=seed).as_matrix(), random.uniform(0.01, 0.3, 3)
    turned, sides = upright_cuboid(rotation, size, np.array([0, 0, 1.0]))
    assert turned[2, 2] == np.abs(rotation[2]).max() and sides[0] >= sides[1]
    assert np.linalg.det(turned) == pytest.approx(1)
    assert np.abs(rotation.T @ turned) @ sides == pytest.approx(size)


@pytest.mark.parametrize(
    ("text", "size", "symmetry"),
    [
        (
            "name: jar\nradii: [3, 4, 4, 3]\nwidth: [0.08, 0.08]\nheight: 0.1\nopen: true",
            (0.08, 0.08, 0.1),
            "continuous",
        ),
        (
            "\ufeffname: jar\r\nlength: 5e-2\r\nwidth: 0.09, 0.09\r\nheight: [0.03]",
            (0.09, 0.05, 0.03),
            "half_turn",
        ),
    ],
)
def test_a_category_is_drawn_from_a_few_numbers(tmp_path, text, size, symmetry):
    (file := tmp_path / "jar.yaml").write_text(text, encoding="utf-8")
    assert (
        main(
            [
                "synth",
                str(tmp_path / "out"),
                "--shape",
                str(file),
                "--frames",
                "3",
                "--scene-frames",
                "1",
                "--objects",
                "9",
                "--size",
                "160",
                "120",
            ]
        )
        == 0
    )
    jars = [
        x
        for line in open_source(tmp_path / "out").labels()
        for x in line.objects
        if x.category == "jar"
    ]
    assert jars and all(
        x.symmetry == symmetry and np.allclose(x.size, size, rtol=0.08) for x in jars
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: jar\nradii: [1, 1]\nwidth: [60, 90]\nheight: 0.1", "width: a side is 0.005 to 0.5"),
        ("name: jar\nwidth: 0.1\nheight: 0.1", "either radii"),
        ("name: jar\nradii: [0, 0]\nwidth: 0.1\nheight: 0.1", "all 0"),
        ("name: ../jar\nradii: [1, 1]\nwidth: 0.1\nheight: 0.1", "name:"),
        ("name: jar\nradii: [1, 1]\nwidth: 0,1\nheight: 0.1", "width.0"),
        ("name: jar\nradii: [1, 1]\nwidth: 0.1\nheight: 0.1\ndepth: 1", "depth"),
    ],
)
def test_a_bad_description_names_its_fault(tmp_path, capsys, text, cause):
    (file := tmp_path / "jar.yaml").write_text(text)
    assert main(["synth", str(tmp_path / "out"), "--shape", str(file)]) == 1
    assert cause in capsys.readouterr().err


def test_imported_meshes_are_turned_upright_and_checked(tmp_path):
    trimesh.creation.box((30, 200, 80)).export(tmp_path / "in millimetres.STL", "stl")
    with pytest.raises(InputError, match=r"in millimetres\.STL.*--diagonal"):
        mesh_kind("carton", tmp_path, "half_turn")
    kind = mesh_kind("drill", tmp_path, "half_turn", "y", (0.217, 0.217))
    assert np.allclose(kind.make(Rng(0)).traits.size, (0.08, 0.03, 0.2), rtol=0.09)
    assert "drill" not in [other.name for other in ShapeLibrary("test", 1, [kind]).clutter]
    with pytest.raises(InputError, match="category name"):
        mesh_kind("my/carton", tmp_path, "none", "y", (0.2, 0.2))
    (tmp_path / "broken.ply").write_bytes(b"ply\nformat nonsense")
    with pytest.raises(InputError, match=r"broken\.ply"):
        mesh_kind("carton", tmp_path, "none", "y", (0.2, 0.2))
