"""The weights that a run starts from."""

from pathlib import Path
from typing import TypeVar

import torch

from ttacope_core.errors import InputError
from ttacope_core.networks.encoder import Encoder
from ttacope_core.networks.spec import NetworkSpec
from ttacope_core.networks.weights import Network

N = TypeVar("N", bound=Network)
IMAGENET, PAPER_IMAGENET = "resnet18.a1_in1k", "resnet34.tv_in1k"
# Layers with rows for each category: how many rows come before those, and how many each has.
PER_CATEGORY = {"hint": (0, 1), "category": (1, 1), "box": (0, 4), "mask": (0, 1)}
LOW_LAYERS = tuple(f"encoder.{name}." for name in ("color_stem", "geometry_stem", "norm", "layer1"))


def starting_network(kind: type[N], spec: NetworkSpec, init: str) -> N:
    """`init` is shipped, imagenet, random, a weights file, or a folder of them."""
    network = kind.build(spec)
    if init == "imagenet":
        _take_imagenet(network.get_submodule("encoder"))
    elif init != "random":
        path = Path(init, f"{kind.KIND}.safetensors") if Path(init).is_dir() else init
        earlier = kind.load("" if init == "shipped" else path)
        if earlier.spec.architecture != spec.architecture:
            raise InputError(
                f"--init {init} holds the {earlier.spec.architecture} network, "
                f"not that of --preset {spec.architecture}"
            )
        _take_over(network, earlier)
    return network


def hold_low_layers(network: Network) -> None:
    """Freezes the stems, the first stage and batch norm's statistics, for fine-tuning on a CPU.

    Those layers cost a quarter of a step and need no change, and a CPU's batches are too small to
    estimate the statistics from.
    """
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(not name.startswith(LOW_LAYERS))
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eval()


def _take_imagenet(encoder: torch.nn.Module) -> None:
    import timm

    if not isinstance(encoder, Encoder):  # the paper's, whose names are ResNet's own
        whole = timm.create_model(PAPER_IMAGENET, pretrained=True, num_classes=0)
        encoder.load_state_dict(whole.state_dict())
        return
    resnet = timm.create_model(IMAGENET, pretrained=True)
    pairs = {"color_stem": "conv1", "norm": "bn1", **{f"layer{i}": f"layer{i}" for i in (1, 2, 3)}}
    for own, theirs in pairs.items():
        encoder.get_submodule(own).load_state_dict(resnet.get_submodule(theirs).state_dict())


def _take_over(network: Network, earlier: Network) -> None:
    """Copies every weight; categories are matched by name, and a new one starts as their mean."""
    state, names = network.state_dict(), earlier.spec.names
    for key, old in earlier.state_dict().items():
        if (layer := key.split(".")[0]) not in PER_CATEGORY:
            state[key].copy_(old)
            continue
        lead, rows = PER_CATEGORY[layer]
        state[key][:lead] = old[:lead]
        new_rows, old_rows = (x[lead:].unflatten(0, (-1, rows)) for x in (state[key], old))
        for index, name in enumerate(network.spec.names):
            new_rows[index] = old_rows[names.index(name)] if name in names else old_rows.mean(0)
