import os
from pathlib import Path

import pytest

from ttacope_core import Config, Pipeline
from ttacope_core.networks.pose import PoseNet


@pytest.fixture(scope="module")
def shared_pipeline():
    with Pipeline(Config().updated({"adaptation.enabled": False})) as pipeline:
        yield pipeline


@pytest.fixture
def pipeline(shared_pipeline):
    shared_pipeline.forget_tracks()
    return shared_pipeline


@pytest.fixture(scope="session")
def data():
    """The folder of real test frames, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TTACOPE_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real test data: set TTACOPE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def paper_weights(tmp_path_factory):
    """The paper's network, set by hand to say that every object faces the camera.

    That gives a pose to fit and learn from without any training. The branches keep a faint say.
    """
    import torch

    from ttacope_core.networks.nocs import BINS
    from ttacope_core.networks.spec import NetworkSpec

    torch.manual_seed(0)
    anything = {"symmetries": ["none"], "diagonals": (0.01, 2)}
    categories = [{"name": name, **anything} for name in PoseNet.load().spec.names]
    network = PoseNet.build(NetworkSpec(categories=categories, architecture="paper"))
    network.requires_grad_(False)
    network.encoder.bn1.weight *= 0.01
    for tensor in [tensor for name, tensor in network.named_parameters() if name.count(".") == 1]:
        tensor *= 0.01
    network.fuse.weight[:3, -3:], network.fuse.bias[:3] = torch.eye(3) / 3, 2
    network.hidden.weight[:3, :3] = torch.eye(3)
    centres = (torch.arange(BINS) + 0.5) / BINS - 0.5
    for axis in range(3):  # logits of a Gaussian round the point's place in the crop
        network.bins.weight.view(3, BINS, -1)[axis, :, axis] = 400 * centres
        network.bins.bias.view(3, BINS)[axis] = -200 * centres**2 - 800 * centres
    network.belongs.bias[:], network.extents.bias[:], network.category.bias[0] = 5, 1, -9
    path = tmp_path_factory.mktemp("paper") / "pose.safetensors"
    network.save(path)
    return path
