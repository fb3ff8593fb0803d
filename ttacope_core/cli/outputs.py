"""Output files that replace earlier ones only once they are whole."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from ttacope_core.errors import InputError
from ttacope_core.io.atomic import staged

if TYPE_CHECKING:
    from ttacope_core.frame import Frame
    from ttacope_core.objects import ObjectPose

REVIEW_SUFFIX = ".mcap"
BAG_SUFFIXES = (".bag", ".mcap", ".db3")
INPUT_FILES = (
    "labels.jsonl",
    "camera.json",
    "metadata.yaml",
    "*_color.[pj]*",
    "*_depth.png",
    "*_mask.png",
)


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace an input."""
    used: dict[Path, str] = {}
    names = {path.resolve().name for path in outputs.values() if path}
    for location in filter(None, inputs):
        inside = [
            file for name in INPUT_FILES for file in location.glob(name) if file.name in names
        ]
        beside = location.parent / f"{location.stem}.labels.jsonl"
        used |= {
            file.resolve(): "an input" for file in (location, beside, *inside) if file.exists()
        }
    for flag, given in outputs.items():
        if given is None or _is_stream(given):
            continue
        target = given.resolve()
        if target.is_dir():
            raise InputError(f"{flag} {given} is a folder; give a file name")
        is_review = flag == "--output" and given.suffix == REVIEW_SUFFIX
        is_bag = _holds_recording(target) if is_review else target.suffix in BAG_SUFFIXES
        if target in used or is_bag:
            raise InputError(f"{flag} {given} would replace {used.get(target, 'a bag')}")
        if not target.parent.is_dir():
            raise InputError(f"{flag} {given}: the folder {given.parent} does not exist")
        if is_review and (target.parent / "metadata.yaml").exists():
            raise InputError(f"{flag} {given} would become a part of the bag {given.parent}")
        if not all(os.access(x, os.W_OK) for x in (target.parent, target) if x.exists()):
            raise InputError(f"{flag} {given} cannot be written: permission denied")
        used[target] = f"the file of {flag}"


def _holds_recording(path: Path) -> bool:
    """An earlier run's MCAP file may be replaced, and no other."""
    from ttacope_core.sources.bags.recording import Recording
    from ttacope_core.visualization.review import is_review

    try:
        return path.exists() and not is_review(Recording(path))
    except InputError:
        return True


@contextmanager
def poses_output(path: Path | None) -> Iterator[Callable[["Frame", Sequence["ObjectPose"]], None]]:
    """Takes each frame's poses: as MCAP if the name says so, and else as JSON Lines."""
    from ttacope_core.io.pose_file import PoseRecord

    def lines(file: TextIO) -> Callable[["Frame", Sequence["ObjectPose"]], None]:
        return lambda frame, objects: print(
            PoseRecord.of(frame, objects).to_line(), end="", file=file, flush=True
        )

    if path is None:
        yield lines(sys.stdout)
    elif path.suffix == REVIEW_SUFFIX and not _is_stream(path):
        from ttacope_core.visualization.review import review_writer

        with replacing(path) as partial, review_writer(partial) as writer:
            yield writer.add
    else:
        with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
            yield lines(file)


def _is_stream(path: Path) -> bool:
    """A device or a pipe, which is written to and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file with the same suffix, which becomes `path` if nothing is raised."""
    if _is_stream(path):
        yield path
        return
    try:
        with staged(path.resolve()) as partial:
            partial.touch(exist_ok=False)
            yield partial
    except OSError as error:
        if isinstance(error, BrokenPipeError) or error.filename not in (None, str(partial)):
            raise
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(str(error).replace(str(partial), str(path))) from None
