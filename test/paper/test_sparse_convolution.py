"""The sparse convolutions against dense ones, and against MinkowskiEngine where it is asked for."""

import os

import pytest
import torch
import torch.nn.functional as F

from ttacope_core.networks.sparse import TorchVoxels, Voxels
from ttacope_core.networks.sparse_unet import SparseUNet

SIDE = 32


class DenseVoxels(Voxels):
    """PyTorch's own 3D convolutions on a whole grid, read at the occupied voxels."""

    def __init__(self, cells):
        self.cells = cells + torch.tensor([0, 1, 1, 1]) * (SIDE // 2)

    def index(self, level):
        cells = self.cells // torch.tensor([1, *[2**level] * 3])
        owner, x, y, z = (cells.unique(dim=0) if level else cells).T
        return owner, z, y, x

    def convolve(self, features, kernel, source, target):
        grid = features.new_zeros(2, *[SIDE >> source] * 3, features.shape[1])
        grid = grid.index_put(self.index(source), features).movedim(-1, 1)
        cube = kernel.unflatten(0, [3 if source == target else 2] * 3)
        if target < source:
            grid = F.conv_transpose3d(grid, cube.permute(3, 4, 0, 1, 2), stride=2)
        else:
            layout = {"padding": 1} if source == target else {"stride": 2}
            grid = F.conv3d(grid, cube.permute(4, 3, 0, 1, 2), **layout)
        return grid.movedim(1, -1)[self.index(target)]


@pytest.fixture
def cells():
    """Two objects that overlap in space, on both sides of zero, with strays and in no order."""
    torch.manual_seed(0)
    spread = (torch.randn(600, 3) * 4).floor().clamp(-SIDE // 2, SIDE // 2 - 1).long()
    cells = torch.cat([torch.randint(2, (600, 1)), spread], 1).unique(dim=0)
    return cells[torch.randperm(len(cells))]


def outcome(function, *tensors):
    """The output, and each tensor's gradient."""
    output = function()
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    return output, *torch.autograd.grad((output * direction).sum(), tensors)


def test_each_kind_of_convolution_equals_the_dense_one_at_every_level(cells):
    path = [(0, 0)]
    for level in range(4):
        path += [(level, level + 1), (level + 1, level + 1)]
    path += [(level + 1, level) for level in range(4)][::-1]
    features = torch.randn(len(cells), 3).double().requires_grad_()
    kernels = [torch.randn(27 if a == b else 8, 3, 3).double().requires_grad_() for a, b in path]

    def through(voxels):
        result = features
        for kernel, levels in zip(kernels, path, strict=True):
            result = voxels.convolve(result, kernel / 3, *levels)
        return result

    sparse = outcome(lambda: through(TorchVoxels(cells)), features, *kernels)
    dense = outcome(lambda: through(DenseVoxels(cells)), features, *kernels)
    assert all(tensor.abs().max() > 0.1 for tensor in dense)
    torch.testing.assert_close(sparse, dense)


def test_the_u_net_keeps_objects_apart_and_mixes_the_voxels_of_each(cells):
    network, features = SparseUNet(4).eval(), torch.randn(len(cells), 4, requires_grad=True)
    first = cells[:, 0] == 0
    together = network(features, TorchVoxels(cells))
    torch.testing.assert_close(together[first], network(features[first], TorchVoxels(cells[first])))
    (reach,) = torch.autograd.grad(together[first][0].sum(), features)
    assert reach[first].any(1).float().mean() > 0.9


@pytest.mark.skipif(
    not os.environ.get("TTACOPE_TEST_MINKOWSKI"),
    reason="install MinkowskiEngine and set TTACOPE_TEST_MINKOWSKI=1",
)
@pytest.mark.parametrize("training", [False, True])
def test_minkowski_engine_gives_the_same_outputs_and_gradients(cells, training):
    from ttacope_core.networks.sparse_engine import EngineVoxels

    network = SparseUNet(4).double().train(training)
    features = torch.randn(len(cells), 4).double().requires_grad_()
    plain, engine = (
        outcome(lambda v=voxels: network(features, v), features, *network.parameters())
        for voxels in (TorchVoxels(cells), EngineVoxels(cells))
    )
    assert all(tensor.any() for tensor in plain)
    torch.testing.assert_close(engine, plain, rtol=1e-9, atol=1e-9)
