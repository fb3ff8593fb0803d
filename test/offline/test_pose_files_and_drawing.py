import json

import numpy as np
import pytest
from recordings import SIZE, K, pose, thing

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame
from ttacope_core.io.pose_file import PoseRecord, by_frame, read_poses, write_poses
from ttacope_core.visualization.drawing import AXIS_COLORS, annotate, color_of

MUG = {"category": "mug", "position": [0, 0, 1], "orientation": [0, 0, 0, 1], "size": [1, 1, 1]}
BLACK = Frame(np.zeros((*SIZE, 3), np.uint8), np.ones(SIZE), K)


def test_poses_come_back_as_written(tmp_path):
    random = np.random.default_rng(0)
    objects = [
        thing('tasse "à" café', random.normal(size=3), random.normal(size=3) * 90, id=id, score=0.5)
        for id in range(5)
    ] + [thing(has_handle=True, seen=False, symmetry="unknown_yaw", name="mug_1")]
    stamp, camera = 1_700_000_000_123_456_789, pose((1, 2, 3), (4, 5, 6))
    written = [PoseRecord("0007", objects, stamp, "optical", camera), PoseRecord("empty", [])]
    write_poses(tmp_path / "p.jsonl", written)
    full, empty = read_poses(tmp_path / "p.jsonl")
    assert (full.frame, full.stamp, full.frame_id, empty.objects) == ("0007", stamp, "optical", [])
    np.testing.assert_allclose(full.world_from_camera, camera, atol=1e-6)
    for found, item in zip(full.objects, objects, strict=True):
        np.testing.assert_allclose(found.camera_from_object, item.camera_from_object, atol=1e-5)
        for name in ("category", "id", "score", "symmetry", "seen", "name", "has_handle"):
            assert getattr(found, name) == getattr(item, name)


def test_only_an_object_with_a_handle_has_a_body():
    line = PoseRecord("0", [thing(has_handle=True), thing("can")]).to_line()
    mug, can = json.loads(line)["objects"]
    assert mug["body"] == {"position": [-0.01, 0, 1], "radius": 0.04}
    assert "body" not in can


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"frame": "1", "objects": [', "line 2: Invalid JSON"),
        ("[" * 5000, "line 2: Invalid JSON"),
        (" " * 1_000_001, "over the limit"),
        ({"objects": []}, "frame: Field required"),
        ({"frame": "0", "objects": []}, "frame '0' twice"),
        ({"frame": "1", "objects": [MUG] * 257}, "at most 256"),
        ({"frame": "1", "objects": [MUG | {"position": [0, 1]}]}, "objects.0.position"),
        ({"frame": "1", "objects": [MUG | {"position": [0, 1, float("nan")]}]}, "position"),
        ({"frame": "1", "objects": [MUG | {"orientation": [0, 0, 0, 0]}]}, "unit quaternion"),
        ({"frame": "1", "objects": [MUG | {"size": None}]}, "size together"),
        ({"frame": "1", "objects": [MUG | {"symmetry": "round"}]}, "'continuous'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    text = line if isinstance(line, str) else json.dumps(line)
    (tmp_path / "p").write_text(
        json.dumps({"frame": "0", "objects": [MUG], "mine": 1}) + "\n" + text
    )
    with pytest.raises(InputError, match=cause):
        by_frame(read_poses(tmp_path / "p"), "p")


def test_a_box_is_drawn_at_its_corners_and_the_frame_is_untouched():
    box = thing(position=(0, 0.1, 1), size=(0.5, 0.3, 0.4), id=1)
    image = annotate(BLACK, [box]).astype(int)
    for x, y in ((-0.25, 0.25), (0.25, 0.25), (0.25, -0.05)):
        column, row = np.round((K @ [x, y, 0.8])[:2] / 0.8).astype(int)
        around = image[row - 1 : row + 2, column - 1 : column + 2]
        assert np.abs(around - color_of(box)).max(2).min() < 60
    assert not image[-5:].any() and not BLACK.color.any()


@pytest.mark.parametrize(("symmetry", "has_x"), [("none", True), ("continuous", False)])
def test_an_axis_that_means_nothing_is_not_drawn(symmetry, has_x):
    image = annotate(BLACK, [thing(size=(0.6, 0.6, 0.1), symmetry=symmetry)]).astype(int)
    assert (np.abs(image - AXIS_COLORS[0]).max(2) < 100)[46:50, 70:90].any() == has_x


@pytest.mark.parametrize("position", [(0, 0, -1), (0, 0, 0), (1e5, 0, 1)])
def test_objects_out_of_view_draw_nothing(position):
    assert not annotate(BLACK, [thing(position=position)]).any()
