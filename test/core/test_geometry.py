import numpy as np
import pytest
import torch
import torchvision
from scipy.spatial.transform import Rotation

from ttacope_core import Frame, Instances
from ttacope_core.geometry.crops import crop_objects
from ttacope_core.geometry.images import Images
from ttacope_core.geometry.poses import quaternions_of
from ttacope_core.geometry.solver import nearest_rotation, solve
from ttacope_core.networks.nocs import decode, encode
from ttacope_core.segmentation import boxes
from ttacope_core.segmentation.given import given_masks


def tensor(values):
    return torch.tensor(np.array(values), dtype=torch.float32)


def similarities(seed, count, sides=(1, 1, 1), outliers=0.0, noise=0.0):
    rng = np.random.default_rng(seed)
    rotation = Rotation.random(count, random_state=seed).as_matrix()
    scale, shift = rng.uniform(0.08, 0.5, count), rng.uniform(-1, 2, (count, 3))
    nocs = rng.uniform(-0.5, 0.5, (count, 1024, 3)) * sides / np.linalg.norm(sides)
    cloud = scale[:, None, None] * nocs @ rotation.swapaxes(1, 2) + shift[:, None]
    wrong = rng.random((count, 1024)) < outliers
    nocs = nocs + rng.normal(0, noise, nocs.shape)
    nocs[wrong] = rng.uniform(-0.5, 0.5, (wrong.sum(), 3))
    return tensor(nocs), tensor(cloud), rotation, shift, scale, wrong


@pytest.mark.parametrize("sides", [(1, 1, 1), (1, 1, 4), (1, 1, 0)], ids=["cube", "bar", "flat"])
def test_the_solver_recovers_similarities_with_40_percent_outliers(sides):
    nocs, cloud, rotation, shift, scale, wrong = similarities(0, 100, sides, 0.4, 0.005)
    fit = solve(nocs, cloud)
    turn = Rotation.from_matrix(fit.pose.rotation.numpy()).inv() * Rotation.from_matrix(rotation)
    assert fit.valid.all()
    assert np.degrees(turn.magnitude()).max() < 0.6
    assert np.abs(fit.pose.translation.numpy() - shift).max() < 0.001
    assert np.abs(fit.pose.scale.numpy() / scale - 1).max() < 0.005
    assert (fit.inliers.numpy() == ~wrong).mean() > 0.995


@pytest.mark.parametrize(
    "damage",
    [
        lambda nocs, cloud: (nocs * 0, cloud),
        lambda nocs, cloud: (nocs * 0.05, cloud),  # collapsed: all would pass Eq. 5 alone
        lambda nocs, cloud: (nocs, cloud * 0 + 1),
        lambda nocs, cloud: (nocs * tensor([1, 0, 0]), nocs * tensor([0, 0.2, 0])),
        lambda nocs, cloud: (nocs, cloud * torch.nan),
        lambda nocs, cloud: (nocs[:, :2], cloud[:, :2]),
    ],
    ids=["constant", "collapsed", "one point", "a line", "nan", "two points"],
)
def test_the_solver_refuses_degenerate_input(damage):
    fit = solve(*damage(*similarities(1, 10)[:2]))
    assert not fit.valid.any() and not fit.inliers.any()
    assert fit.pose.rotation.isfinite().all() and fit.pose.translation.isfinite().all()


def test_a_fit_depends_neither_on_other_objects_nor_on_random_state():
    nocs, cloud = similarities(2, 4, outliers=0.3, noise=0.01)[:2]
    together = solve(nocs, cloud)
    torch.manual_seed(99)
    cloud[0] = torch.inf
    assert torch.equal(solve(nocs, cloud).pose.rotation[1:], together.pose.rotation[1:])


def test_the_nearest_rotation_is_the_svds_even_for_reflections():
    matrices = np.random.default_rng(3).normal(size=(500, 3, 3))
    u, spread, vt = np.linalg.svd(matrices)
    sign = np.linalg.det(u @ vt)
    u[..., 2] *= sign[:, None]
    unique = spread[:, 1] + sign * spread[:, 2] > 0.02
    found = nearest_rotation(torch.tensor(matrices)).numpy()
    assert np.abs(found - u @ vt)[unique].max() < 1e-6


def test_quaternions_match_scipys_including_half_turns():
    half_turns = Rotation.from_rotvec(np.pi * np.vstack([np.eye(3), [[0.6, 0.8, 0]]]))
    turns = Rotation.concatenate([Rotation.random(500, random_state=4), half_turns])
    cosines = (quaternions_of(turns.as_matrix()) * turns.as_quat()).sum(1)
    assert np.abs(np.abs(cosines) - 1).max() < 1e-12


def test_bins_keep_a_coordinate_to_a_tenth_of_a_bin():
    nocs = torch.linspace(-0.45, 0.45, 999).view(-1, 3)
    assert (decode(encode(nocs).log()) - nocs).abs().max() < 0.1 / 32


@pytest.mark.parametrize("seed", range(6))
def test_a_crops_points_lie_on_the_object_wherever_it_is(seed):
    rng = np.random.default_rng(seed)
    K = np.array([[rng.uniform(400, 700), 0, 300], [0, rng.uniform(400, 700), 250], [0, 0, 1]])
    centre, radius = np.array([rng.uniform(-0.4, 0.4), rng.uniform(-0.3, 0.3), 0.9]), 0.06
    rays = np.stack([*np.meshgrid(np.arange(640), np.arange(480)), np.ones((480, 640))], 2)
    rays = rays @ np.linalg.inv(K).T
    along, squared = rays @ centre, (rays**2).sum(2)
    reach = along**2 - squared * (centre @ centre - radius**2)
    depth = np.where(reach > 0, (along - np.sqrt(reach.clip(0))) / squared, 2.0)
    inner = (reach > 0.0005).astype(np.uint8)
    images = Images.from_frame(
        Frame(np.zeros((480, 640, 3), np.uint8), depth, K), torch.device("cpu")
    )
    masks = given_masks(Instances(inner, {1: "can"}), [1])[1]
    crops = crop_objects(images, masks, torch.zeros(1).long())
    points = (crops.cloud @ crops.camera_from_crop.mT)[0].numpy()
    off = np.linalg.norm(points - centre, axis=1) - radius
    assert np.abs(off).max() < 0.002 and abs(off.mean()) < 1e-4
    assert crops.depth_samples.item() == pytest.approx(inner.sum(), rel=0.35)


@pytest.mark.parametrize("seed", range(5))
def test_suppression_in_fixed_shapes_is_greedy_nms(seed):
    generator = torch.Generator().manual_seed(seed)
    corners, sides, scores = (torch.rand(60, n, generator=generator) for n in (2, 2, 1))
    all_boxes = torch.cat([corners * 150, corners * 150 + 40 + sides * 30], 1)
    kept, rows = boxes.nms(all_boxes[None], scores.T, 0.5, 60)
    assert torch.equal(rows[kept > 0], torchvision.ops.nms(all_boxes, scores[:, 0], 0.5))
    targets = all_boxes.flip(0)
    assert torch.allclose(
        boxes.moved(all_boxes, boxes.offsets(all_boxes, targets)), targets, atol=1e-3
    )
