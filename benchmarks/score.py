"""Fit the score's logistic model on synthetic scenes, and show how reliable the shipped one is.

    python benchmarks/score.py CACHE [--data DIR] [--fit] [--set KEY=VALUE ...]

A sighting is right if its category is, and its pose is within 10 degrees and 5 cm. `--fit` prints
the constants of `estimation/score.py`; real frames have no say in them.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit
from scipy.stats import rankdata

from ttacope_core import Config, ObjectPose
from ttacope_core.estimation.estimator import Estimator
from ttacope_core.estimation.score import features
from ttacope_core.estimation.sightings import objects_of
from ttacope_core.evaluation import recall
from ttacope_core.evaluation.tables import table
from ttacope_core.networks.pose import PoseNet
from ttacope_core.sources import open_source
from ttacope_core.sources.writers import write_folder
from ttacope_core.synthesis import views
from ttacope_core.synthesis.clips import CPU, Labelled, Rig, render_frame
from ttacope_core.synthesis.layout import random_scene
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.renderer import Renderer
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shifts import SHIFTS

REAL = {"real275*": 1, "ycbv*": 5, "ho3d*": 5, "gripper_bottle": 5, "hots_tabletop": 1}  # strides
BINS = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.01)


def scenes(count: int, photos: Path | None) -> Iterator[Labelled]:
    """As varied as training's, of other shapes, and a quarter of them under a shift."""
    library = ShapeLibrary("score", 60)
    renderer = Renderer(library, CPU, "score", 256, photos)
    for index in range(count):
        rng = Rng(f"score {index}")
        shift = SHIFTS[rng.choice(list(SHIFTS)) if rng.chance(0.25) else "none"]
        layout = random_scene(library, rng, shift)
        first = layout.placed[0]
        target = first.position if first.held else np.array([0, 0, 0.05])
        distance = rng(0.4, 0.9) + layout.reach * (not first.held)
        pose = views.random_viewpoint(rng, target, distance, first.held, layout.is_shelf)
        frame, labels = render_frame(
            renderer, layout.placed, Rig.draw(rng, (480, 640), None, shift), pose, index, index
        )
        yield replace(frame, stamp=None, world_from_camera=None), labels


def is_right(found: ObjectPose, labels: list[ObjectPose]) -> bool:
    """Which end of a can, and which face of a box, is its top is a convention that is let pass."""
    for label in labels:
        if (
            label.category == found.category
            and np.linalg.norm(label.position - found.position) < 0.05
        ):
            axes = np.abs(found.camera_from_object[:3, 2] @ label.camera_from_object[:3, :3])
            cosine = {"can": axes[2], "box": axes.max()}.get(found.category, 0)
            if cosine > np.cos(np.radians(10)) or recall([[label]], [[found]])["10deg5cm"]:
                return True
    return False


def judged(
    estimator: Estimator, folders: list[Path], stride: int, masks: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Every distinct sighting of a labelled category, and whether it is right."""
    sightings, right = [], []
    for source in (open_source(folder, masks=masks) for folder in folders):
        named = {label.category for record in source.labels() for label in record.objects}
        for index in range(0, len(source), stride):
            frame, labels = source.sample(index)
            estimates = estimator.estimate(frame)
            found = estimates.sightings[estimates.distinct]
            found = found[
                np.isin(found["category"], list(named))
                | ~np.isin(found["category"], ["box", "plate"])
            ]
            sightings.append(found)
            right += [is_right(one, labels) for one in objects_of(found)]
    return np.concatenate(sightings), np.array(right)


def fit(sightings: np.ndarray, right: np.ndarray) -> np.ndarray:
    columns, sign = features(sightings, sightings["detection"]), 2.0 * right - 1
    ridge = columns.var(0)
    return minimize(lambda w: -log_expit(sign * (columns @ w)).sum() + ridge @ w**2, ridge * 0).x


def reliability(name: str, scores: np.ndarray, right: np.ndarray) -> list[str]:
    bins, count = np.digitize(scores, BINS), right.sum()
    cells = [right[bins == number] for number in range(1, len(BINS))]
    auroc = (rankdata(scores)[right].sum() - count * (count + 1) / 2) / max(
        count * (~right).sum(), 1
    )
    return [
        name,
        *(f"{100 * x.mean():.0f} of {len(x)}" if len(x) else "" for x in cells),
        f"{100 * auroc:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("cache", type=Path)
    add("--data", type=Path)
    add("--frames", type=int, default=240)
    add("--fit", action="store_true")
    add("--set", type=lambda x: x.split("=", 1), action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    if not (folder := options.cache / f"score_{options.frames}").exists():
        write_folder(folder, scenes(options.frames, options.data and options.data / "photos"))
    config = Config().updated(dict(options.set))
    estimator = Estimator(config, PoseNet.load(config.weights.pose))
    if options.fit:
        for name, masks in (("GIVEN_WEIGHTS", True), ("WEIGHTS", False)):
            print(name, fit(*judged(estimator, [folder], 1, masks)).round(3).tolist(), flush=True)
        return
    sets = {"synthetic": judged(estimator, [folder], 1)}
    for pattern, stride in REAL.items() if options.data else ():
        sets[pattern] = judged(estimator, sorted(options.data.glob(f"sequences/{pattern}")), stride)
    rows = [reliability(name, found["score"], right) for name, (found, right) in sets.items()]
    print(table([("% right, by score", *(f"from {low}" for low in BINS[:-1]), "AUROC"), *rows]))


if __name__ == "__main__":
    main()
