"""Where frames come from: frame folders, NOCS, BOP and TUM data sets, and bags."""

from collections import Counter
from pathlib import Path
from typing import Any

from ttacope_core.errors import InputError
from ttacope_core.sources.base import (
    IndexedSource,
    Source,
    SourceOptions,
    is_storage_file,
    subfolders,
)

__all__ = ["IndexedSource", "Source", "SourceOptions", "is_bag", "open_source"]

BAG_SUFFIXES = (".bag", ".mcap", ".db3")
WANTED = (
    "a bag (.mcap, .db3, ROS 1 .bag, or a ROS 2 bag's folder), a folder of NAME_color and "
    "NAME_depth images or of rgb/ and depth/, or a NOCS, BOP or TUM data set"
)


def open_source(path: str | Path, **options: Any) -> Source:
    """The frames at `path`, whatever kind of input it is. `options` are SourceOptions' fields.

    All but bags are IndexedSources, whose `sample(index)` gives a frame with its labels.
    With `masks=True`, the labels' ids are those of `Frame.instances`.
    """
    path, settings = Path(path), SourceOptions(**options)
    try:
        source = _kind_of(path)(path, settings)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
    if settings.segmentation and not source.kind.startswith("NOCS"):
        raise InputError(f"Mask R-CNN results go with a NOCS data set; {path} is a {source.kind}")
    return source


def is_bag(path: Path) -> bool:
    """A recorder that was killed leaves its files behind without a metadata.yaml."""
    if not path.is_dir():
        return path.name.removesuffix(".active").endswith(BAG_SUFFIXES) or is_storage_file(path)
    if (path / "camera.json").exists():
        return False
    return (path / "metadata.yaml").exists() or any(map(is_storage_file, path.iterdir()))


def _kind_of(path: Path) -> type[Source]:
    # Imported here because the node needs this package's decoders, but none of its readers.
    from ttacope_core.sources.bop import BopSet, is_bop_scene
    from ttacope_core.sources.calibration import CAMERA_FILE
    from ttacope_core.sources.folder import FrameFolder, image_files
    from ttacope_core.sources.nocs import NocsSet, is_nocs_scene
    from ttacope_core.sources.tum import TumSequence, is_tum_sequence

    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        from ttacope_core.sources.bags.source import BagSource

        return BagSource
    if not path.is_dir():
        raise InputError(f"{path} is {_described(path)}, not a folder or a bag; give {WANTED}")
    if is_tum_sequence(path):
        return TumSequence
    if (path / CAMERA_FILE).exists():
        return FrameFolder
    folders = subfolders(path)
    for folder in [path, *folders[:20]]:
        if is_bop_scene(folder):
            return BopSet
        if is_nocs_scene(folder):
            return NocsSet
    if image_files(path)["color"]:
        return FrameFolder
    inputs = [file.name for file in sorted(path.glob("*.bag"))[:20]] + [
        folder.name
        for folder in folders[:20]
        if is_bag(folder)
        or (folder / CAMERA_FILE).exists()
        or (folder / "depth").is_dir()
        or any(is_bop_scene(scene) or is_nocs_scene(scene) for scene in subfolders(folder)[:1])
    ]
    if inputs:
        raise InputError(f"{path} is not itself an input; name one inside it: {', '.join(inputs)}")
    raise InputError(f"{path} is not a frame folder or a bag: it {_described(path)}; give {WANTED}")


def _described(path: Path) -> str:
    if not path.is_dir():
        return f"a {path.suffix} file" if path.suffix else "a file without an extension"
    entries = [entry for entry in sorted(path.iterdir()) if entry.name[0] != "."]
    files = [entry for entry in entries if not entry.is_dir()]
    parts = [f"{entry.name}/" for entry in entries if entry.is_dir()][:6]
    for suffix, count in Counter(file.suffix for file in files).most_common(6):
        example = next(file.name for file in files if file.suffix == suffix)
        parts.append(example if count == 1 else f"{count} files like {example}")
    return f"holds {', '.join(parts)}" if parts else "is empty"
