"""The node's own settings. With the pipeline's, they are its ROS parameters."""

from typing import Literal

from pydantic import Field

from ttacope_core import config
from ttacope_core.config import DEFAULT_MAX_SKEW, Config, Settings

FRAME_NAME = r"^\S*$"

# Anyone on the network can set a parameter, so none that names a file or a quota may change.
START_ONLY = ("checkpoint", "autostart", "input.reliability", "input.instances")


class InputConfig(Settings):
    reliability: Literal["best_effort", "reliable"] = Field(
        "best_effort", description="QoS of the inputs; best_effort hears every publisher."
    )
    instances: bool = Field(
        False, description="Take masks from the instances topic, not the built-in segmenter."
    )
    max_skew: float = Field(
        DEFAULT_MAX_SKEW, gt=0, le=1, description="Largest gap between paired stamps, in seconds."
    )
    queue_size: int = Field(
        30, ge=1, le=120, description="Messages per topic that may wait for a partner."
    )
    depth_unit: float = Field(
        0.001, gt=0, le=1, description="Metres per step of 16-bit depth; REP 118 says 0.001."
    )
    silence_timeout: float = Field(
        5.0, ge=0.5, le=3600, description="Seconds without input or output that count as a fault."
    )


class TfConfig(Settings):
    publish: bool = Field(True, description="Broadcast one TF frame per track.")
    prefix: str = Field(
        "",
        pattern=FRAME_NAME,
        description="Put before each track's frame name; empty for the node's namespace.",
    )
    timeout: float = Field(
        0.2, ge=0, le=5, description="Seconds to wait for TF at an image's stamp."
    )


class CheckpointConfig(Settings):
    directory: str = Field(
        "~/.ros/ttacope", min_length=1, description="Where ~/save and ~/load keep checkpoints."
    )
    max_megabytes: int = Field(2000, ge=0, description="Most that the directory may hold.")
    autosave: bool = Field(
        True, description="Without an autosave.directory, autosave in one of this node's own."
    )
    initial: str = Field("", description="Path of a checkpoint to start from; empty for none.")


class NodeConfig(Settings):
    autostart: bool = Field(True, description="Configure and activate without a lifecycle manager.")
    target_frame: str = Field(
        "", pattern=FRAME_NAME, description="Frame of all outputs; empty for the camera's."
    )
    fixed_frame: str = Field(
        "",
        pattern=FRAME_NAME,
        description="A frame that stands still, such as odom, to tell camera motion from objects'.",
    )
    input: InputConfig = InputConfig()
    tf: TfConfig = TfConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()


def is_start_only(name: str) -> bool:
    return config.is_start_only(name) or name in START_ONLY or name.split(".")[0] in START_ONLY


class AllSettings(Config, NodeConfig):
    """The node's settings and the pipeline's, in one name space."""

    @property
    def pipeline(self) -> Config:
        return Config(**{name: getattr(self, name) for name in Config.model_fields})
