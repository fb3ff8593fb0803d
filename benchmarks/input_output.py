"""CPU time to read, draw and encode a 640x480 frame of the demo clip."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ttacope_core.cli.video import annotated_video
from ttacope_core.sources import open_source
from ttacope_core.sources.writers import write_bag, write_folder
from ttacope_core.synthesis.demo import demo_clip
from ttacope_core.visualization.drawing import annotate

FRAMES = 40


def main() -> None:
    clip = list(demo_clip(FRAMES))
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_folder(root / "folder", clip)
        write_bag(root / "bag", clip)
        folder, bag = open_source(root / "folder"), open_source(root / "bag")

        def encode() -> None:
            with annotated_video(root / "video.mp4", 30) as add:
                for frame, objects in clip:
                    add(frame, objects)

        stages: dict[str, Callable[[], object]] = {
            "Reading a folder of PNGs": lambda: sum(1 for _ in folder),
            "Reading an MCAP bag of raw images": lambda: sum(1 for _ in bag),
            "Drawing": lambda: sum(annotate(*sample).size for sample in clip),
            "Drawing and encoding `.mp4`": encode,
        }
        print("| Stage | ms |\n|---|---|")
        for name, stage in stages.items():
            stage()
            start = time.process_time()
            stage()
            print(f"| {name} | {1000 * (time.process_time() - start) / FRAMES:.1f} |")


if __name__ == "__main__":
    main()
