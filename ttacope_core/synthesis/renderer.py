"""Scenes and views in, images out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ttacope_core.compute.batch import Batch
from ttacope_core.geometry.images import Images
from ttacope_core.synthesis import kernels, sensors, shading
from ttacope_core.synthesis.layout import MAX_PLACED, Placed
from ttacope_core.synthesis.library import ShapeLibrary
from ttacope_core.synthesis.materials import draw_materials
from ttacope_core.synthesis.mesh import Finish
from ttacope_core.synthesis.rays import PLACED
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.textures import draw_textures

HANDLE_AREA = 1.2e-4  # square metres of a handle that must show for its direction to be known


@dataclass(frozen=True, eq=False)
class CleanRender(Batch):
    """What a perfect camera sees. Several noisy images can be made from it."""

    layers: Tensor  # (B, LAYERS, H, W)
    ids: Tensor  # (B, H, W), see shading.FINISHES

    @property
    def objects(self) -> Tensor:
        """(B, H, W): the index of the placed object at each pixel, or -1."""
        return self.ids // shading.FINISHES

    def shows_handle(self, placed: Tensor, pixels_per_metre: Tensor) -> Tensor:
        """(B,) for one placed object in each image."""
        handle = self.ids == (placed * shading.FINISHES + Finish.HANDLE).view(-1, 1, 1)
        return handle.sum((1, 2)) > HANDLE_AREA * pixels_per_metre**2


def pack(scenes: Sequence[Sequence[Placed]]) -> np.ndarray:
    """(S, MAX_PLACED) PLACED records."""
    packed = np.zeros((len(scenes), MAX_PLACED), PLACED)
    packed["root"] = -1
    used = np.arange(MAX_PLACED) < np.array([len(scene) for scene in scenes])[:, None]
    placed = [one for scene in scenes for one in scene]
    rotation, position, scale, size = (
        np.array([getattr(one, name) for one in placed])
        for name in ("rotation", "position", "scale", "size")
    )
    half = (np.abs(rotation) @ size[..., None])[..., 0] / 2 + 1e-4
    x, y, z = (rotation / scale[:, None]).transpose(2, 0, 1)
    turned = np.array([one.entry.traits.turned for one in placed])
    columns = {
        **{"low": position - half, "high": position + half, "x": x, "y": y, "z": z},
        **{"position": position, "scale": scale, "wrap": turned * size[:, 1] / 2},
        "root": [one.entry.root for one in placed],
        "look": [one.look for one in placed],
    }
    for name, values in columns.items():
        packed[name][used] = values
    return packed


class Renderer:
    """Holds a library's geometry, and `looks` sets of materials, on a device."""

    def __init__(
        self,
        library: ShapeLibrary,
        device: torch.device,
        seed: int | str,
        looks: int,
        photos: Path | None = None,
    ) -> None:
        rng, per_family = Rng(f"{seed} looks"), max(looks // 8, 16)
        self.device = device
        textures = draw_textures(rng, per_family, photos)
        materials = draw_materials(rng, looks, per_family)
        arrays = (library.nodes, library.triangles, library.faces, materials, textures)
        self._world = [kernels.upload(array, device) for array in arrays]
        noise = rng.arrays().standard_normal((sensors.NOISE_SIDE,) * 2, np.float32)
        self._noise = kernels.upload(noise, device)

    def trace(self, scenes: np.ndarray, views: np.ndarray, size: tuple[int, int]) -> CleanRender:
        """One image of (height, width) for each VIEW record, of `pack`ed scenes."""
        shape = (len(views), *size)
        clean = CleanRender(
            torch.empty(len(views), shading.LAYERS, *size, device=self.device),
            torch.empty(shape, dtype=torch.int16, device=self.device),
        )
        arguments = (views, scenes, *self._world, clean.layers, clean.ids)
        kernels.run(shading.shade_pixel, shading.shade_rows, shape, self.device, *arguments)
        return clean

    def sense(
        self, clean: CleanRender, views: np.ndarray, faults: np.ndarray
    ) -> tuple[Images, Tensor]:
        """Images through SENSOR records, and the placed object (B, H, W) that each depth is on."""
        count, height, width = clean.ids.shape
        color, depth = (torch.empty(count, n, height, width, device=self.device) for n in (3, 1))
        owner = torch.empty_like(clean.ids)
        arguments = (views, faults, self._noise, clean.layers, clean.ids, color, depth, owner)
        kernels.run(
            sensors.sense_pixel, sensors.sense_rows, (count, height, width), self.device, *arguments
        )
        focal, centre = (torch.tensor(views[name].copy()) for name in ("focal", "centre"))
        focal, centre = (x.to(self.device, non_blocking=True) for x in (focal, centre))
        return Images(color, depth, focal[:, None].expand(-1, 2), centre), owner
