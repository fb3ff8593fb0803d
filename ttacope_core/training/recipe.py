"""Puts a run together: data, starting weights, losses and loop."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from math import inf
from pathlib import Path
from typing import Any

import torch

from ttacope_core.compute.batch import Batch
from ttacope_core.config import SparseBackend
from ttacope_core.errors import InputError
from ttacope_core.networks.nocs import NocsNet
from ttacope_core.networks.pose import PoseNet
from ttacope_core.networks.spec import Architecture, Category
from ttacope_core.networks.weights import Network
from ttacope_core.segmentation.mask_rcnn import MaskRcnn
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import Kind, spec_of
from ttacope_core.training import paper
from ttacope_core.training.loop import train
from ttacope_core.training.objective import Objective
from ttacope_core.training.pose_loss import CONSISTENCY_WEIGHT, PoseObjective
from ttacope_core.training.ranks import Ranks
from ttacope_core.training.recorded import Recorded, new_categories, open_labelled
from ttacope_core.training.run_files import Progress, RunFiles
from ttacope_core.training.segmenter_loss import SegmenterObjective
from ttacope_core.training.start import hold_low_layers, starting_network
from ttacope_core.training.steps import Budget
from ttacope_core.training.synthetic import Synthetic

# Defaults for (pose, segmenter) and for the size of the synthetic world.
BATCHES = {"cuda": (384, 64), "cpu": (16, 2)}
LEARNING_RATES = {"cuda": (1e-3, 7e-4), "cpu": (4e-4, 2.5e-4)}
SHAPES = {"cuda": 1500, "cpu": 200}
FINE_TUNING = 0.4  # of the learning rate, so that a short run keeps what the shipped weights know
MAX_WORKERS = 7


@dataclass(frozen=True)
class Recipe:
    """None leaves a value to the device's default."""

    output: Path
    targets: Sequence[Kind]
    minutes: float | None
    steps: int | None
    init: str = "shipped"
    data: Sequence[Path] = ()
    photos: Path | None = None
    batch: int | None = None
    learning_rate: float | None = None
    shapes: int | None = None
    workers: int | None = None
    seed: int = 0
    compile: bool = False
    preset: Architecture = "default"
    sparse_backend: SparseBackend = "torch"


def run(kind: str, recipe: Recipe, ranks: Ranks) -> tuple[Path, Progress]:
    """Trains the `pose` or `segmenter` network, or goes on with the run in `recipe.output`."""
    device, which = ranks.device, ("pose", "segmenter").index(kind)
    files = RunFiles(recipe.output, kind)
    progress = files.progress()
    batch, rate = BATCHES[device.type][which], LEARNING_RATES[device.type][which]
    rate *= FINE_TUNING if recipe.init == "shipped" else 1
    schedule, consistency = Budget, CONSISTENCY_WEIGHT
    if recipe.preset == "paper":
        batch, rate = paper.BATCH, paper.LEARNING_RATE
        schedule, consistency = paper.PaperBudget, paper.CONSISTENCY_WEIGHT
    batch, rate = recipe.batch or batch, recipe.learning_rate or rate
    budget = schedule((recipe.minutes or inf) * 60, recipe.steps or inf, rate)
    if budget.spent(progress) >= 1:
        return files.weights, progress

    seed = seeded(recipe, ranks, progress)
    torch.backends.cudnn.benchmark = True
    sources = open_labelled(recipe.data)
    labelled = new_categories(sources, spec_of(recipe.targets).names)
    spec = spec_of(recipe.targets, labelled).model_copy(update={"architecture": recipe.preset})
    network_type: type[Network] = (PoseNet, MaskRcnn)[which]
    if progress.steps:
        network = network_type.load(files.weights)
        if (network.spec.names, network.spec.architecture) != (spec.names, recipe.preset):
            raise InputError(
                f"{files.weights} is a run on {', '.join(network.spec.names)} with --preset "
                f"{network.spec.architecture}; give the same categories and preset to resume it, "
                "or another --output"
            )
    else:
        network = starting_network(network_type, spec, recipe.init)
    network.train()
    if (
        device.type == "cpu"
        and recipe.preset == "default"
        and recipe.init not in ("imagenet", "random")
    ):
        hold_low_layers(network)
    network.to(device).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    if recipe.compile:
        network.compile(dynamic=False)

    # Frames of a new category are mixed with synthetic scenes, or the others would be forgotten.
    supplies: list[Recorded | Synthetic] = []
    if sources:
        supplies.append(Recorded(sources, spec, device, _workers(recipe, device)))
    if labelled or not sources:
        supplies.append(synthetic(recipe, device, seed, labelled))
    recipe.output.mkdir(parents=True, exist_ok=True)
    objective: Objective[Any, Any]
    streams: list[Iterator[Batch]]
    if isinstance(network, NocsNet):
        objective = PoseObjective(network.using(recipe.sparse_backend), consistency)
        streams = [supply.closeups(batch, seed) for supply in supplies]
    else:
        assert isinstance(network, MaskRcnn)
        objective = SegmenterObjective(network)
        streams = [supply.scenes(batch, seed) for supply in supplies]
    train(objective, map(next, cycle(streams)), budget, files, progress, ranks)
    return files.weights, progress


def seeded(recipe: Recipe, ranks: Ranks, progress: Progress) -> str:
    """Seeds torch, and gives the seed for the scenes. A resumed run sees new ones."""
    seed = f"training {recipe.seed} {ranks.rank} {progress.steps}"
    torch.manual_seed(Rng(seed).getrandbits(32))
    return seed


def _workers(recipe: Recipe, device: torch.device) -> int:
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    workers = min(cores // 2, MAX_WORKERS) * (device.type == "cuda")
    return workers if recipe.workers is None else recipe.workers


def synthetic(
    recipe: Recipe, device: torch.device, seed: str, others: Sequence[Category] = ()
) -> Synthetic:
    workers = _workers(recipe, device)
    shapes = recipe.shapes or SHAPES[device.type]
    library = ShapeLibrary(seed, shapes, recipe.targets, workers, others)
    return Synthetic(library, Renderer(library, device, seed, 3 * shapes, recipe.photos), workers)
