"""Output files that replace earlier ones only once they are whole."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ttacope_core.errors import InputError
from ttacope_core.io.atomic import staged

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
        if target in used or target.suffix in (".bag", ".mcap", ".db3"):
            raise InputError(f"{flag} {given} would replace {used.get(target, 'a bag')}")
        if not target.parent.is_dir():
            raise InputError(f"{flag} {given}: the folder {given.parent} does not exist")
        if not all(os.access(x, os.W_OK) for x in (target.parent, target) if x.exists()):
            raise InputError(f"{flag} {given} cannot be written: permission denied")
        used[target] = f"the file of {flag}"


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
