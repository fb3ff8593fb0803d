"""The metrics, against the field's own figures and cases worked by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest
from recordings import pose, thing
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation

from ttacope_core.errors import InputError
from ttacope_core.evaluation import align, evaluate, mean_average_precision, recall, steadiness
from ttacope_core.evaluation.boxes import Boxes
from ttacope_core.evaluation.overlap import iou
from ttacope_core.io.pose_file import PoseRecord, read_poses, write_poses
from ttacope_core.sources.nocs_results import category_of, object_from_nocs

CUBE = (0.1, 0.1, 0.1)


def overlap(first, second, kind, spins=False):
    return iou(Boxes.of([[first]]), Boxes.of([[second]]), np.array([spins]), kind)[0]


@pytest.fixture(scope="module")
def oracle(data, tmp_path_factory):
    """All of REAL275 and one method's predictions, by way of poses files."""
    arrays = dict(np.load(data / "metric_oracle/real275_results.npz"))
    files = []
    for side in ("gt", "pred"):
        frames = [[] for _ in arrays["frame_names"]]
        for row, frame in enumerate(arrays[f"{side}_frame"]):
            extra = {"handle_visible": arrays["gt_handle_visibility"][row]}
            if side == "pred":
                extra = {"score": arrays["pred_scores"][row]}
            category = category_of(arrays[f"{side}_class_ids"][row])
            box = arrays[f"{side}_RTs"][row], arrays[f"{side}_scales"][row]
            frames[frame].append(object_from_nocs(category, *box, **extra))
        files.append(tmp_path_factory.mktemp(side) / "poses.jsonl")
        write_poses(files[-1], map(PoseRecord, arrays["frame_names"].tolist(), frames))
    return align(*map(read_poses, files))


@pytest.mark.parametrize(("kind", "name"), [("corrected", "corrected"), ("original", "legacy")])
def test_real275_gives_the_figures_of_the_fields_code(data, oracle, kind, name):
    expected = json.loads((data / f"metric_oracle/map_{name}_iou.json").read_text())
    scores = evaluate(*oracle, kind)
    assert scores["frames"] == 2754
    for category, figures in expected.items():
        found = (scores if category == "mean" else scores["categories"][category])["map"]
        assert found == pytest.approx({key: figures[key] for key in found}, abs=0.2), category


def _shared_volume(*boxes):
    faces = []
    for box in boxes:
        for axis, extent in zip(box.camera_from_object[:3, :3].T, box.size, strict=True):
            faces += [[*normal, -normal @ box.position - extent / 2] for normal in (axis, -axis)]
    faces = np.array(faces)
    ball = linprog(
        [0, 0, 0, -1], np.c_[faces[:, :3], np.ones(12)], -faces[:, 3], bounds=(None, None)
    )
    if ball.x[3] < 1e-9:
        return 0
    return ConvexHull(HalfspaceIntersection(faces, ball.x[:3]).intersections).volume


def test_oriented_iou_is_that_of_the_polyhedra():
    random = np.random.default_rng(0)
    for trial in range(150):
        # Every third pair lies on a grid, so that faces, edges and corners coincide.
        first, second = (
            thing(
                "box",
                random.normal(size=3) * 0.03,
                random.normal(size=3) * 90,
                random.uniform(0.02, 0.2, 3),
            )
            if trial % 3
            else thing(
                "box",
                random.integers(0, 2, 3) / 20,
                np.eye(3)[random.integers(3)] * 90,
                random.integers(1, 3, 3) / 10,
            )
            for _ in range(2)
        )
        shared = _shared_volume(first, second)
        expected = shared / (first.size.prod() + second.size.prod() - shared)
        assert overlap(first, second, "oriented") == pytest.approx(expected, abs=1e-5)
        assert overlap(first, first, "oriented") == pytest.approx(1, abs=1e-5)


def test_the_three_ious_differ_as_documented():
    cube = thing(size=CUBE)
    moved, turned = thing(position=(0.03, 0, 1), size=CUBE), thing(turn=(0, 0, 45), size=CUBE)
    assert overlap(cube, moved, "corrected") == pytest.approx(7 / 13)
    assert overlap(cube, turned, "corrected") == pytest.approx(0.5)
    assert overlap(cube, turned, "oriented") == pytest.approx(0.5**0.5, abs=1e-5)
    assert overlap(cube, turned, "oriented", spins=True) == pytest.approx(1, abs=1e-5)
    aside = thing(position=(0, 0.3, 1), size=CUBE)
    assert overlap(
        aside, replace(aside, position=np.array([0, 0.6, 1])), "original"
    ) == pytest.approx(1)


