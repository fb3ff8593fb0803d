"""Named checkpoints in one directory, safe to put behind a service that anyone can call."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ttacope_core.errors import InputError
from ttacope_core.io.atomic import remove_leftovers

if TYPE_CHECKING:
    from ttacope_core.pipeline import Pipeline

SUFFIX = ".safetensors"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}")
RESERVE_BYTES = 2**28  # of the disk, left to the rest of the robot


class CheckpointStore:
    """Holds at most `max_bytes`. It refuses a save rather than delete another to make room."""

    def __init__(self, directory: str | Path, max_bytes: int) -> None:
        self.directory = Path(directory).expanduser()
        self.max_bytes = max_bytes

    def path(self, name: str) -> Path:
        """Where the checkpoint of this name is, or would be."""
        if not NAME.fullmatch(name):
            raise InputError(
                f"{name[:100]!r} is not a checkpoint name: use up to 80 letters, digits, "
                "'_', '-' and '.', starting with a letter or digit"
            )
        path = self.directory / (name.removesuffix(SUFFIX) + SUFFIX)
        if path.is_symlink():
            raise InputError(f"{path} is a link, which could lead out of the checkpoint directory")
        return path

    def save(self, pipeline: "Pipeline", name: str, overwrite: bool = False) -> Path:
        path = self.path(name)
        try:
            with self._locked():
                if path.exists() and not overwrite:
                    raise InputError(f"{path} exists; choose another name, or ask to overwrite it")
                remove_leftovers(self.directory, NAME)
                pipeline.save(path, max_bytes=self._room_for(path))
        except OSError as error:
            raise InputError(f"cannot save in {self.directory}: {error.strerror}") from None
        return path

    def load(self, pipeline: "Pipeline", name: str) -> Path:
        path = self.path(name)
        pipeline.load(path)
        return path

    def _room_for(self, path: Path) -> int:
        others = (other for other in self.directory.glob(f"*{SUFFIX}") if other != path)
        used = sum(other.lstat().st_size for other in others)
        free = shutil.disk_usage(self.directory).free - RESERVE_BYTES
        return max(min(self.max_bytes - used, free), 0)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """One save at a time, across the threads and nodes that share the directory."""
        self.directory.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.directory, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
