"""Domain shifts: conditions of a kind or strength that training never sees."""

from dataclasses import dataclass

# The kinds of depth camera, and how often training draws each.
SENSORS = {"structured_light": 6.0, "stereo": 2.5, "time_of_flight": 1.5}


@dataclass(frozen=True)
class Shift:
    description: str
    depth_noise: float = 1.0  # times the sensor's own
    misalignment: float = 0.0  # further offset of depth against colour, pixels at a focal of 580
    smear: float = 1.0  # times the depth camera's matching window
    exposure: float = 1.0
    tint: tuple[float, float, float] = (1.0, 1.0, 1.0)
    color_noise: float = 0.0
    stretch: float = 1.0  # targets are this much taller, or shorter
    caged: bool = False


SHIFTS = {
    "none": Shift("the conditions of training"),
    "noisy_depth": Shift("depth noise 3.5 times as strong", depth_noise=3.5),
    "misaligned": Shift("depth 12 pixels off the colour image", misalignment=12),
    "smeared_depth": Shift("a depth camera that smooths 3 times as widely", smear=3),
    "dim_light": Shift(
        "dim red light and a noisy sensor", exposure=0.12, tint=(1.5, 0.6, 0.25), color_noise=0.06
    ),
    "new_shapes": Shift("objects 1.6 times as tall or as squat", stretch=1.6),
    "occluders": Shift("objects stand in wire cages", caged=True),
}
