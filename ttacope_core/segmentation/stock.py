"""torchvision's own Mask R-CNN as the segmenter: colour only, with its classes renamed."""

import argparse
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import detection

from ttacope_core.errors import InputError
from ttacope_core.geometry.images import Images, Masks, box_grid, sample

COCO = detection.MaskRCNN_ResNet50_FPN_V2_Weights.COCO_V1
COCO_NAMES = {"bottle": "bottle", "bowl": "bowl", "cup": "mug", "laptop": "laptop"}
CLASS_HEAD, ONLY_IN_V2 = "roi_heads.box_predictor.cls_score.weight", "rpn.head.conv.1.0.weight"
MAP_SIDE = 56


class StockMaskRcnn:
    """`maskrcnn_resnet50_fpn` or its v2, whichever the weights are. No `weights` means COCO's."""

    def __init__(
        self, weights: str, classes: Sequence[str], names: Sequence[str], device: torch.device
    ) -> None:
        state = _read(Path(weights).expanduser()) if weights else _coco_weights()
        self.categories = _class_map(classes, len(state[CLASS_HEAD]), names).to(device)
        self._network = _network(state, weights).to(device).eval()

    def find(self, images: Images, min_score: float, limit: int) -> tuple[Masks, Tensor, Tensor]:
        """The masks of mapped classes, the best first, with their scores and category indices."""
        (found,) = self._network(images.color)
        category = self.categories[found["labels"]]
        rows = ((category >= 0) & (found["scores"] > min_score)).nonzero()[:limit, 0]
        boxes = found["boxes"][rows]
        maps = sample(found["masks"][rows], box_grid(boxes, MAP_SIDE), "bilinear")
        return Masks(boxes, maps[:, 0]), found["scores"][rows], category[rows]


def _coco_weights() -> Mapping[str, Tensor]:
    try:
        return dict(COCO.get_state_dict(check_hash=True, weights_only=True))
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"cannot get {COCO.url} ({error}); copy it here and name it in 'weights.segmenter'"
        ) from None


def _read(path: Path) -> Mapping[str, Tensor]:
    """A state dict, or the checkpoint of torchvision's training script, which holds one."""
    state: object
    try:
        if path.suffix == ".safetensors":
            state = load_file(path)
        elif torch.__version__ < "2.6":  # before which weights_only could be bypassed
            raise InputError(f"reading {path} safely takes PyTorch 2.6; save it as .safetensors")
        else:
            with torch.serialization.safe_globals([argparse.Namespace]):
                state = torch.load(path, "cpu", weights_only=True)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (
        pickle.UnpicklingError,
        SafetensorError,
        RuntimeError,
        EOFError,
        LookupError,
        ValueError,
    ):
        raise InputError(
            f"{path} is damaged, or holds objects that only running code could load; "
            "save the model's state_dict() instead"
        ) from None
    state = state.get("model", state) if isinstance(state, dict) else None
    if not isinstance(state, dict) or not isinstance(state.get(CLASS_HEAD), Tensor):
        raise InputError(f"{path} does not hold the weights of a torchvision Mask R-CNN")
    return state


def _network(state: Mapping[str, Tensor], origin: str) -> nn.Module:
    is_v2 = ONLY_IN_V2 in state
    build = detection.maskrcnn_resnet50_fpn_v2 if is_v2 else detection.maskrcnn_resnet50_fpn
    with torch.random.fork_rng([]):
        network: nn.Module = build(weights_backbone=None, num_classes=len(state[CLASS_HEAD]))
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{origin} is not a whole {build.__name__}: {cause}") from None
    return network


def _class_map(classes: Sequence[str], count: int, names: Sequence[str]) -> Tensor:
    """(count,): each label's index into `names`, or -1 for a class that is dropped."""
    if not classes and count == len(coco := COCO.meta["categories"]):
        classes = [f"{coco.index(key)}={name}" for key, name in COCO_NAMES.items() if name in names]
    if not classes:
        raise InputError(
            f"setting 'segmenter.classes' must say which of the segmenter's labels, 1 to "
            f"{count - 1}, are which categories, as in 1={names[0]}"
        )
    categories = torch.full((count,), -1)
    for entry in classes:
        label, _, name = entry.partition("=")
        if not (label.isdecimal() and 0 < int(label) < count and name in names):
            raise InputError(
                f"setting 'segmenter.classes': {entry!r} is not LABEL=CATEGORY with a label from "
                f"1 to {count - 1} and one of {', '.join(names)}"
            )
        if categories[int(label)] >= 0:
            raise InputError(f"setting 'segmenter.classes' gives label {label} twice")
        categories[int(label)] = names.index(name)
    return categories
