"""Frame folders, the writers, and the NOCS and BOP readers."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from recordings import SIZE, K, clip, picture, pose
from scipy.spatial.transform import Rotation

from ttacope_core.errors import InputError
from ttacope_core.io.pose_file import read_poses
from ttacope_core.sources import open_source
from ttacope_core.sources.pickles import read_arrays
from ttacope_core.sources.writers import write_bag, write_folder


@pytest.fixture
def folder(tmp_path):
    write_folder(tmp_path / "my café", clip())
    return tmp_path / "my café"


def edit_camera(folder, **changes):
    path = folder / "camera.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_same_pose(found, expected, metres=1e-5, degrees=0.01):
    turn = Rotation.from_quat(found.orientation).inv() * Rotation.from_quat(expected.orientation)
    assert (found.id, found.category) == (expected.id, expected.category)
    assert np.degrees(turn.magnitude()) < degrees
    np.testing.assert_allclose(found.position, expected.position, atol=metres)
    np.testing.assert_allclose(found.size, expected.size, atol=metres)


@pytest.mark.parametrize("write", [write_folder, write_bag])
def test_what_is_written_is_read_back(tmp_path, write):
    assert write(tmp_path / "new/out", clip()) == 4
    source = open_source(tmp_path / "new/out", masks=True)
    assert source.fps == pytest.approx(30)
    for found, record, (frame, objects) in zip(source, source.labels(), clip(), strict=True):
        for name in ("color", "depth", "K", "world_from_camera"):
            np.testing.assert_allclose(getattr(found, name), getattr(frame, name), atol=1e-6)
        np.testing.assert_array_equal(found.instances.ids, frame.instances.ids)
        assert found.instances.categories == frame.instances.categories
        assert record.frame == found.name
        assert_same_pose(*record.objects, *objects)
    assert all(frame.instances is None for frame in open_source(tmp_path / "new/out"))


@pytest.mark.parametrize("write", [write_folder, write_bag])
def test_writers_replace_nothing_and_leave_nothing_half_done(tmp_path, write):
    def failing():
        yield from clip(2)
        raise RuntimeError("the renderer failed")

    (tmp_path / "notes.txt").write_text("mine")
    for taken in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="already exists"):
            write(taken, clip())
    with pytest.raises(RuntimeError):
        write(tmp_path / "out", failing())
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("notes.txt", "mine")]


def test_names_go_in_natural_order_and_strays_are_ignored(folder):
    for index, name in enumerate(["2", "10", "b 1", "b 11"]):
        for file in folder.glob(f"{index:04d}_*"):
            file.rename(folder / (name + file.name[4:].replace(".png", ".PNG")))
    (folder / "._2_color.png").write_bytes(b"resource fork")
    frames = list(open_source(folder))
    assert [frame.name for frame in frames] == ["2", "10", "b 1", "b 11"]
    np.testing.assert_array_equal(frames[1].color, picture(1)[0])


def test_files_as_windows_saves_them(folder):
    camera = {"K": K.ravel().tolist(), "depth_scale": 1e-3, "fps": 30, "serial": "123"}
    (folder / "camera.json").write_text(json.dumps(camera, indent=1), "utf-8-sig", newline="\r\n")
    lines = [{"frame": n, "objects": [{"id": 7, "category": "mug"}]} for n in range(4)]
    text = "\n\n".join(map(json.dumps, lines)) + "\n \n"
    (folder / "labels.jsonl").write_text(text, "utf-8-sig", newline="\r\n")
    frame = open_source(folder, masks=True)[-1]
    np.testing.assert_array_equal(frame.K, K)
    assert (frame.stamp, frame.instances.categories) == (10**8, {7: "mug"})


@pytest.mark.parametrize("mode", ["P", "RGB", "LA"])
def test_masks_as_editors_save_them(folder, mode):
    ids = np.zeros(SIZE, np.uint8)
    ids[5:20] = 7
    Image.fromarray(ids).convert(mode).save(folder / "0000_mask.png")
    np.testing.assert_array_equal(open_source(folder, masks=True)[0].instances.ids, ids)


def test_frames_without_a_rate_are_unrelated(folder):
    edit_camera(folder, fps=None)
    assert open_source(folder)[1].stamp is None
    assert open_source(folder, fps=2)[1].stamp == 5 * 10**8


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: (x / "camera.json").unlink(), "has no camera.json"),
        (lambda x: (x / "camera.json").write_text("{'K': 1}"), "not valid JSON.*line 1"),
        (lambda x: (x / "camera.json").write_text('{"K": [], "K": []}'), "'K' appears twice"),
        (lambda x: (x / "camera.json").write_text("[" * 10**5), "nested too deeply"),
        (lambda x: (x / "camera.json").write_text("{}", "utf-16"), "not UTF-8"),
        (lambda x: edit_camera(x, depth_scale=1000), "depth_scale in camera.json"),
        (lambda x: edit_camera(x, depth_scale=0), "depth_scale"),
        (lambda x: edit_camera(x, K=K.T.tolist()), "K must be"),
        (lambda x: edit_camera(x, poses={"0001": pose(shift=(1, 0, 0)).T.tolist()}), "'0001'"),
        (lambda x: (x / "0002_depth.png").unlink(), "no 0002_depth.png"),
        (lambda x: (x / "0002_mask.png").unlink(), "no 0002_mask.png"),
        (lambda x: (x / "labels.jsonl").unlink(), "categories from labels.jsonl"),
        (lambda x: os.truncate(x / "0002_color.png", 300), "0002_color.png.*truncated"),
        (lambda x: shutil.copy(x / "0002_color.png", x / "0002_depth.png"), "16 bits"),
        (lambda x: shutil.copy(x / "0002_color.png", x / "0002_mask.png"), "is in colour"),
        (lambda x: shutil.copy(x / "0002_color.png", x / "0002_color.jpg"), "keep one"),
    ],
)
def test_a_faulty_folder_is_refused_with_the_cause(folder, spoil, cause):
    spoil(folder)
    with pytest.raises(InputError, match=cause):
        list(open_source(folder, masks=True))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickled_arrays_are_read(tmp_path, protocol):
    random = np.random.default_rng(protocol)
    arrays = {
        "fortran": np.asfortranarray(random.random((2, 3))),
        "big_endian": random.integers(0, 999, 5).astype(">i4"),
        "masks": random.random((4, 4, 2)) > 0.5,
        "empty": np.zeros((0, 4, 4), np.float32),
        "scalar": np.int64(3),
        "list": [np.eye(4), np.eye(4)],
    }
    others = {"path": "a/b", "objects": np.array([None, "x"], object)}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(arrays | others, protocol))
    found = read_arrays(tmp_path / "a.pkl")
    assert found.keys() == arrays.keys()
    for name, values in arrays.items():
        np.testing.assert_array_equal(found[name], values)


def test_a_pickle_cannot_call_a_function(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"gt_RTs": MakesAFolder()}))
    with pytest.raises(InputError, match="mkdir"):
        read_arrays(tmp_path / "a.pkl")
    assert not (tmp_path / "made").exists()


def test_a_cut_pickle_is_refused(tmp_path):
    content = pickle.dumps({"gt_RTs": np.eye(4)}, 2)
    for length in range(0, len(content), 7):
        (tmp_path / "a.pkl").write_bytes(content[:length])
        with pytest.raises(InputError):
            read_arrays(tmp_path / "a.pkl")


@pytest.fixture
def nocs(data, tmp_path):
    ignored = shutil.ignore_patterns("*.obj")
    root = shutil.copytree(data / "nocs_sample", tmp_path / "nocs", False, ignored, shutil.copyfile)
    for path in (root, *root.rglob("*")):
        path.chmod(0o700)
    return root


def test_real275_gives_the_official_poses(data):
    expected = next(read_poses(data / "sequences/real275_scene1/labels.jsonl"))
    for path in ("real_test", "real_test/scene_1"):
        frame, objects = open_source(data / "nocs_sample" / path, masks=True).sample(0)
        assert frame.name == "scene_1/0000"
        for found, label in zip(objects, expected.objects, strict=True):
            assert_same_pose(found, label)
            assert found.symmetry == label.symmetry
            assert frame.instances.categories[found.id] == found.category


@pytest.mark.parametrize("split", ["real_test", "real_train", "val"])
def test_each_objects_depth_lies_in_its_box(data, split):
    frame, objects = open_source(data / "nocs_sample" / split, masks=True).sample(0)
    assert {item.id for item in objects} == set(np.unique(frame.instances.ids)) - {0}
    for item in objects:
        rows, columns = np.nonzero((frame.instances.ids == item.id) & (frame.depth > 0))
        rays = np.stack([columns, rows, np.ones_like(rows)], 1) @ np.linalg.inv(frame.K).T
        points = rays * frame.depth[rows, columns, None] - item.position
        local = points @ item.camera_from_object[:3, :3]
        assert (np.abs(local) < item.size / 2 + 0.02).all(1).mean() > 0.8


@pytest.mark.parametrize("split", ["real_test", "val"])
def test_poses_fitted_to_coordinate_maps_are_the_official_ones(nocs, split):
    official = open_source(nocs / split).sample(0)[1]
    shutil.rmtree(nocs / "gts")
    if split == "val":
        with pytest.raises(InputError, match=r"bbox\.txt is missing"):
            open_source(nocs / split).sample(0)
        lines = (nocs / "val/00000/0000_meta.txt").read_text().splitlines()
        for item in official:
            model = nocs.joinpath("obj_models/val", *lines[item.id - 1].split()[2:])
            model.mkdir(parents=True)
            np.savetxt(model / "bbox.txt", np.outer([1, -1], item.size[[0, 2, 1]]))
    for found, label in zip(open_source(nocs / split).sample(0)[1], official, strict=True):
        assert_same_pose(found, label, metres=5e-4, degrees=0.2)


def test_official_poses_find_their_masks_when_one_is_left_out(nocs):
    official = open_source(nocs / "real_test").sample(0)[1]
    (path,) = (nocs / "gts/real_test").iterdir()
    poses = np.delete(read_arrays(path)["gt_RTs"], 1, 0)
    path.write_bytes(pickle.dumps({"gt_RTs": poses, "gt_handle_visibility": [1, 1, 0, 1]}))
    record = open_source(nocs / "real_test").labels_of(0)
    assert (record.unposed, record.objects[2].symmetry) == ({2: "can"}, "unknown_yaw")
    for found, label in zip(record.objects, official[:1] + official[2:], strict=True):
        assert_same_pose(found, label)


def test_cameras_packed_depth_agrees_with_its_composed_depth(nocs):
    composed = open_source(nocs / "val", masks=True)[0]
    shutil.rmtree(nocs / "camera_full_depths")
    packed, on_objects = open_source(nocs / "val")[0].depth, composed.instances.ids > 0
    assert np.median(np.abs(packed - composed.depth)[on_objects]) < 0.002
    assert (packed > 0).mean() < 0.5 < (composed.depth > 0).mean()


@pytest.mark.parametrize("prefix", ["", "pred_"])
def test_precomputed_mask_rcnn_results(data, tmp_path, prefix):
    split = data / "nocs_sample/real_test"
    with pytest.raises(InputError, match="no result pickle for scene_1/0000"):
        open_source(split, segmentation=tmp_path)
    masks = np.zeros((480, 640, 2), bool)
    masks[:100, :, 0], masks[50:200, :, 1] = True, True
    result = {"masks": masks, "class_ids": np.array([6, 1]), "scores": np.array([0.75, 0.5])}
    content = pickle.dumps({prefix + key: value for key, value in result.items()})
    (tmp_path / "results_test_scene_1_0000.pkl").write_bytes(content)
    found = open_source(split, segmentation=tmp_path)[0].instances
    assert (found.categories, found.scores) == ({1: "mug", 2: "bottle"}, {1: 0.75, 2: 0.5})
    assert found.ids[[0, 75, 150, 300], 0].tolist() == [1, 1, 2, 0]


def test_a_bop_scene(tmp_path):
    scene, (color, depth) = tmp_path / "test/000048", picture()
    mask = np.zeros(SIZE, np.uint8)
    mask[10:30] = 255
    identity, quarter = np.eye(3).ravel().tolist(), [0, -1, 0, 1, 0, 0, 0, 0, 1]
    camera = {"cam_K": K.ravel().tolist(), "depth_scale": 0.1}
    camera |= {"cam_R_w2c": quarter, "cam_t_w2c": [100, 0, 0]}
    truth = [{"obj_id": id, "cam_R_m2c": identity, "cam_t_m2c": [0, 0, 800]} for id in (2, 14)]
    model = {"min_x": -30, "min_y": -60, "min_z": -40, "size_x": 80, "size_y": 120, "size_z": 80}
    files = {
        scene / "rgb/000012.png": color,
        scene / "depth/000012.png": depth * 10,
        scene / "mask_visib/000012_000001.png": mask,
        scene / "scene_camera.json": {"12": camera},
        scene / "scene_gt.json": {"12": truth},
        tmp_path / "models/models_info.json": {"14": model},
    }
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".png":
            Image.fromarray(content).save(path)
        else:
            path.write_text(json.dumps(content))
    np.testing.assert_allclose(open_source(scene)[0].depth, depth / 1000, atol=1e-6)
    with pytest.raises(InputError, match=r"categories\.json"):
        open_source(scene).sample(0)

    (tmp_path / "categories.json").write_text(
        '{"13": "bowl", "14": {"category": "mug", "yaw": 90}}'
    )
    frame, (mug,) = open_source(tmp_path / "test", masks=True).sample(0)
    assert (frame.name, frame.instances.categories, mug.id) == ("000048/000012", {2: "mug"}, 2)
    np.testing.assert_array_equal(frame.instances.ids == 2, mask > 0)
    np.testing.assert_allclose(frame.world_from_camera[:3, 3], [0, 0.1, 0])
    np.testing.assert_allclose(mug.position, [0.01, 0, 0.8])
    np.testing.assert_allclose(mug.size, [0.12, 0.08, 0.08])
    np.testing.assert_allclose(mug.camera_from_object[:3, 0], [0, 1, 0], atol=1e-9)
