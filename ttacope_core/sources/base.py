"""What every source offers, and the read-ahead that keeps decoding off the pipeline's thread."""

import os
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ttacope_core.config import DEFAULT_MAX_SKEW
from ttacope_core.errors import InputError
from ttacope_core.frame import Frame
from ttacope_core.io.pose_file import PoseRecord
from ttacope_core.objects import ObjectPose

T = TypeVar("T")
U = TypeVar("U")
MAX_DECODERS = 6
PACKED = ".zstd"  # rosbag2 adds it to a file that it compresses whole
SCENE_GAP_NANOSECONDS = 3600 * 10**9


@dataclass(frozen=True)
class SourceOptions:
    """How to read an input. Each kind of source uses the options that concern it."""

    masks: bool = False  # set Frame.instances, which then replace the segmenter
    fps: float | None = None  # folders and data sets: overrides the input's own rate
    segmentation: Path | None = None  # NOCS: a folder of precomputed Mask R-CNN results
    categories: Path | None = None  # BOP: which objects belong to which category
    color_topic: str | None = None  # bags, as are the rest
    depth_topic: str | None = None
    info_topic: str | None = None
    depth_info_topic: str | None = None
    world_frame: str | None = None
    integer_depth_unit: float | None = None  # the node's input.depth_unit
    float_depth_unit: float | None = None
    max_skew: float = DEFAULT_MAX_SKEW
    depth_unit: float | None = None  # bags and frame folders: metres per unit, of any depth
    depth_along_rays: bool = False  # the same: depth is the distance to the camera's centre


class Source(ABC):
    """Frames in order. It can be iterated any number of times and needs no closing."""

    kind: str

    def __init__(self, path: Path, options: SourceOptions) -> None:
        self.path, self.options = path, options
        self.fps = options.fps
        self.notes: list[str] = []  # what the user should know; complete after iterating

    @abstractmethod
    def __len__(self) -> int:
        """The number of frames; for a bag, the most that it can give."""

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    @abstractmethod
    def labels(self) -> Iterator[PoseRecord]:
        """A record for each labelled frame; none if the input has no labels."""

    @abstractmethod
    def details(self) -> dict[str, str]:
        """Headings and facts for `ttacope inspect`."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class IndexedSource(Source):
    """A source of image files, which can be read in any order."""

    names: list[str]

    @abstractmethod
    def _read(self, index: int) -> Frame: ...

    @abstractmethod
    def labels_of(self, index: int) -> PoseRecord | None:
        """A frame's labels, whose ids are those of its mask; None if it has none."""

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Frame:
        index = range(len(self))[index]
        try:
            return self._read(index)
        except InputError as error:
            raise InputError(f"frame {self.names[index]}: {error}") from None

    def __iter__(self) -> Iterator[Frame]:
        return read_ahead(self.__getitem__, range(len(self)))

    def sample(self, index: int) -> tuple[Frame, list[ObjectPose]]:
        """A frame with its labelled objects, for training."""
        record = self.labels_of(index)
        if record is None:
            raise InputError(f"frame {self.names[index]} of {self.path} has no labels")
        return self[index], record.objects

    def labels(self) -> Iterator[PoseRecord]:
        return (record for record in read_ahead(self.labels_of, range(len(self))) if record)

    def _stamp(self, index: int, scene: int = 0) -> int | None:
        """Scenes lie far apart in time, so that no track passes from one to the next."""
        if self.fps is None:
            return None
        return round(index * 1e9 / self.fps) + scene * SCENE_GAP_NANOSECONDS


def read_ahead(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, a few items ahead on other threads. Image decoders release the interpreter's lock."""
    workers = min(os.cpu_count() or 1, MAX_DECODERS)
    pending: deque[Future[U]] = deque()
    with ThreadPoolExecutor(workers, "decode") as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)], name


def subfolders(path: Path) -> list[Path]:
    found = (entry for entry in path.iterdir() if entry.is_dir() and entry.name[0] != ".")
    return sorted(found, key=lambda entry: natural_order(entry.name))


def is_storage_file(path: Path) -> bool:
    """One of a ROS 2 bag's, and not the companion that macOS leaves on other file systems."""
    return path.name.removesuffix(PACKED).endswith((".mcap", ".db3")) and path.name[:2] != "._"