@pytest.mark.parametrize(
    ("category", "symmetry", "spin", "passes"),
    [
        ("mug", "none", 40, False),
        ("mug", "unknown_yaw", 40, True),
        ("can", "none", 40, True),
        ("bottle", "half_turn", 40, True),
        ("laptop", "none", 180, False),
        ("box", "half_turn", 180, True),
        ("box", "half_turn", 40, False),
    ],
)
def test_spin_is_forgiven_by_the_benchmarks_rules(category, symmetry, spin, passes):
    label = thing(category, symmetry=symmetry)
    for tilt, expected in ((4, passes), (6, False)):
        turn = Rotation.from_euler("XZ", (tilt, spin), degrees=True).as_rotvec(degrees=True)
        score = mean_average_precision([[label]], [[thing(category, turn=turn)]])
        assert score["5deg2cm"] == 100 * expected


def test_a_miss_costs_recall_but_not_pose_map():
    labels = [[thing(), thing("can", (0.5, 0, 1))], [thing()]]
    near = thing(position=(0.003, 0.004, 1), size=(0.1, 0.078, 0.09), score=0.8)
    poses = [[near, thing("bottle", (0.5, 0, 1))], [thing(position=(0.5, 0, 1), score=0.9)]]
    scores = evaluate(labels, poses)
    mug = scores["categories"]["mug"]
    assert (mug["map"]["iou50"], mug["map"]["5deg2cm"], mug["recall"]["5deg2cm"]) == (25, 100, 50)
    assert scores["errors"]["position_mm"]["median"] == pytest.approx(5)
    assert scores["errors"]["width_mm"]["median"] == pytest.approx(2)
    assert scores["false_detections"] == 2
    assert recall(labels, poses) == scores["recall"] | {"false_per_frame": 1}
    assert scores["recall"]["found"] == 25


def test_one_detection_serves_one_label_and_none_scores_nothing():
    twins = [thing(), thing(position=(0.005, 0, 1))]
    assert recall([twins], [[thing()]])["found"] == 50
    assert mean_average_precision([twins], [[thing()]])["iou50"] == 50
    nothing = evaluate([twins], [[]])
    assert not any([*nothing["map"].values(), *nothing["recall"].values(), nothing["errors"]])


def test_a_category_spelt_two_ways_is_not_scored_as_a_miss():
    with pytest.raises(InputError, match="'Mug' and 'mug'"):
        recall([[thing("Mug")]], [[thing("mug")]])


def test_frames_that_do_not_line_up():
    labels = [PoseRecord(name, [thing()], frame_id="optical") for name in ("0001", "0002")]
    poses = [PoseRecord("1", [thing()]), PoseRecord("unlabelled", [thing()])]
    with pytest.raises(InputError, match="lack 1 of 2"):
        align(labels, poses)
    assert recall(*align(labels, poses, "skip"))["found"] == 100
    assert recall(*align(labels, poses, "miss"))["found"] == 50
    with pytest.raises(InputError, match="share no frame"):
        align(labels, poses[1:], "miss")
    with pytest.raises(InputError, match="'optical' but the poses in 'base'"):
        align(labels[:1], [PoseRecord("1", [], frame_id="base")])


def test_steady_motion_is_not_jitter_but_shaking_is():
    def run(shake):
        for step in range(40):
            time, sign = step + step % 3 / 4, (-1) ** step
            place, turn = (0.01 * time, shake * sign / 1000, 1), (0, 0, 5 * time + shake * sign)
            yield PoseRecord(str(step), [thing("mug", place, turn, id=1)], round(time * 1e8))

    for shake in (0, 1.5):
        figures = steadiness(run(shake))
        assert figures["position_jitter_mm"] == pytest.approx(2 * shake, abs=1e-6)
        assert figures["rotation_jitter_deg"] == pytest.approx(2 * shake, abs=1e-6)
        assert (figures["tracks"], figures["dropouts"], figures["dropout_percent"]) == (1, 0, 0)


def test_known_camera_motion_and_a_cans_spin_are_not_jitter():
    random, records = np.random.default_rng(0), []
    for step in range(10):
        camera = pose(random.normal(size=3) * 0.1, random.normal(size=3) * 0.1)
        seen = np.linalg.inv(camera) @ pose((0, 0, random.normal()), (0, 0, 1))
        turn = Rotation.from_matrix(seen[:3, :3]).as_rotvec(degrees=True)
        can = thing("can", seen[:3, 3], turn, id=1, symmetry="continuous")
        records.append(PoseRecord(str(step), [can], step * 10**8, world_from_camera=camera))
    figures = steadiness(records)
    assert figures["position_jitter_mm"] + figures["rotation_jitter_deg"] < 1e-6


def test_dropouts_and_inlier_share_over_time():
    records = [
        PoseRecord(str(n), [thing(id=1, inlier_share=n / 10, seen=n != 7)]) for n in range(10)
    ]
    records[3:5] = PoseRecord("3", []), PoseRecord("4", [])
    figures = steadiness(records)
    assert (figures["dropouts"], figures["dropout_percent"]) == (2, 30)
    assert figures["position_jitter_mm"] is None  # frames without stamps are unrelated
    assert [x["inlier_share"] for x in figures["over_time"]][1:6] == [0.1, 0.2, None, None, 0.5]
    assert steadiness([PoseRecord("0", [])])["dropout_percent"] is None
