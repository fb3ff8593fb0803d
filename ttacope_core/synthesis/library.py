"""Many shapes of every kind, packed into the arrays that the ray tracer reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch.utils.data import DataLoader

from ttacope_core.networks.spec import Category
from ttacope_core.synthesis import bvh
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.catalogue import CLUTTER, SCENERY, TARGETS, Kind, spec_of
from ttacope_core.synthesis.shapes.shape import Traits

# The first corner and the two edges from it.
TRIANGLE = np.dtype([("corner", "f4", 3), ("u", "f4", 3), ("v", "f4", 3)], align=True)
FACE = np.dtype([("a", "f4", 3), ("b", "f4", 3), ("c", "f4", 3), ("finish", "i4")], align=True)


@dataclass(frozen=True, eq=False)
class Entry:
    kind: Kind
    traits: Traits
    root: int  # its first node
    triangles: slice


class ShapeLibrary:
    """`count` shapes of each target and a share of that of the rest, the same for each seed."""

    def __init__(
        self,
        seed: str,
        count: int,
        targets: Sequence[Kind] = TARGETS,
        workers: int = 0,
        others: Sequence[Category] = (),
    ) -> None:
        """`others` are categories that are learned from elsewhere, and never drawn."""
        self.targets = tuple(targets)
        self.spec = spec_of(targets, others)
        # What the user teaches as a category must not also be taught as clutter.
        self.clutter = tuple(kind for kind in CLUTTER if kind.name not in self.spec.names)
        self.scenery = {kind.name: kind for kind in SCENERY}
        plan = [(kind, f"{seed} {kind.name} {i}") for kind in targets for i in range(count)]
        few = max(count // 8, min(count, 6))
        # Scenery that passes for a target needs as much variety as one.
        plan += [
            (kind, f"{seed} {kind.name} {i}")
            for kind in (*self.clutter, *SCENERY)
            for i in range(count if kind in SCENERY and kind.mistaken_for else few)
        ]
        bvh.build(np.zeros((1, 3, 3)))  # compiled once, not in every worker
        loader = DataLoader(plan, 64, num_workers=workers, collate_fn=_build)  # type: ignore[arg-type, var-annotated]
        built = [item for batch in loader for item in batch]
        self._entries: dict[tuple[str, bool], list[Entry]] = {}
        node_count = triangle_count = 0
        for (kind, _), (traits, nodes, triangles, _) in zip(plan, built, strict=True):
            own = slice(triangle_count, triangle_count + len(triangles))
            self._entries.setdefault(kind.key, []).append(Entry(kind, traits, node_count, own))
            nodes["first"] += triangle_count
            node_count, triangle_count = node_count + len(nodes), triangle_count + len(triangles)
        self.nodes, self.triangles, self.faces = (
            np.concatenate([item[part].view("i4") for item in built]).view(dtype)
            for part, dtype in ((1, bvh.NODE), (2, TRIANGLE), (3, FACE))
        )

    def draw(self, kind: Kind, rng: Rng) -> Entry:
        return rng.choice(self._entries[kind.key])

    def corners(self, entry: Entry) -> np.ndarray:
        """Its triangles (T, 3, 3), wound so that their normals point outward."""
        triangles, faces = self.triangles[entry.triangles], self.faces[entry.triangles]
        first, u, v = (triangles[name].astype(float) for name in ("corner", "u", "v"))
        corners = np.stack([first, first + u, first + v], 1)
        is_inward = (np.cross(u, v) * faces["a"]).sum(1) < 0
        return np.where(is_inward[:, None, None], corners[:, ::-1], corners)


def _build(plan: list[tuple[Kind, str]]) -> list[tuple[Traits, np.ndarray, np.ndarray, np.ndarray]]:
    built = []
    for kind, seed in plan:
        shape = kind.make(Rng(seed))
        nodes, order = bvh.build(shape.mesh.corners)
        corners, normals = shape.mesh.corners[order], shape.mesh.normals[order]
        triangles, faces = np.empty(len(order), TRIANGLE), np.empty(len(order), FACE)
        triangles["corner"] = corners[:, 0]
        triangles["u"], triangles["v"] = (corners[:, i] - corners[:, 0] for i in (1, 2))
        faces["a"], faces["b"], faces["c"] = normals.swapaxes(0, 1)
        faces["finish"] = shape.mesh.finishes[order]
        built.append((shape.traits, nodes, triangles, faces))
    return built
