"""The whole pipeline with its own segmenter, with refinement off and on."""

import argparse
import time
from collections.abc import Iterator

from refinement_sets import waving_folders

from ttacope_core import Config, Pipeline
from ttacope_core.evaluation import recall
from ttacope_core.sources import open_source
from ttacope_core.sources.writers import write_folder
from ttacope_core.synthesis.clips import render_clip

MODES = {
    "off": {"refinement.enabled": False},
    "on": {"refinement.enabled": True},
    "on, with sightings": {"refinement.enabled": True, "refinement.sightings": True},
}
COLUMNS = ("found", "5deg2cm", "10deg2cm")


def measure(options: argparse.Namespace, config: Config) -> Iterator[list[str]]:
    tables = [options.output / f"table_{seed}" for seed in range(6)]
    for seed, folder in enumerate(tables):
        if not folder.exists():
            write_folder(folder, render_clip(seed, 20, clutter=8, size=(360, 480)))
    sets = {"waving": waving_folders(options)[: max(options.clips // 2, 1)], "tables": tables}
    for name in ("ho3d", "ycbv", "tum") if options.data else ():
        sets[name] = sorted(options.data.glob(f"sequences/{name}*"))
    yield ["", *COLUMNS, "false a frame", "CPU ms a frame"]
    for name, folders in sets.items():
        pipelines = {mode: Pipeline(config.updated(changes)) for mode, changes in MODES.items()}
        labels, poses, seconds = [], {mode: [] for mode in MODES}, dict.fromkeys(MODES, 0.0)
        for source in map(open_source, folders):
            labels += [record.objects for record in source.labels()]
            frames = list(source)
            for mode, pipeline in pipelines.items():
                pipeline.process(frames[0])  # warms up
                pipeline.forget_tracks()
                start = time.process_time()
                poses[mode] += [pipeline.process(frame) for frame in frames]
                seconds[mode] += time.process_time() - start
                pipeline.forget_tracks()
        for mode, found in poses.items():
            if any(labels):
                scores = recall(labels, found)
                cells, false = [f"{scores[key]:.1f}" for key in COLUMNS], scores["false_per_frame"]
            else:  # the office holds a paper cup, which may pass for a mug
                cells = ["-"] * len(COLUMNS)
                false = sum(one.category != "mug" for some in found for one in some) / len(found)
            yield [
                f"{name}: {mode}",
                *cells,
                f"{false:.2f}",
                f"{1000 * seconds[mode] / len(found):.1f}",
            ]
            pipelines[mode].close()
