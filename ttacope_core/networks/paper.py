"""The paper's pose network: PSPNet on the colour crop, and a sparse U-Net on 5 cm voxels.

The paper names the two branches and their inputs. Their widths, and how they meet, are ours.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet34
from torchvision.ops import Conv2dNormActivation

from ttacope_core.config import SparseBackend
from ttacope_core.errors import InputError
from ttacope_core.geometry.crops import GAIN, Crops
from ttacope_core.geometry.symmetry import SYMMETRIES
from ttacope_core.networks.nocs import BINS, NocsNet, Prediction
from ttacope_core.networks.sparse import TorchVoxels, Voxels
from ttacope_core.networks.sparse_unet import SparseUNet
from ttacope_core.networks.spec import NetworkSpec

VOXEL = 0.05  # metres
PYRAMID = (1, 2, 3, 6)  # cells along a side, at each level of pooling
COLOR_FEATURES, HIDDEN = 64, 256


def dilated_resnet34() -> nn.Sequential:
    """ResNet-34 under torchvision's names, with dilation for its last two strides, as in PSPNet."""
    resnet = resnet34()
    for layer, dilation in ((resnet.layer3, 2), (resnet.layer4, 4)):
        for module in layer.modules():
            if isinstance(module, nn.Conv2d):
                module.stride = (1, 1)
                if module.kernel_size == (3, 3):
                    module.dilation = module.padding = (dilation, dilation)
    trunk = nn.Sequential()
    for name, child in list(resnet.named_children())[:-2]:
        trunk.add_module(name, child)
    return trunk


class PyramidDecoder(nn.Module):
    """PSPNet's pyramid pooling, and three doublings from stride 8 back to the crop's pixels."""

    def __init__(self) -> None:
        super().__init__()
        # No batch norm here: one object pooled to one cell has no variance.
        self.levels = nn.ModuleList(nn.Conv2d(512, 128, 1) for _ in PYRAMID)
        self.merge = Conv2dNormActivation(1024, 256, 1)
        self.doublings = nn.ModuleList(
            Conv2dNormActivation(inputs, outputs, 3)
            for inputs, outputs in ((256, 128), (128, 64), (64, COLOR_FEATURES))
        )

    def forward(self, features: Tensor) -> Tensor:
        size = features.shape[2:]
        pooled = [
            F.interpolate(
                level(F.adaptive_avg_pool2d(features, cells)).relu(), size, mode="bilinear"
            )
            for level, cells in zip(self.levels, PYRAMID, strict=True)
        ]
        features = self.merge(torch.cat([features, *pooled], 1))
        for block in self.doublings:
            features = block(F.interpolate(features, scale_factor=2, mode="bilinear"))
        return features


class PaperNet(NocsNet):
    """Each point joins its pixel's features, its voxel's and its own position."""

    CROP_SIDE = 192
    FIXED_SHAPES = False  # the number of voxels depends on the depth

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        self.voxels: type[Voxels] = TorchVoxels
        self.encoder, self.decoder = dilated_resnet34(), PyramidDecoder()
        self.unet = SparseUNet(4)
        self.hint = nn.Embedding(len(spec.categories), HIDDEN)
        self.fuse = nn.Linear(COLOR_FEATURES + self.unet.outputs + 3, HIDDEN)
        self.hidden = nn.Linear(HIDDEN, HIDDEN)
        self.bins, self.belongs = nn.Linear(HIDDEN, 3 * BINS), nn.Linear(HIDDEN, 1)
        self.describe = nn.Linear(HIDDEN, HIDDEN)
        self.extents, self.yaw = nn.Linear(HIDDEN, 3), nn.Linear(HIDDEN, 2)
        self.category = nn.Linear(HIDDEN, 1 + len(spec.categories))
        self.symmetry = nn.Linear(HIDDEN, len(SYMMETRIES))

    def using(self, backend: SparseBackend) -> NocsNet:
        self.voxels = TorchVoxels
        if backend == "minkowski":
            try:
                from ttacope_core.networks.sparse_engine import EngineVoxels
            except ImportError as error:
                raise InputError(
                    f"the sparse backend 'minkowski' needs MinkowskiEngine: {error}"
                ) from None
            self.voxels = EngineVoxels
        return self

    def encode_image(self, crops: Crops) -> tuple[Tensor, ...]:
        color = crops.image[:, :3].to(self.fuse.weight.dtype)
        return (self.encoder(color.contiguous(memory_format=torch.channels_last)),)

    def forward(self, crops: Crops, encoded: tuple[Tensor, ...] | None = None) -> Prediction:
        dtype = self.fuse.weight.dtype
        (features,) = encoded or self.encode_image(crops)
        pixels = crops.pixels[..., None].expand(-1, -1, COLOR_FEATURES)
        from_color = self.decoder(features).flatten(2).mT.gather(1, pixels)
        joined = torch.cat([from_color, self._from_depth(crops), crops.local], 2).to(dtype)
        hidden = (self.fuse(joined) + self.hint(crops.category)[:, None]).relu()
        hidden = self.hidden(hidden).relu()
        whole = self.describe(hidden.mean(1)).relu()
        return Prediction(
            self.bins(hidden).unflatten(-1, (3, BINS)),
            self.belongs(hidden)[..., 0],
            F.normalize(self.extents(whole).float()),
            *(head(whole) for head in (self.category, self.symmetry, self.yaw)),
        ).map(Tensor.float)

    def _from_depth(self, crops: Crops) -> Tensor:
        """(N, P, C): each point's voxel's features. A voxel's input is its points' mean, and 1."""
        points = crops.local * (crops.width / GAIN / VOXEL)[:, None, None]  # about the middle
        owner = torch.arange(len(points), device=points.device).view(-1, 1, 1)
        cells = torch.cat([owner.expand(-1, points.shape[1], 1), points.floor().long()], 2)
        cells, voxel = cells.flatten(0, 1).unique(dim=0, return_inverse=True)
        sums = points.new_zeros(len(cells), 4)
        sums.index_add_(0, voxel, F.pad(points, (0, 1), value=1.0).flatten(0, 1))
        features = self.unet((sums / sums[:, 3:]).to(self.fuse.weight.dtype), self.voxels(cells))
        return features.index_select(0, voxel).unflatten(0, points.shape[:2])
