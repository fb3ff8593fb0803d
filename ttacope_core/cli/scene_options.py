"""The options that `synth` and `train` share."""

import argparse
import importlib.util
from pathlib import Path
from typing import Any

from ttacope_core.cli import options
from ttacope_core.errors import InputError

MESH_SYMMETRIES = ("none", "continuous", "half_turn")


def add_scene_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto", help="default: %(default)s")
    add("--photos", type=options.path, metavar="DIR", help="photographs for walls and prints")
    add = parser.add_argument_group("a category of your own").add_argument
    add(
        "--category",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "MESHES", "SYMMETRY"),
        help=f"a folder of meshes and one of {', '.join(MESH_SYMMETRIES)}; may be repeated; "
        "replaces a built-in category of that name",
    )
    add(
        "--shape",
        type=options.path,
        action="append",
        default=[],
        metavar="FILE",
        help="a YAML file that describes a turned shape or a box; may be repeated",
    )
    add("--up", choices=("y", "z"), default="z", help="the meshes' up axis; default: %(default)s")
    add(
        "--diagonal",
        nargs=2,
        type=float,
        metavar=("MIN", "MAX"),
        help="scale the meshes to box diagonals in this range, in metres; "
        "without it they are taken to be in metres",
    )


def require(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(f"this needs {module}: in the repository, pip install '.[{extra}]'")


def targets_from(arguments: argparse.Namespace) -> list[Any]:
    from ttacope_core.synthesis.shapes.catalogue import TARGETS

    kinds = {kind.name: kind for kind in TARGETS}
    for name, folder, symmetry in arguments.category:
        if symmetry not in MESH_SYMMETRIES:
            raise InputError(f"symmetry {symmetry!r} is not one of {', '.join(MESH_SYMMETRIES)}")
        require("synth", "trimesh")
        from ttacope_core.synthesis.shapes.imported import mesh_kind

        sizes = arguments.diagonal and (min(arguments.diagonal), max(arguments.diagonal))
        kinds[name] = mesh_kind(name, options.path(folder), symmetry, arguments.up, sizes)
    for kind in map(_described_kind, arguments.shape):
        kinds[kind.name] = kind
    return list(kinds.values())


def _described_kind(path: Path) -> Any:
    from pydantic import ValidationError

    from ttacope_core.cli.settings import read_settings
    from ttacope_core.io.pose_file import describe
    from ttacope_core.synthesis.shapes.described import Description

    values = read_settings(path)
    for name in ("width", "height", "length", "radii"):
        if isinstance(text := values.get(name), str):  # one number, or several without brackets
            values[name] = text.split(", ")
    try:
        return Description.model_validate(values).kind()
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error).replace('Value error, ', '')}") from None
