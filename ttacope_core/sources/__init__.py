"""Where frames come from: frame folders, NOCS and BOP data sets, and bags."""

from pathlib import Path
from typing import Any

from ttacope_core.errors import InputError
from ttacope_core.sources.base import IndexedSource, Source, SourceOptions, subfolders

__all__ = ["IndexedSource", "Source", "SourceOptions", "is_bag", "open_source"]

BAG_SUFFIXES = (".bag", ".mcap", ".db3")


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
        return path.name.removesuffix(".active").endswith(BAG_SUFFIXES)
    if (path / "camera.json").exists():
        return False
    return (path / "metadata.yaml").exists() or any(
        file.suffix in (".mcap", ".db3") for file in path.iterdir()
    )


def _kind_of(path: Path) -> type[Source]:
    # Imported here because the node needs this package's decoders, but none of its readers.
    from ttacope_core.sources.bop import BopSet, is_bop_scene
    from ttacope_core.sources.folder import CAMERA_FILE, IMAGE_NAME, FrameFolder
    from ttacope_core.sources.nocs import NocsSet, is_nocs_scene

    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        from ttacope_core.sources.bags.source import BagSource

        return BagSource
    if not path.is_dir():
        raise InputError(f"{path} is not a folder or a bag ({', '.join(BAG_SUFFIXES)})")
    if (path / CAMERA_FILE).exists():
        return FrameFolder
    folders = subfolders(path)
    for folder in [path, *folders[:20]]:
        if is_bop_scene(folder):
            return BopSet
        if is_nocs_scene(folder):
            return NocsSet
    if any(IMAGE_NAME.fullmatch(file.name) for file in path.iterdir()):
        raise InputError(
            f"{path} has no {CAMERA_FILE}, such as "
            '{"K": [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], "depth_scale": 0.001}'
        )
    inputs = [file.name for file in sorted(path.glob("*.bag"))[:20]] + [
        folder.name
        for folder in folders[:20]
        if is_bag(folder)
        or (folder / CAMERA_FILE).exists()
        or any(is_bop_scene(scene) or is_nocs_scene(scene) for scene in subfolders(folder)[:1])
    ]
    if inputs:
        raise InputError(f"{path} is not itself an input; name one inside it: {', '.join(inputs)}")
    raise InputError(f"{path} is not a frame folder, a NOCS or BOP data set, or a bag")
