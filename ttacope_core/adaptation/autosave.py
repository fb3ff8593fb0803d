"""Saves the adapted model unasked, into a bounded set of files that belongs to one pipeline.

Each run writes one numbered file, so a restart does not replace what the run before it learned.
A reset writes a numbered marker instead, and resuming follows the highest number.
The newest models are kept, and the one with the most steps, however old it is.
"""

import contextlib
import fcntl
import re
import threading
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from ttacope_core.adaptation.adapter import Adapter, Progress
from ttacope_core.errors import InputError
from ttacope_core.io.atomic import remove_leftovers, write_atomically

KEPT_MODELS = 3
MODEL, RESET = ".safetensors", ".reset"
FILE_NAME = re.compile(r"autosave@(\d+)\.(safetensors|reset)")  # no named save can have an @


class Autosave:
    def __init__(self, directory: str) -> None:
        self.error = ""
        self._directory = Path(directory).expanduser()
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._saved: Progress | None = None
        self._path: Path | None = None
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            self._claim = (self._directory / "autosave.lock").open("a")
        except OSError as error:
            raise InputError(f"cannot autosave in {directory}: {error.strerror}") from None
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self._claim.close()
            raise InputError(
                f"another running pipeline autosaves in {directory}; "
                "give each its own 'autosave.directory'"
            ) from None
        remove_leftovers(self._directory, FILE_NAME)

    def resume(self, read: Callable[[Path], Adapter]) -> Adapter | None:
        """The newest whole model since the last reset. `error` names a newer one that is not."""
        adapter, faults = None, []
        for _, path in reversed(self._files()):
            if path.suffix == RESET:
                break
            try:
                adapter = read(path)
                break
            except InputError as error:
                faults.append(str(error))
        if faults:
            start = path.name if adapter else "the source weights"
            self.error = f"started from {start}, as a newer autosave is unusable: {faults[0]}"
        return adapter

    def start(self, adapter: Callable[[], Adapter], period: float) -> None:
        self._adapter, self._saved = adapter, adapter().progress
        self._thread = threading.Thread(
            target=self._repeat, args=(period,), name="ttacope-autosave", daemon=True
        )
        self._thread.start()

    def save(self) -> None:
        """Brings the files up to date with the model."""
        with self._lock:
            adapter = self._adapter()
            progress = adapter.progress
            if progress is self._saved:
                return
            try:
                self._write(adapter.encode(compact=True) if progress.steps else b"", progress.steps)
            except (OSError, RuntimeError) as error:
                self.error = f"cannot autosave in {self._directory}: {error}"
                raise InputError(self.error) from None
            self._saved, self.error = progress, ""

    def save_soon(self) -> None:
        self._wake.set()

    def close(self) -> None:
        thread, self._thread = self._thread, None
        try:
            if thread is not None:
                self._wake.set()
                thread.join()
                self.save()
        finally:
            self._claim.close()

    def _repeat(self, period: float) -> None:
        while self._thread is not None:
            self._wake.wait(period)
            self._wake.clear()
            with contextlib.suppress(InputError):  # it shows in `error`, and is tried again
                self.save()

    def _files(self) -> list[tuple[int, Path]]:
        matches = ((FILE_NAME.fullmatch(path.name), path) for path in self._directory.iterdir())
        return sorted((int(match[1]), path) for match, path in matches if match)

    def _write(self, model: bytes, steps: int) -> None:
        suffix = MODEL if steps else RESET
        # A model that was loaded meanwhile does not replace one that has learned for longer.
        if self._path is None or self._path.suffix != suffix or steps < _steps_in(self._path):
            number = max((number for number, _ in self._files()), default=0) + 1
            self._path = self._directory / f"autosave@{number:06d}{suffix}"
        write_atomically(self._path, model)
        paths = [path for _, path in reversed(self._files())]
        markers = [path for path in paths if path.suffix == RESET]
        models = {path: _steps_in(path) for path in paths if path.suffix == MODEL}
        longest = max(models, key=models.__getitem__, default=None)
        for path in [*markers[1:], *list(models)[KEPT_MODELS:]]:
            if path != longest:
                path.unlink()


def _steps_in(path: Path) -> int:
    """0 for a marker, or a damaged file."""
    try:
        with safe_open(path, "pt") as file:
            return int(file.get_tensor("steps"))
    except (SafetensorError, OSError, ValueError, OverflowError):
        return 0
