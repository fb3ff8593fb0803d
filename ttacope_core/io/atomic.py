"""Files and folders that take their name only once they are whole."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives a hidden place to make a file or folder, which becomes `path` if nothing is raised.

    A kill at any moment leaves either what was there or the new one. A folder replaces only an
    empty one. The suffix is kept, as image and video writers choose their format by it.
    """
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.partial{path.suffix[:16]}")
    try:
        yield partial
        if partial.is_file():
            with partial.open("rb") as file:
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with staged(path) as partial:
        partial.write_bytes(content)


def remove_leftovers(directory: Path, names: re.Pattern[str]) -> None:
    """Removes what killed writers left of the files whose names match. None may be running."""
    for leftover in directory.glob(".*.*.partial*"):
        if names.fullmatch(leftover.name[1:].rpartition(".partial")[0].rpartition(".")[0]):
            leftover.unlink()
