import pytest

from ttacope_core.cli import main
from ttacope_core.sources.writers import write_folder
from ttacope_core.synthesis.clips import render_clip
from ttacope_core.synthesis.shapes.catalogue import TARGETS


@pytest.fixture(scope="session")
def bowl_clip():
    """Three frames of one bowl, with its masks and labels."""
    bowls = [kind for kind in TARGETS if kind.name == "bowl"]
    return list(render_clip(1, 3, objects=1, clutter=0, size=(192, 256), targets=bowls))


@pytest.fixture(scope="session")
def bowl_folder(bowl_clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bowl") / "frames"
    write_folder(folder, bowl_clip)
    return folder


@pytest.fixture
def command(capsys):
    """Runs `ttacope`, expecting this exit status. Gives its output, or else its complaint."""

    def call(*arguments, status=0):
        assert main([*map(str, arguments), "--device", "cpu"]) == status, capsys.readouterr().err
        return capsys.readouterr()[status]

    return call
