"""Reads a mesh, or says why it cannot."""

from pathlib import Path
from typing import Any

from ttacope_core.errors import InputError

MAX_FILE_BYTES = 64 * 2**20


def read_mesh(path: Path, max_faces: int) -> Any:
    """A `trimesh.Trimesh`."""
    try:
        import trimesh
    except ImportError:
        raise InputError("meshes need trimesh: in the repository, pip install '.[synth]'") from None
    if not path.is_file():
        raise InputError(f"{path}: no such mesh file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        mesh = trimesh.load_mesh(path, skip_materials=True)
    except Exception as error:  # trimesh passes on whatever its parsers raise
        raise InputError(f"{path} is not a readable mesh: {error}") from None
    if not 0 < len(mesh.faces) <= max_faces:
        raise InputError(f"{path} has {len(mesh.faces)} faces; a mesh needs 1 to {max_faces}")
    if not mesh.area > 0:
        raise InputError(f"{path} has no surface")
    return mesh
