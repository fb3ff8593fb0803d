"""Each rule of Table 4, on predictions whose faults are known."""

from types import SimpleNamespace

import pytest
import torch

from ttacope_core.estimation.ensemble import pose_ensemble
from ttacope_core.geometry.crops import Crops
from ttacope_core.networks.nocs import BINS, Prediction, encode

POINTS, RHO = 400, 0.05
FIRST_HALF = torch.arange(POINTS) < POINTS // 2


@pytest.fixture
def scene():
    """A box 0.2 m across, and a maker of predictions that are `sure`, and wrong where told."""
    torch.manual_seed(0)
    nocs, position = torch.rand(1, POINTS, 3) * 0.6 - 0.3, torch.tensor([0.1, 0.0, 0.7])
    unused = dict.fromkeys(Crops.__dataclass_fields__, torch.zeros(1))
    crops = Crops(**unused | {"cloud": nocs * 0.2 + position})

    def predict(wrong, sure):
        said = torch.where(
            wrong[:, None], (nocs + 0.8 + torch.rand_like(nocs) * 0.4) % 1 - 0.5, nocs
        )
        sure = torch.as_tensor(sure).view(-1, 1, 1)
        logits = (encode(said) * sure + (1 - sure) / BINS).log()
        others = (torch.ones(1, size) for size in (POINTS, 3, 7, 4, 2))
        return Prediction(logits, *others)

    def join(teacher, student, rule):
        ensemble = pose_ensemble(crops, teacher, student, RHO, rule)
        torch.testing.assert_close(ensemble.fit.pose.translation[0], position, atol=2e-3, rtol=0)
        return ensemble.student_won.item(), ensemble.fit.inliers[0]

    return SimpleNamespace(predict=predict, join=join)


def every(nth):
    return torch.arange(POINTS) % nth == 0


def test_output_rules_pick_a_whole_network_by_inliers_or_by_confidence(scene):
    right, sure = scene.predict(every(10), 0.5), scene.predict(every(3), 0.9)
    for teacher, student, rule, student_wins, wrong in (
        (sure, right, "inliers-max", True, every(10)),
        (right, sure, "inliers-max", False, every(10)),
        (right, right, "inliers-max", False, every(10)),  # a tie is the teacher's
        (sure, right, "softmax-max-output", False, every(3)),
        (right, sure, "softmax-max-output", True, every(3)),
    ):
        won, inliers = scene.join(teacher, student, rule)
        assert won == student_wins
        assert inliers.equal(~wrong)


@pytest.mark.parametrize("rule", ["softmax-average", "softmax-max-input"])
def test_input_rules_take_each_point_from_the_network_that_is_sure_of_it(scene, rule):
    teacher = scene.predict(FIRST_HALF, torch.where(FIRST_HALF, 0.2, 0.9))
    student = scene.predict(~FIRST_HALF, torch.where(FIRST_HALF, 0.9, 0.2))
    assert scene.join(teacher, student, rule)[1].all()


def test_only_the_average_lets_a_shared_second_choice_win(scene):
    right = scene.predict(torch.zeros(POINTS, dtype=torch.bool), 0.9)
    doubtful = [scene.predict(every(4), 0.9) for _ in range(2)]
    for prediction in doubtful:
        prediction.logits.copy_(torch.logaddexp(prediction.logits, right.logits - 0.3))
    average, most = (
        scene.join(*doubtful, rule)[1][every(4)].float().mean()
        for rule in ("softmax-average", "softmax-max-input")
    )
    assert most < 0.05 and average > 0.3


def test_argmax_match_keeps_only_the_points_that_both_agree_on(scene):
    teacher, student = scene.predict(every(5), 0.2), scene.predict(every(7), 0.9)
    assert scene.join(teacher, student, "argmax-match")[1].equal(~every(5) & ~every(7))
