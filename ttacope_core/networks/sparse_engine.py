"""The same sparse convolutions on MinkowskiEngine. Importing this module needs that library."""

import MinkowskiEngine as ME
import torch
from MinkowskiEngineBackend._C import ConvolutionMode
from torch import Tensor

from ttacope_core.networks.sparse import LEVELS, Voxels


class EngineVoxels(Voxels):
    def __init__(self, cells: Tensor) -> None:
        kind = ME.CoordinateMapType.CUDA if cells.is_cuda else ME.CoordinateMapType.CPU
        self._manager = ME.CoordinateManager(3, torch.get_num_threads(), kind)
        # Distinct coordinates keep their order.
        self._keys = [self._manager.insert_and_map(cells.int().contiguous())[0]]
        for _ in range(1, LEVELS):
            self._keys.append(self._manager.stride(self._keys[-1], 2))

    def convolve(self, features: Tensor, kernel: Tensor, source: int, target: int) -> Tensor:
        side, stride = (3, 1) if source == target else (2, 2)
        upward = target < source
        function = (
            ME.MinkowskiConvolutionTransposeFunction if upward else ME.MinkowskiConvolutionFunction
        )
        dtype = torch.promote_types(kernel.dtype, torch.float32)  # it has no half precision
        result: Tensor = function.apply(
            features.to(dtype),
            kernel.to(dtype),
            ME.KernelGenerator(side, stride, is_transpose=upward, dimension=3),
            ConvolutionMode.DEFAULT,
            self._keys[source],
            self._keys[target],
            self._manager,
        )
        return result.to(kernel.dtype)
