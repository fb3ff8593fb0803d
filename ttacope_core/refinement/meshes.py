"""The user's meshes, as points on their surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.geometry.symmetry import handle_offset
from ttacope_core.io.mesh_file import read_mesh
from ttacope_core.networks.spec import Category, NetworkSpec

SAMPLES = 6000
MAX_FACES = 2_000_000
SAME_SIZE = 0.12  # diagonals by which an estimated extent may differ from the mesh's


@dataclass(frozen=True, eq=False)
class Model:
    category: str
    surface: np.ndarray  # (SAMPLES, 6) points in metres about the body's centre, and normals
    size: np.ndarray  # (3,) metres


def read_models(settings: Sequence[str], spec: NetworkSpec) -> list[Model]:
    """From `refinement.meshes`."""
    models = []
    for setting in settings:
        name, _, path = (part.strip() for part in setting.partition("="))
        if name not in spec.names or not path:
            raise InputError(
                f"setting 'refinement.meshes': '{setting}' is not CATEGORY=FILE "
                f"with one of {', '.join(spec.names)}"
            )
        models.append(_model(Path(path).expanduser(), spec.categories[spec.names.index(name)]))
    return models


def model_for(models: Sequence[Model], category: str, size: np.ndarray) -> Model | None:
    """The one nearest in size, if any is near: not every mug in view is the user's mug."""

    def misfit(model: Model) -> float:
        return float(np.abs(model.size - size).max() / np.linalg.norm(model.size))

    fitting = [one for one in models if one.category == category and misfit(one) < SAME_SIZE]
    return min(fitting, key=misfit, default=None)


def surface_of(corners: np.ndarray, size: np.ndarray, has_handle: bool) -> np.ndarray:
    """Points and normals (SAMPLES, 6) about the body's centre, from centred triangles (T, 3, 3)."""
    edges = corners[:, 1:] - corners[:, :1]
    normals = np.cross(edges[:, 0], edges[:, 1])
    areas = np.linalg.norm(normals, axis=1)
    draws = np.random.RandomState(0)
    faces = draws.choice(len(areas), SAMPLES, p=areas / areas.sum())
    points = np.einsum("sc,sck->sk", draws.dirichlet((1, 1, 1), SAMPLES), corners[faces])
    points[:, 0] += has_handle * handle_offset(size)
    return np.hstack([points, normals[faces] / areas[faces, None]])


def _model(path: Path, category: Category) -> Model:
    mesh = read_mesh(path, MAX_FACES)
    size, (least, most) = np.array(mesh.extents), category.diagonals
    if not least <= np.linalg.norm(size) <= most:
        raise InputError(
            f"{path}: a box diagonal of {np.linalg.norm(size):.3g} is not a {category.name}'s "
            f"{least:g} to {most:g} metres"
        )
    corners = np.array(mesh.triangles) - mesh.bounds.mean(0)
    return Model(category.name, surface_of(corners, size, category.has_handle), size)
