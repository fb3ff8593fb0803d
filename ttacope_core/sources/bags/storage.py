"""The files that hold a bag's messages, unpacked once if they were compressed whole."""

import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

import yaml

from ttacope_core.errors import InputError
from ttacope_core.sources.bags.salvage import MAGIC
from ttacope_core.sources.base import PACKED, is_storage_file, natural_order
from ttacope_core.sources.compression import zstd
from ttacope_core.sources.files import read_text

BLOCK_BYTES, RESERVE_BYTES = 2**17, 2**28  # the second of the disk, left to everything else


class Storage:
    """A folder's files are read by themselves: its metadata.yaml may be absent or wrong."""

    def __init__(self, path: Path) -> None:
        self.damage = ""
        self._scratch: Path | None = None
        found = sorted(filter(is_storage_file, path.iterdir())) if path.is_dir() else [path]
        # A recorder deletes a file only once its packed copy is whole, so the plain one wins.
        by_name = {file.name.removesuffix(PACKED): file for file in reversed(found)}
        if path.is_dir() and (missing := _listed(path) - by_name.keys()):
            self.damage = f"{path} lacks {min(missing)}; the messages it holds were read"
        names = sorted(by_name, key=natural_order)
        self.files = {self._unpacked(by_name[name]): by_name[name] for name in names}  # and origins

    def _unpacked(self, file: Path) -> Path:
        if file.suffix != PACKED:
            return file
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="ttacope-"))
            weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        copy = self._scratch / file.stem
        room = shutil.disk_usage(self._scratch).free - RESERVE_BYTES
        with zstd.open(file) as packed, copy.open("wb") as plain:
            try:
                while block := packed.read1(BLOCK_BYTES):
                    if not plain.tell() and not block.startswith(MAGIC[copy.suffix]):
                        raise InputError(f"{file} does not unpack to a {copy.suffix} file")
                    if plain.tell() > room:
                        raise InputError(
                            f"there is no room to unpack {file} in {self._scratch.parent}; "
                            "set TMPDIR to a larger disk"
                        )
                    plain.write(block)
            except (EOFError, zstd.ZstdError):
                self.damage = f"{file} is cut off or damaged; it was read up to that point"
        return copy


def _listed(folder: Path) -> set[str]:
    """The files that metadata.yaml names; none if it cannot be read."""
    with suppress(InputError, yaml.YAMLError, KeyError, TypeError, RecursionError):
        metadata = yaml.load(read_text(folder / "metadata.yaml"), yaml.BaseLoader)
        names = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return {Path(name).name.removesuffix(PACKED) for name in names}
    return set()
