"""torchvision's Mask R-CNN as the segmenter, from checkpoints that are made here."""

import argparse
import os
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import detection

from ttacope_core import Config
from ttacope_core.errors import InputError
from ttacope_core.estimation.estimator import Estimator
from ttacope_core.geometry.images import Images, box_grid, sample
from ttacope_core.networks.pose import PoseNet
from ttacope_core.segmentation import stock

NAMES, CPU = ("bottle", "bowl", "mug"), torch.device("cpu")


@pytest.fixture(scope="module")
def model():
    """Untrained, but sure of label 2 and less so of label 1, with masks that have a pattern."""
    torch.manual_seed(0)
    model = detection.maskrcnn_resnet50_fpn(weights_backbone=None, num_classes=4).eval()
    model.requires_grad_(False)
    for name, tensor in model.named_parameters():
        if name.endswith(("bn3.weight", "cls_score.weight")) or "bbox_pred" in name:
            tensor.zero_()
    model.roi_heads.box_predictor.cls_score.bias[:] = torch.tensor([0, 0.0, 2.0, -9.0])
    return model


@pytest.fixture(scope="module")
def checkpoint(model, tmp_path_factory):
    """As torchvision's training script writes it."""
    path = tmp_path_factory.mktemp("stock") / "model_25.pth"
    torch.save({"model": model.state_dict(), "args": argparse.Namespace(lr=0.02)}, path)
    return path


@pytest.fixture(scope="module")
def strip(bowl_clip):
    """A frame so narrow that the model, which enlarges images, is quick on it."""
    frame = bowl_clip[0][0]
    return replace(frame, color=frame.color[-32:], depth=frame.depth[-32:], instances=None)


def test_it_gives_the_models_own_masks_under_the_mapped_category(model, checkpoint, strip):
    images = Images.from_frame(strip, CPU)
    segmenter = stock.StockMaskRcnn(str(checkpoint), ["2=mug", "3=bowl"], NAMES, CPU)
    with torch.no_grad():
        masks, scores, category = segmenter.find(images, 0.3, 5)
    (own,) = model(images.color)
    assert own["labels"][:5].tolist() == [2] * 5
    assert category.tolist() == [NAMES.index("mug")] * 5
    torch.testing.assert_close((masks.boxes, scores), (own["boxes"][:5], own["scores"][:5]))
    whole = sample(own["masks"][:5], box_grid(masks.boxes, stock.MAP_SIDE), "nearest")[:, 0]
    assert (masks.maps - whole).abs().mean() < 0.1 < whole.mean()


@pytest.mark.parametrize("label", [2, 3])
def test_the_estimator_crops_only_the_mapped_classes(checkpoint, strip, label):
    chosen = {"kind": "torchvision", "classes": [f"{label}=bowl"]}
    settings = {"device": "cpu", "segmenter": chosen, "weights.segmenter": str(checkpoint)}
    source = PoseNet.load()
    crops = Estimator(Config().updated(settings), source).estimate(strip).candidates
    if label == 3:
        assert crops is None
    else:
        assert set(crops.category.tolist()) == {source.spec.names.index("bowl")}


def test_coco_weights_come_from_torchvisions_cache_with_cups_as_mugs(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(stock.COCO.value, "url", (tmp_path / "nowhere" / "coco.pth").as_uri())
    with pytest.raises(InputError, match=r"cannot get .*'weights\.segmenter'"):
        stock.StockMaskRcnn("", [], NAMES, CPU)

    state = detection.maskrcnn_resnet50_fpn_v2().state_dict()
    torch.save(state, tmp_path / "hub" / "checkpoints" / "coco.pth")
    categories = stock.StockMaskRcnn("", [], NAMES, CPU).categories.tolist()
    mapped = {label: NAMES[index] for label, index in enumerate(categories) if index >= 0}
    assert mapped == {44: "bottle", 47: "mug", 51: "bowl"}


@pytest.fixture
def heads_only(tmp_path):
    save_file({stock.CLASS_HEAD: torch.zeros(4, 1024)}, tmp_path / "heads.safetensors")
    return str(tmp_path / "heads.safetensors")


@pytest.mark.parametrize(
    ("classes", "complaint"),
    [
        ([], "must say which"),
        (["0=mug"], "'0=mug' is not LABEL=CATEGORY"),
        (["4=mug"], "label from 1 to 3"),
        (["1=cup"], "one of bottle, bowl, mug"),
        (["mug"], "'mug' is not LABEL=CATEGORY"),
        (["1=mug", "1=bowl"], "label 1 twice"),
        (["1=mug"], "not a whole maskrcnn_resnet50_fpn"),
    ],
)
def test_a_bad_class_map_or_a_partial_model_is_named(heads_only, classes, complaint):
    with pytest.raises(InputError, match=complaint):
        stock.StockMaskRcnn(heads_only, classes, NAMES, CPU)


def test_other_files_are_refused_and_no_code_in_them_runs(checkpoint, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"model": MakesAFolder()}, tmp_path / "code.pth")
    torch.save([1, 2], tmp_path / "list.pth")
    (tmp_path / "cut.pth").write_bytes(checkpoint.read_bytes()[:5000])
    (tmp_path / "text.pth").write_text("hello")
    (tmp_path / "empty.safetensors").touch()
    for name, complaint in {
        "code.pth": "only running code could load",
        "list.pth": "does not hold the weights",
        "cut.pth": "damaged|cannot read",
        "text.pth": "damaged",
        "empty.safetensors": "damaged",
        "absent.pth": "No such file",
    }.items():
        with pytest.raises(InputError, match=complaint):
            stock.StockMaskRcnn(str(tmp_path / name), ["1=mug"], NAMES, CPU)
    assert not (tmp_path / "made").exists()
