"""Puts a run of the refiner together."""

from collections.abc import Sequence
from math import inf
from pathlib import Path

import torch

from ttacope_core.config import Config
from ttacope_core.refinement.policy import Policy
from ttacope_core.sources import Source
from ttacope_core.synthesis.shapes.catalogue import spec_of
from ttacope_core.training.loop import train
from ttacope_core.training.ranks import Ranks
from ttacope_core.training.recipe import FINE_TUNING, Recipe, seeded, synthetic
from ttacope_core.training.refiner.episode_store import EpisodeStore
from ttacope_core.training.refiner.footage import cutouts_of
from ttacope_core.training.refiner.imitation import Imitation
from ttacope_core.training.refiner.muon import MuonBudget
from ttacope_core.training.run_files import Progress, RunFiles
from ttacope_core.training.start import starting_network

BATCH, LEARNING_RATE = 64, 2e-3
POSE_FREE_RATES = (1.5e-3, 5e-5)  # from random weights, and from trained ones
POSE_FREE_FOLDER = "pose-free"  # so that neither kind of run resumes the other


def imitate(recipe: Recipe, ranks: Ranks) -> tuple[Path, Progress]:
    """Trains on synthetic scenes, or goes on with the run in `recipe.output`."""
    files = RunFiles(recipe.output, Policy.KIND)
    progress = files.progress()
    rate = recipe.learning_rate or LEARNING_RATE * (FINE_TUNING if recipe.init == "shipped" else 1)
    budget = MuonBudget((recipe.minutes or inf) * 60, recipe.steps or inf, rate)
    if budget.spent(progress) < 1:
        seed = seeded(recipe, ranks, progress)
        policy = _policy(recipe, files, progress, ranks.device)
        world = synthetic(recipe, ranks.device, seed)
        store = EpisodeStore(world.library, world.renderer, seed, recipe.batch or BATCH)
        recipe.output.mkdir(parents=True, exist_ok=True)
        train(Imitation(policy, store).train(), store.batches(), budget, files, progress, ranks)
    return files.weights, progress


def reinforce(
    recipe: Recipe, ranks: Ranks, sources: Sequence[Source], config: Config
) -> tuple[Path, Progress]:
    """Trains from the masks in `sources`, as `config`'s networks find them."""
    # TorchRL is an extra of its own, which imitation does without.
    from ttacope_core.training.refiner.pose_free import PoseFree
    from ttacope_core.training.refiner.rollouts import experience

    files = RunFiles(recipe.output / POSE_FREE_FOLDER, Policy.KIND)
    progress = files.progress()
    rate = recipe.learning_rate or POSE_FREE_RATES[recipe.init != "random"]
    budget = MuonBudget((recipe.minutes or inf) * 60, recipe.steps or inf, rate)
    if budget.spent(progress) < 1:
        seeded(recipe, ranks, progress)
        policy = _policy(recipe, files, progress, ranks.device)
        cutouts = cutouts_of(sources, config)
        anchor = None
        if recipe.init != "random":
            anchor = starting_network(Policy, policy.spec, recipe.init).to(ranks.device)
        objective = PoseFree(policy, cutouts, anchor)
        batches = experience(objective.decide, cutouts, recipe.batch or BATCH)
        files.folder.mkdir(parents=True, exist_ok=True)
        train(objective.train(), batches, budget, files, progress, ranks)
    return files.weights, progress


def _policy(recipe: Recipe, files: RunFiles, progress: Progress, device: torch.device) -> Policy:
    if progress.steps:
        policy = Policy.load(files.weights)
    else:
        policy = starting_network(Policy, spec_of(recipe.targets), recipe.init)
    policy.to(device).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    if recipe.compile:
        policy.compile(dynamic=False)
    return policy
