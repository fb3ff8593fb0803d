"""Every kind of shape, and how scenes use it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ttacope_core.geometry.symmetry import Symmetry
from ttacope_core.networks.spec import Category, NetworkSpec
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes import devices, hands, household, office, vessels
from ttacope_core.synthesis.shapes.shape import Shape


@dataclass(frozen=True)
class Kind:
    name: str
    make: Callable[[Rng], Shape]
    weight: float = 1.0  # how often it is drawn among targets, or among clutter; 0 for scenery
    category: Category | None = None  # set for targets
    rests: Mapping[str, float] = field(default_factory=lambda: {"upright": 1})
    carries: bool = False  # others may be stacked on it
    mistaken_for: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, bool]:
        """Unique even where a user's category is named like a piece of scenery."""
        return self.name, self.category is None


def spec_of(targets: Sequence[Kind]) -> NetworkSpec:
    return NetworkSpec(categories=tuple(kind.category for kind in targets if kind.category))


def _target(
    make: Callable[[Rng], Shape],
    weight: float,
    symmetries: tuple[Symmetry, ...],
    diagonals: tuple[float, float],
    mistaken_for: tuple[str, ...],
    **rests: float,
) -> Kind:
    name = make.__name__
    category = Category(name=name, symmetries=symmetries, diagonals=diagonals)
    return Kind(name, make, weight, category, rests, name == "can", mistaken_for)


def _other(make: Callable[[Rng], Shape], weight: float, *mistaken_for: str, **rests: float) -> Kind:
    carries = make in (office.carton, office.book)
    return Kind(make.__name__, make, weight, None, rests or {"upright": 1}, carries, mistaken_for)


_ROUND_OR_OVAL: tuple[Symmetry, ...] = ("continuous", "half_turn")
TARGETS = (
    _target(
        vessels.bottle,
        1.2,
        _ROUND_OR_OVAL,
        (0.06, 0.55),
        ("can",),
        upright=8,
        lying=1.8,
        flipped=0.1,
    ),
    _target(
        vessels.bowl,
        0.7,
        ("continuous",),
        (0.09, 0.55),
        ("mug",),
        upright=8,
        flipped=1.2,
        tilted=0.6,
    ),
    _target(
        devices.camera, 1.4, ("none",), (0.07, 0.42), ("mug",), upright=5, tilted=4.5, lying=0.5
    ),
    _target(vessels.can, 1.1, _ROUND_OR_OVAL, (0.06, 0.35), ("bottle", "mug"), upright=8, lying=2),
    _target(devices.laptop, 0.8, ("none",), (0.25, 0.75), (), upright=1),
    _target(
        vessels.mug,
        1.5,
        ("none", "unknown_yaw"),
        (0.09, 0.3),
        ("can", "bowl"),
        upright=8,
        lying=0.8,
        flipped=0.7,
    ),
)
CLUTTER = (
    _other(office.carton, 6, "can", "bottle", "camera", upright=5, lying=4, tilted=1),
    _other(office.open_box, 0.8, "laptop"),
    _other(office.book, 2, "laptop", upright=8, lying=1, tilted=1),
    _other(office.sheet, 3.5, "laptop"),
    _other(office.panel, 1.2, "laptop"),
    _other(office.keyboard, 1.2, "laptop"),
    _other(office.monitor, 1, "laptop"),
    _other(office.workstation, 1.3, "laptop"),
    _other(office.gadget, 3, "camera"),
    _other(office.cloth, 1.5, "camera", "bowl"),
    _other(household.tool, 2.2, "bottle", "camera", upright=8, lying=1),
    _other(household.drill, 0.8, "camera", "bottle", upright=1, lying=1),
    _other(household.cable, 1.5, "camera"),
    _other(household.fruit, 1.3, "bowl", "mug", "bottle"),
    _other(household.plate, 0.5, "bowl"),
    _other(household.roll, 0.7, "can", "mug", upright=3, lying=1),
    _other(household.pot, 0.7, "mug", "bottle", "can"),
    _other(household.pen_holder, 0.4, "bottle", "mug", "can"),
    _other(household.lamp, 0.3, "bottle"),
    _other(household.headphones, 0.4, "camera"),
    _other(household.toy, 1.2, "camera", "bottle", upright=1, lying=1),
    _other(household.assembly, 3, "camera", "bottle", upright=1, lying=1),
)
HOLDERS = {"side_hand": 4.0, "top_hand": 3.0, "side_gripper": 1.0, "top_gripper": 1.0}
SCENERY = tuple(
    _other(make, 0)
    for make in (
        *(office.block, office.wall, office.shelves, office.chair, household.cage, hands.torso),
        *(hands.side_hand, hands.top_hand, hands.side_gripper, hands.top_gripper),
    )
)
