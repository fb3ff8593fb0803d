"""Awkward cameras and scenes, through the running node."""

import resource
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from rig import SECOND, Rig, header, messages, poses

from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import CPU, render_frame
from ttacope_core.synthesis.clips import Rig as Camera
from ttacope_core.synthesis.layout import Layout
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shifts import SHIFTS
from ttacope_ros.conversions import to_image


@pytest.fixture(scope="module")
def look():
    """Renders a bottle, a can and two mugs from an azimuth, without the first `skip` of them."""
    rng, library = Rng("hard scenes"), ShapeLibrary("hard scenes", 3)
    kinds, layout = {kind.name: kind for kind in library.targets}, Layout(library, rng, 0.3)
    for index, name in enumerate(["bottle", "can", "mug", "mug"]):
        layout.add_resting(kinds[name], "upright", (0, 0.17 * index - 0.25))
    layout.add_room()
    renderer = Renderer(library, CPU, 0, 64)
    camera = Camera.draw(rng, (360, 480), "structured_light", SHIFTS["none"])

    def render(azimuth=0.0, skip=0):
        pose = views.orbit(np.array([0, 0, 0.06]), 0.7, azimuth, 0.6)
        frame, labels = render_frame(renderer, layout.placed[skip:], camera, pose, 0, 1)
        return replace(frame, instances=None), labels

    return render


def positions(answer):
    return {o.category: pose[:3, 3] for o, pose in zip(answer.objects, poses(answer), strict=True)}


def test_depth_that_is_not_a_distance_is_missing_depth(node, frame):
    holes = np.random.default_rng(0).integers(0, 100, frame.depth.shape)
    reference = node.see(replace(frame, depth=np.where(holes < 4, 0, frame.depth)))
    spoilt = frame.depth.copy()
    for index, value in enumerate([np.nan, np.inf, -np.inf, -1]):
        spoilt[holes == index] = value
    color, _, info = messages(frame, node.fresh_stamp())
    answer = node.ask(color, to_image(color.header, spoilt, "32FC1"), info)
    assert reference.objects and np.array_equal(poses(answer), poses(reference))


def test_a_distorted_camera_gives_the_undistorted_places(node, frame, expected):
    coefficients = [-0.3, 0.1, 0.002, -0.001, 0.0]
    grid = np.stack(np.meshgrid(np.arange(640.0), np.arange(480.0)), 2).reshape(-1, 1, 2)
    source = cv2.undistortPoints(grid, frame.K, np.array(coefficients), P=frame.K)
    source = source.reshape(480, 640, 2).astype(np.float32)
    color, depth = (
        cv2.remap(x, source, None, cv2.INTER_NEAREST) for x in (frame.color, frame.depth)
    )
    errors = []
    for told in (coefficients, [0.0] * 5):
        parts = messages(replace(frame, color=color, depth=depth), node.fresh_stamp())
        parts[2].d = told
        node.ask(*parts)  # camera_info is cached, so it may only apply from the next frame
        parts[0].header = parts[1].header = header(node.fresh_stamp())
        found = positions(node.ask(*parts))
        errors.append(
            np.mean([np.linalg.norm(found[k] - v) for k, v in positions(expected).items()])
        )
    assert errors[0] < 0.003 < errors[1]


def test_two_mugs_keep_their_frames_and_a_can_its_spin(node, look):
    stamp = node.fresh_stamp()
    answers = [node.see(look(0.03 * step)[0], stamp + step * SECOND // 10) for step in range(4)]
    sides, headings = [], []
    for answer in answers:
        mugs = [o for o in answer.objects if o.category == "mug"]
        sides.append([(o.id, o.tf_frame) for o in sorted(mugs, key=lambda o: o.pose.position.x)])
        (row,) = [i for i, o in enumerate(answer.objects) if o.category == "can"]
        assert answer.objects[row].symmetry in ("continuous", "half_turn")
        headings.append(poses(answer)[row, :3, 0])
    assert len(set(sides[0])) == 2 and all(side == sides[0] for side in sides)
    assert all(heading @ headings[0] > np.cos(np.radians(10)) for heading in headings)


def test_a_clear_bottle_gives_no_pose(node, look):
    frame, _ = look()
    assert "bottle" in positions(node.see(frame))
    behind = look(skip=1)[0].depth
    for depth in (behind, np.where(np.abs(behind - frame.depth) > 0.01, 0, frame.depth)):
        assert set(positions(node.see(replace(frame, depth=depth)))) == {"can", "mug"}


def test_a_second_camera_has_its_own_frames_and_refuses_a_huge_image(node, tmp_path, frame):
    with Rig(tmp_path) as other:
        other.start().ready()
        ours, theirs = ({o.tf_frame for o in rig.see(frame).objects} for rig in (node, other))
        assert len(ours) == len(theirs) > 0 and not ours & theirs

        used = int(Path(f"/proc/{other.process.pid}/statm").read_text().split()[5])
        cap = used * resource.getpagesize() + 2**28
        resource.prlimit(other.process.pid, resource.RLIMIT_DATA, (cap, cap))
        color, _, info = messages(frame, other.fresh_stamp())
        other.send(
            to_image(color.header, np.zeros((2000, 5000), np.uint8), "mono8"),
            to_image(color.header, frame.depth, "32FC1"),
            info,
        )
        other.complaint("4096")
        assert other.see(frame).objects
