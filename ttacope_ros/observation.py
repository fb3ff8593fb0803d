"""What the node made of one frame, for the parts that act on it."""

from dataclasses import dataclass

import numpy as np
from std_msgs.msg import Header

from ttacope_core.frame import Frame
from ttacope_core.objects import ObjectPose


@dataclass(frozen=True, eq=False)
class Observation:
    frame: Frame
    header: Header  # of the outputs
    objects: list[ObjectPose]  # as published: in the header's frame, and named with the prefix
    target_from_camera: np.ndarray  # (4, 4)
