"""What pip makes of setup.cfg on the computers that robots have."""

from configparser import ConfigParser
from pathlib import Path

import pytest
from packaging.requirements import Requirement


@pytest.mark.parametrize(
    ("name", "version", "is_kept"),
    [
        ("torch", "2.5.0a0+872d972e41.nv24.8", True),  # NVIDIA's, for Jetson
        ("torchvision", "0.20.0a0+afc54f7", True),
        ("torch", "2.4.1", False),
        ("packaging", "21.3", False),  # Ubuntu 22.04's, which breaks a new setuptools
    ],
)
def test_an_installed_version_is_kept_or_replaced(name, version, is_kept):
    setup = ConfigParser()
    setup.read(Path(__file__).parents[2] / "setup.cfg")
    needs = map(Requirement, setup["options"]["install_requires"].strip().splitlines())
    (need,) = [need for need in needs if need.name == name]
    assert need.specifier.contains(version, prereleases=True) == is_kept
