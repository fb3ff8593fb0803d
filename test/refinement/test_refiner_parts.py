"""Actions, shapes, rendering and the shipped policy."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from ttacope_core.networks.weights import SHIPPED
from ttacope_core.refinement.actions import ACTIONS, SHIFT, STOP, TURN, Poses, gains, steps_of
from ttacope_core.refinement.completion import completed
from ttacope_core.refinement.episodes import Episodes, Refiner
from ttacope_core.refinement.observation import no_masks, observe
from ttacope_core.refinement.policy import Policy
from ttacope_core.refinement.pooling import rigid_motion
from ttacope_core.refinement.sighting import Sighting
from ttacope_core.refinement.surfels import MEASURED, POSITION
from ttacope_core.refinement.voting import vote
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.training.refiner.cases import Cases, draw_cases
from ttacope_core.training.refiner.errors import displaced, errors, spins_freely, steps_between
from ttacope_core.training.refiner.footage import Cutouts
from ttacope_core.training.refiner.rewards import THRESHOLD, Overlap, overlap, reward, shaped

CPU = torch.device("cpu")
RADIUS, HEIGHT = 0.04, 0.1


@pytest.fixture(scope="module")
def cases():
    library, rng = ShapeLibrary("refiner test", 4), Rng("refiner test")
    renderer = Renderer(library, CPU, 0, 64)
    torch.manual_seed(0)
    return Cases.concatenate([draw_cases(library, renderer, rng)[:1] for _ in range(30)])


@pytest.fixture(scope="module")
def refiner():
    return Refiner(Policy.load(), CPU)


def away(cases, degrees, metres):
    torch.manual_seed(1)
    ones = torch.ones(len(cases))
    return displaced(cases.truth, ones * degrees, ones * metres, spins_freely(cases.symmetry))


def test_each_action_is_one_fixed_step_and_the_best_one_undoes_it():
    turn = torch.tensor(Rotation.from_rotvec([0.3, -1, 2]).as_matrix()).float()
    start = Poses(turn[None], torch.tensor([[0.2, -0.1, 0.6]]))[[0] * ACTIONS]
    after = start.moved(steps_of(torch.arange(ACTIONS)))
    angles = Rotation.from_matrix((start.rotation.mT @ after.rotation).numpy()).magnitude()
    shifts = (after.centre - start.centre).norm(dim=1)
    assert angles == pytest.approx(([TURN] * 3 + [0] * 3) * 2 + [0], abs=1e-5)
    assert shifts.tolist() == pytest.approx(([0] * 3 + [SHIFT] * 3) * 2 + [0], abs=1e-6)
    back = gains(steps_between(after, start)).argmax(1)
    assert back.tolist() == [*range(6, 12), *range(6), STOP]


def front_of_a_mug(with_handle):
    """Seen from -y, so that the handle, along +x, shows side-on."""
    angle, z = np.random.default_rng(0).uniform((np.pi, -0.5), (2 * np.pi, 0.5), (900, 2)).T
    points = np.stack([RADIUS * np.cos(angle), RADIUS * np.sin(angle), HEIGHT * z], 1)
    if with_handle:
        points[:60] = points[:60] * (0, 0.1, 0.6) + (RADIUS + 0.025, 0, 0)
    size = np.array([2 * RADIUS + 0.03 * with_handle, 2 * RADIUS, HEIGHT])
    return Sighting(points, np.ones_like(points), np.array([0, -0.5, 0]), size, not with_handle)


@pytest.mark.parametrize("with_handle", [False, True])
def test_symmetry_supplies_the_unseen_side_but_no_second_handle(with_handle):
    symmetry = "none" if with_handle else "continuous"
    shape = completed([front_of_a_mug(with_handle)], symmetry, with_handle)
    x, y, _ = (shape.surfels[0, POSITION] * shape.width).numpy()
    on_body = np.abs(np.hypot(x, y) - RADIUS) < 0.002
    assert np.histogram(np.arctan2(y, x)[on_body], 12, (-np.pi, np.pi))[0].min() > 60
    assert (~on_body).any() == with_handle and (x[~on_body] > RADIUS).all()
    assert not shape.surfels[0, MEASURED][0, y > 0.01].any()


def as_cutouts(cases):
    masks = cases.measured[:, 0].float()
    side = masks.shape[-1]
    whole = type(cases.masks)(torch.tensor([[0.0, 0, side, side]] * len(cases)), masks)
    middles = torch.stack([mask.nonzero().float().mean(0).flip(0) + 0.5 for mask in masks])
    return Cutouts(cases.images, whole, cases.shapes, cases.truth, masks.sum((1, 2)), middles)


def test_a_rendered_shape_covers_the_ray_traced_object_and_is_rewarded_for_it(cases):
    cutouts = as_cutouts(cases)
    right, wrong = (
        overlap(observe(cases.images, cases.masks, cases.shapes, poses), cutouts)
        for poses in (cases.truth, away(cases, 20, 0.04))
    )
    assert right.iou.median() > 0.5 > 0.3 > wrong.iou.median()
    assert (reward(wrong, right) > reward(right, wrong)).float().mean() > 0.9


def test_the_three_rewards():
    def earned(before, after, apart):
        states = (Overlap(torch.tensor([iou]), torch.tensor([apart])) for iou in (before, after))
        return float(reward(*states))

    assert shaped(torch.tensor(THRESHOLD)) == pytest.approx(THRESHOLD)
    assert earned(0.6, 0.65, 9.0) > earned(0.2, 0.25, 9.0) > earned(0.2, 0.2, 9.0)
    assert earned(0.9, 0.9, 9.0) > earned(0.6, 0.6, 9.0)
    assert earned(0.2, 0.2, 0.0) == earned(0.2, 0.2, 1.0) > earned(0.2, 0.2, 9.0)


def test_pooling_recovers_a_rigid_flow_and_leaves_a_free_spin_alone(cases):
    seen = observe(cases.images, cases.masks, cases.shapes, cases.truth)
    motion = torch.tensor([0.1, -0.2, 0.15, 0.03, 0.0, -0.05])
    flow = torch.linalg.cross(motion[None, :3, None], seen.points, dim=1) + motion[3:, None]
    weights = torch.cat([torch.ones_like(flow), torch.zeros_like(flow[:, :1])], 1)
    found = rigid_motion(seen, flow, weights)
    assert seen.spins.any() and not seen.spins.all()
    assert (found[~seen.spins] - motion).abs().max() < 1e-3
    assert found[seen.spins, 2].abs().max() < 0.01


def test_the_shipped_policy_converges_from_30_degrees_and_5_cm(cases, refiner):
    assert (SHIPPED / "refiner.safetensors").stat().st_size <= 4e6
    ended = refiner.refine(cases.images, cases.masks, cases.shapes, away(cases, 30, 0.05))
    degrees, metres = errors(ended.poses, cases.truth, cases.symmetry)
    assert ((degrees < 10) & (metres < 0.02)).float().mean() >= 0.8
    assert degrees.median() < 4 and ended.actions.median() < 60


def test_episodes_are_bounded(cases, refiner):
    starts = away(cases, 30, 0.05)
    ended = refiner.refine(cases.images, cases.masks, cases.shapes, starts, limit=3)
    assert ended.actions.max() == 3
    assert steps_between(starts, ended.poses).norm(dim=1).max() < 3.01


def test_seeds_vote_for_a_centre_that_is_outside_the_crop(cases, refiner):
    missed = []
    for row in range(10):
        case = cases[[row]]
        lost = Poses(case.truth.rotation, case.truth.centre + case.shapes.width * torch.eye(3)[0])
        found = vote(refiner, case.images, case.shapes, lost)
        missed.append(float((found.centre - case.truth.centre).norm() / case.shapes.width))
    assert np.median(missed) < 0.15


@pytest.mark.parametrize("stride", [0.0, 0.1])
def test_an_action_reads_no_value_back_so_it_can_be_a_cuda_graph(cases, stride):
    """Meta tensors have shapes and no values, and do not mix with the CPU's."""
    meta = torch.device("meta")
    refiner, six = Refiner(Policy.load(), meta, "full"), cases[:6].to(meta)
    start = Episodes.start(six.truth)
    after = refiner.act(six.images[:1], no_masks(6, meta), six.shapes, start, stride)
    assert after.poses.rotation.shape == (6, 3, 3) and after.trail.shape == start.trail.shape


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_graphs_end_where_the_cpu_does(cases, refiner):
    inputs, cuda = (
        (cases.images, cases.masks, cases.shapes, away(cases, 20, 0.03)),
        torch.device("cuda"),
    )
    ended = Refiner(Policy.load(), cuda).refine(*(part.to(cuda) for part in inputs)).to(CPU)
    degrees, metres = errors(ended.poses, refiner.refine(*inputs).poses, cases.symmetry)
    assert degrees.median() < 3 and metres.median() < 0.005
