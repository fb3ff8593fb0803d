"""Every kind of shape, and how scenes use it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ttacope_core.geometry.symmetry import Symmetry
from ttacope_core.networks.spec import Category, NetworkSpec
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes import arms, boxes, devices, hands, household, office, vessels
from ttacope_core.synthesis.shapes.shape import Shape


@dataclass(frozen=True)
class Kind:
    name: str
    make: Callable[[Rng], Shape]
    weight: float = 1.0  # how often it is drawn among targets or clutter; 0 for mere background
    category: Category | None = None  # set for targets
    rests: Mapping[str, float] = field(default_factory=lambda: {"upright": 1})
    carries: bool = False  # others may be stacked on it
    mistaken_for: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, bool]:
        """Unique even where a user's category is named like a piece of scenery."""
        return self.name, self.category is None


def spec_of(targets: Sequence[Kind], others: Sequence[Category] = ()) -> NetworkSpec:
    return NetworkSpec(categories=(*(kind.category for kind in targets if kind.category), *others))


def _target(
    make: Callable[[Rng], Shape],
    weight: float,
    symmetries: tuple[Symmetry, ...],
    diagonals: tuple[float, float],
    mistaken_for: tuple[str, ...],
    **rests: float,
) -> Kind:
    name = "box" if make is boxes.package else make.__name__
    category = Category(name=name, symmetries=symmetries, diagonals=diagonals)
    return Kind(name, make, weight, category, rests, name in ("can", "box"), mistaken_for)


def _other(make: Callable[[Rng], Shape], weight: float, *mistaken_for: str, **rests: float) -> Kind:
    return Kind(make.__name__, make, weight, None, rests or {"upright": 1}, False, mistaken_for)


_ROUND_OR_OVAL: tuple[Symmetry, ...] = ("continuous", "half_turn")
TARGETS = (
    _target(
        vessels.bottle,
        1.2,
        _ROUND_OR_OVAL,
        (0.06, 0.55),
        ("can", "box"),
        upright=8,
        lying=1.8,
        flipped=0.1,
    ),
    _target(
        vessels.bowl,
        0.9,
        ("continuous",),
        (0.09, 0.55),
        ("mug", "plate"),
        upright=8,
        flipped=1.2,
        tilted=0.6,
    ),
    _target(
        devices.camera,
        1.4,
        ("none",),
        (0.07, 0.42),
        ("mug", "box"),
        upright=5,
        tilted=4.5,
        lying=0.5,
    ),
    _target(
        vessels.can, 1.4, _ROUND_OR_OVAL, (0.06, 0.35), ("bottle", "mug", "box"), upright=8, lying=2
    ),
    _target(devices.laptop, 0.8, ("none",), (0.25, 0.75), ("box",), upright=1),
    _target(
        vessels.mug,
        2.3,
        ("none", "unknown_yaw"),
        (0.09, 0.3),
        ("can", "bowl"),
        upright=8,
        lying=0.8,
        flipped=0.7,
    ),
    _target(
        boxes.package,
        3,
        ("half_turn",),
        (0.05, 0.6),
        ("can", "bottle", "camera"),
        upright=7,
        lying=2.5,
        tilted=0.4,
    ),
    _target(
        vessels.plate,
        0.8,
        ("continuous",),
        (0.15, 0.55),
        ("bowl",),
        upright=9,
        flipped=0.4,
        tilted=0.5,
    ),
)
CLUTTER = (
    _other(office.open_box, 0.6, "laptop", "box"),
    _other(office.open_book, 0.6, "laptop", "box"),
    _other(office.sheet, 2.5, "laptop", "box"),
    _other(office.panel, 1, "laptop", "box"),
    _other(office.keyboard, 1.4, "laptop", "box"),
    _other(office.monitor, 1.3, "laptop"),
    _other(office.workstation, 1.3, "laptop"),
    _other(office.gadget, 3, "camera", "box"),
    _other(office.cloth, 1.5, "camera", "bowl", "box"),
    _other(household.tool, 2.2, "bottle", "camera", upright=8, lying=1),
    _other(household.drill, 0.8, "camera", "bottle", upright=1, lying=1),
    _other(household.cable, 1.5, "camera"),
    _other(household.fruit, 3.5, "can", "bowl", "mug", "bottle"),
    _other(household.cutlery, 0.8),
    _other(household.roll, 0.7, "can", "mug", upright=3, lying=1),
    _other(household.pot, 0.7, "mug", "bottle", "can"),
    _other(household.pen_holder, 0.4, "bottle", "mug", "can"),
    _other(household.pole, 1, "bottle", "can"),
    _other(household.lamp, 0.3, "bottle"),
    _other(household.headphones, 0.4, "camera"),
    _other(household.toy, 1.2, "camera", "bottle", upright=1, lying=1),
    _other(household.assembly, 3, "camera", "bottle", "box", upright=1, lying=1),
)
HOLDERS = {
    "side_hand": 4,
    "top_hand": 2.5,
    "side_gripper": 2.5,
    "top_gripper": 2,
    "top_suction": 0.7,
}
_VESSELS = ("mug", "can", "bottle", "bowl")
SCENERY = (
    *(_other(make, 0) for make in (office.block, office.wall, office.shelves, office.chair)),
    *(_other(make, 0) for make in (household.cage, hands.torso, hands.side_hand, hands.top_hand)),
    _other(hands.top_suction, 1, "bottle"),
    _other(hands.side_gripper, 1, "camera", "can", "mug"),
    _other(hands.top_gripper, 1, "camera", "can", "mug"),
    _other(arms.robot_link, 1, *_VESSELS, "camera", "box"),
    _other(arms.forearm, 1, *_VESSELS),
)
