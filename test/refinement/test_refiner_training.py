"""`ttacope train refiner`, by imitation and pose-free."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from ttacope_core import Config
from ttacope_core.cli import main
from ttacope_core.frame import Frame
from ttacope_core.refinement.observation import observe
from ttacope_core.refinement.policy import Policy
from ttacope_core.sources import open_source
from ttacope_core.sources.writers import write_bag
from ttacope_core.synthesis.clips import CPU, render_clip
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.training.refiner.episode_store import EpisodeStore
from ttacope_core.training.refiner.footage import cutouts_of
from ttacope_core.training.refiner.imitation import Imitation
from ttacope_core.training.refiner.muon import MuonBudget
from ttacope_core.training.refiner.pose_free import PoseFree
from ttacope_core.training.refiner.rewards import overlap
from ttacope_core.training.refiner.rollouts import experience, look
from ttacope_core.training.run_files import RunFiles


def train(*arguments):
    return main(["train", "refiner", "--device", "cpu", *map(str, arguments)])


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """Colour, depth and nothing else."""
    path = tmp_path_factory.mktemp("refiner") / "bag"
    clip = render_clip(2, 2, objects=4, clutter=0, size=(360, 480))
    write_bag(path, ((replace(frame, instances=None), []) for frame, _ in clip))
    (path / "labels.jsonl").unlink()
    return path


@pytest.fixture(scope="module")
def cutouts(bag):
    return cutouts_of([open_source(bag)], Config(device="cpu"))


def test_imitation_lowers_its_losses():
    torch.manual_seed(0)
    library = ShapeLibrary("imitation", 1)
    store = EpisodeStore(library, Renderer(library, CPU, 0, 32), "imitation", 6)
    objective, batch = Imitation(Policy(library.spec), store), next(store.batches())
    optimizer = MuonBudget(1, 1, 1).optimizer([{"params": objective.parameters(), "lr": 2e-3}])
    totals = []
    for _ in range(25):
        optimizer.zero_grad()
        totals.append(sum(objective(batch).values()))
        totals[-1].backward()
        optimizer.step()
    assert totals[-1] < 0.7 * totals[0]


def test_imitation_runs_and_resumes(tmp_path):
    for steps in (2, 3):
        assert train("--steps", steps, "--batch", 2, "--shapes", 1, "-o", tmp_path) == 0
        assert RunFiles(tmp_path, "refiner").progress().examples == 2 * steps
    trained = Policy.load(tmp_path / "refiner.safetensors")
    assert not torch.equal(trained.stem.weight, Policy.load().stem.weight)


def test_pose_free_training_runs_on_an_unlabelled_bag(bag, tmp_path, capsys):
    assert train("--pose-free", bag, "--steps", 3, "--batch", 8, "-o", tmp_path) == 0
    path = tmp_path / "pose-free" / "refiner.safetensors"
    assert f"weights.refiner={path}" in capsys.readouterr().out
    assert not torch.equal(Policy.load(path).verdicts.weight, Policy.load().verdicts.weight)


def test_a_clipping_keeps_its_mask_on_its_object(cutouts):
    seen = observe(cutouts.images, cutouts.masks, cutouts.shapes, cutouts.estimates)
    assert len(cutouts) >= 4 and overlap(seen, cutouts).iou.median() > 0.5


@pytest.mark.parametrize(("loss", "part"), [("ppo", "fresh"), ("replay", "replayed")])
def test_each_update_favours_the_actions_that_were_rewarded(cutouts, loss, part):
    torch.manual_seed(0)
    objective = PoseFree(Policy(Policy.load().spec), cutouts)
    batch = next(experience(objective.decide, cutouts, 32))
    stretches = getattr(batch, part)
    # The first action of every stretch paid, and no other.
    paid = torch.zeros_like(stretches.rewards).index_fill(1, torch.tensor([0]), 1.0)
    batch = replace(batch, **{part: replace(stretches, rewards=paid, advantages=paid)})
    states = stretches.states.map(lambda x: x[:, 0])

    def log_chance():
        logits = objective.network(look(cutouts[states.rows], states)).logits[:, :-1]
        return logits.log_softmax(1).gather(1, stretches.actions[:, :1]).mean().item()

    before = log_chance()
    objective(batch)[loss].backward()
    torch.optim.Adam(objective.network.verdicts.parameters(), 1e-3).step()
    assert log_chance() > before


def test_a_bag_without_objects_is_refused(tmp_path, capsys):
    K = [[100, 0, 32], [0, 100, 32], [0, 0, 1]]
    wall = Frame(np.full((64, 64, 3), 128, np.uint8), np.ones((64, 64), np.float32), K)
    write_bag(tmp_path / "bag", [(wall, [])])
    assert train("--pose-free", tmp_path / "bag", "-o", tmp_path / "runs") == 1
    assert "no object was found" in capsys.readouterr().err and not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("refiner --data somewhere", "with --pose-free, not --data"),
        ("refiner --init imagenet", "no ImageNet weights"),
        ("refiner --pose-free nowhere", "does not exist"),
        ("refiner --color-topic /rgb", "--color-topic goes with --pose-free"),
        ("pose --pose-free somewhere", "for the refiner alone"),
    ],
)
def test_options_that_do_not_go_together(arguments, message, capsys):
    assert main(["train", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
