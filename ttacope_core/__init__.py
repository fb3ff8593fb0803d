"""Category-level 6D object pose and size from RGB-D frames, with test-time adaptation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ttacope_core.config import Config
    from ttacope_core.errors import InputError
    from ttacope_core.frame import Frame, Instances
    from ttacope_core.objects import ObjectPose
    from ttacope_core.pipeline import Pipeline, Status

__all__ = ["Config", "Frame", "InputError", "Instances", "ObjectPose", "Pipeline", "Status"]

# Imported on first use, so that `ttacope --help` and the settings do not wait for torch.
_MODULES = {
    "Config": "config",
    "Frame": "frame",
    "InputError": "errors",
    "Instances": "frame",
    "ObjectPose": "objects",
    "Pipeline": "pipeline",
    "Status": "pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
