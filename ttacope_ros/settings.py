"""The node's own settings. With the pipeline's, they are its ROS parameters."""

from typing import Annotated, Literal

from pydantic import Field, model_validator
from typing_extensions import Self

from ttacope_core import config
from ttacope_core.config import DEFAULT_MAX_SKEW, Config, Settings
from ttacope_core.manipulation.grasps import Gripper

FRAME_NAME = r"^\S*$"
Link = Annotated[str, Field(pattern=r"^\S+$")]
Radius = Annotated[float, Field(ge=0, le=1)]
MAX_LINKS = 64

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
    float_depth_unit: float = Field(
        1.0, gt=0, le=1, description="Metres per unit of float depth; 0.001 for millimetres."
    )
    depth_along_rays: bool = Field(
        False, description="Depth is the distance to the camera's centre, not z."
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


class MoveItConfig(Settings):
    enabled: bool = Field(False, description="Keep stable objects in MoveIt's planning scene.")
    tolerance: float = Field(
        0.005, gt=0, le=0.1, description="Metres by which an object must change to be sent again."
    )


class WorkspaceConfig(Settings):
    frame: str = Field(
        "", pattern=FRAME_NAME, description="TF frame of the box that objects must be in, if any."
    )
    min: tuple[float, float, float] = Field(
        (-1.0, -1.0, -1.0), description="The box's lowest x, y and z, in metres."
    )
    max: tuple[float, float, float] = Field(
        (1.0, 1.0, 1.0), description="The box's highest x, y and z, in metres."
    )

    @model_validator(mode="after")
    def _is_a_box(self) -> Self:
        if not all(low < high for low, high in zip(self.min, self.max, strict=True)):
            raise ValueError("min must be below max along x, y and z")
        return self


class RobotConfig(Settings):
    links: tuple[Link, ...] = Field(
        (),
        max_length=MAX_LINKS,
        description="TF frames along the arm. Nothing in the capsule from one to the next is an "
        "object.",
    )
    radii: tuple[Radius, ...] = Field(
        (0.08,), description="Metres: one for all capsules, or one for each; 0 leaves a gap."
    )
    grip_frames: tuple[Link, ...] = Field(
        (), max_length=MAX_LINKS, description="TF frames between the fingertips of each gripper."
    )
    grip_radius: float = Field(
        0.06, ge=0, le=1, description="Metres round a grip frame that do not count as the robot."
    )

    @property
    def span_radii(self) -> tuple[float, ...]:
        """One for each link but the last."""
        spans = len(self.links[1:])
        return self.radii * spans if len(self.radii) == 1 else self.radii[:spans]

    @model_validator(mode="after")
    def _is_a_chain(self) -> Self:
        if len(self.links) == 1:
            raise ValueError("links needs at least two frames; name one twice for a ball")
        if self.links and len(self.radii) not in (1, len(self.links) - 1):
            raise ValueError(f"{len(self.links)} links need 1 or {len(self.links) - 1} radii")
        return self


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
    gripper: Gripper = Gripper()
    moveit: MoveItConfig = MoveItConfig()
    workspace: WorkspaceConfig = WorkspaceConfig()
    robot: RobotConfig = RobotConfig()

    @property
    def needs_tf(self) -> bool:
        return bool(
            self.target_frame or self.fixed_frame or self.workspace.frame or self.robot.links
        )


def is_start_only(name: str) -> bool:
    return config.is_start_only(name) or name in START_ONLY or name.split(".")[0] in START_ONLY


class AllSettings(Config, NodeConfig):
    """The node's settings and the pipeline's, in one name space."""

    @property
    def pipeline(self) -> Config:
        return Config(**{name: getattr(self, name) for name in Config.model_fields})
