"""Arranges shapes into a room. The world has z up, and things rest on z = 0 around the origin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ttacope_core.geometry.cuboids import upright_cuboid
from ttacope_core.geometry.symmetry import handle_offset
from ttacope_core.synthesis.library import Entry, ShapeLibrary
from ttacope_core.synthesis.mesh import turn
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes import arms
from ttacope_core.synthesis.shapes.catalogue import HOLDERS, Kind
from ttacope_core.synthesis.shifts import SHIFTS, Shift

MAX_PLACED = 64
SMALL = 0.3  # metres of diagonal: what can be held, or stacked on something
SHELF_DEPTH = 0.06  # to either side of the middle, for the centres of what stands on it
TRIES = 6


@dataclass(frozen=True, eq=False)
class Placed:
    entry: Entry
    rotation: np.ndarray  # world_from_object
    position: np.ndarray  # of the box's centre
    scale: np.ndarray  # (3,)
    look: int  # picks a row of materials
    held: bool = False

    @property
    def size(self) -> np.ndarray:
        return self.entry.traits.size * self.scale

    def labelled(self, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its rotation and size in the object frame, which for a box depends on `up`."""
        if not self.entry.traits.cuboid:
            return self.rotation, self.size
        return upright_cuboid(self.rotation, self.size, up)

    def face_pixels(self, pixels_per_metre: float) -> float:
        """The image area of its box's smallest face: about the least it covers when unhidden."""
        return float(math.prod(sorted(self.size.tolist())[:2]) * pixels_per_metre**2)


@dataclass(frozen=True)
class _Footprint:
    x: float
    y: float
    yaw: float
    half_x: float
    half_y: float

    def overlaps(self, other: "_Footprint") -> bool:
        dx, dy = other.x - self.x, other.y - self.y
        if math.hypot(dx, dy) > self.half_x + self.half_y + other.half_x + other.half_y:
            return False
        cos, sin = abs(math.cos(self.yaw - other.yaw)), abs(math.sin(self.yaw - other.yaw))
        for a, b in ((self, other), (other, self)):
            along = dx * math.cos(a.yaw) + dy * math.sin(a.yaw)
            across = dy * math.cos(a.yaw) - dx * math.sin(a.yaw)
            if abs(along) > a.half_x + b.half_x * cos + b.half_y * sin:
                return False
            if abs(across) > a.half_y + b.half_x * sin + b.half_y * cos:
                return False
        return True


class Layout:
    """A scene being filled. Cameras stand on the +x side; walls and furniture keep clear of it."""

    def __init__(
        self, library: ShapeLibrary, rng: Rng, reach: float, shift: Shift = SHIFTS["none"]
    ) -> None:
        self.placed: list[Placed] = []
        self.reach = reach  # things lie within this distance of the origin, along x and y
        self._library, self._rng, self._shift = library, rng, shift
        self.is_shelf = False  # things stand in a row, and are seen from about their own level
        self._taken: list[_Footprint] = []
        self._carriers: list[tuple[_Footprint, float]] = []

    def add_room(self) -> None:
        rng, edge = self._rng, self.reach + 0.08
        floor = -rng(0.3, 0.9) if rng.chance(0.8) else 0.0
        back, front, left, right = (edge + rng.log(0.02, 0.9) for _ in range(4))
        if self.is_shelf:
            floor, back, front = (
                -rng(0.5, 1.2),
                SHELF_DEPTH + rng(0.08, 0.2),
                SHELF_DEPTH + rng(0.05, 0.1),
            )
            if rng.chance(0.6):
                above = ((front - back) / 2 - 0.03, (left - right) / 2, rng(0.36, 0.55))
                self._scenery("block", above, (front + back - 0.06, left + right, 0.02))
        if floor:
            thick = rng(0.02, 0.06) if rng.chance(0.7) else -floor
            middle = ((front - back) / 2, (left - right) / 2, -thick / 2)
            self._scenery("block", middle, (front + back, left + right, thick))
        self._scenery("block", (0, 0, floor - 0.05), (14, 14, 0.1))
        self._scenery("wall", (0, 0, 1), (rng(6, 10), rng(6, 10), 7), rng(0, 3))
        behind = back + rng.one(0, 0, rng(0, 1.5))
        if self.is_shelf or rng.chance(0.6):
            self._scenery("wall", (-behind - 0.05, 0, 1), (0.1, 8, 5), rng.noise(0.1))
        if rng.chance(0.25):
            side = rng.one(left, -right) * 1.1
            self._scenery("wall", (-1.8, side, 1), (4, 0.05, 5))
        for _ in range(rng.randint(0, 5)):
            name = rng.weighted({"shelves": 3, "chair": 2, "block": 3, "torso": 0.5})
            angle = math.pi + rng(-1.5, 1.5)
            scale = rng.vector(0.35, 0.9) if name == "block" else np.ones(3)
            distance = edge * 1.3 + rng(0.35, 1.1)
            entry = self._library.draw(self._library.scenery[name], rng)
            height = rng.one(floor, floor, 0) + entry.traits.size[2] * scale[2] / 2
            position = (distance * math.cos(angle), distance * math.sin(angle), height)
            self._add(entry, turn("z", angle + math.pi + rng.noise(0.4)), position, scale)

    def add_resting(
        self, kind: Kind, rest: str | None = None, spot: tuple[float, float] | None = None
    ) -> None:
        """Puts one down where there is room, or on top of another. A full table takes no more."""
        rng = self._rng
        entry, scale = self._draw(kind)
        size = entry.traits.size * scale
        rest = rest or rng.weighted(kind.rests)
        tilt = self._tilt(rest)
        half = (np.abs(tilt) @ size / 2).tolist()
        faces_front = "laptop" in (kind.name, *kind.mistaken_for) and rng.chance(0.8)
        yaw = rng.noise(0.6) if faces_front else rng(0, 2 * math.pi)
        level = 0.0
        if kind.name == "sheet":
            x, y, level = (
                rng(-1, 1) * self.reach,
                rng(-1, 1) * self.reach,
                rng(-0.6, 0.2) * half[2],
            )
            level = max(level, 0) + rng(0, 0.001)
        elif not spot and self._carriers and math.hypot(*size) < SMALL and rng.chance(0.2):
            below, level = self._carriers.pop(rng.randrange(len(self._carriers)))
            x, y = below.x + rng.noise(0.01), below.y + rng.noise(0.01)
        else:
            for attempt in range(TRIES):
                if spot:
                    x, y = (value + rng.noise(0.02 * attempt) for value in spot)
                else:
                    x, y = rng(-1, 1) * self.reach, rng(-1, 1) * self.reach
                    x = -abs(x) - 0.1 if half[2] > 0.15 else x  # tall things stand at the back
                    x = rng(-1, 1) * SHELF_DEPTH if self.is_shelf else x
                footprint = _Footprint(x, y, yaw, half[0] * 0.92, half[1] * 0.92)
                if not any(footprint.overlaps(other) for other in self._taken):
                    break
            else:
                return
            self._taken.append(footprint)
            if kind.carries and half[2] < 0.09:
                self._carriers.append((footprint, 2 * half[2]))
        self._add(entry, turn("z", yaw) @ tilt, (x, y, level + half[2]), scale)
        if kind.name in ("bowl", "plate") and rest == "upright" and not spot and rng.chance(0.15):
            self._fill(np.array([x, y, level]), size)
        if self._shift.caged and kind.category and math.hypot(*size) < SMALL:
            across = 2 * math.hypot(*half[:2]) + 0.02
            self._scenery("cage", (x, y, level + half[2]), (across, across, 2 * half[2]), yaw)

    def _fill(self, foot: np.ndarray, size: np.ndarray) -> None:
        """Lays fruit, food or cutlery in the dish that stands at `foot`."""
        rng = self._rng
        kinds = [
            kind for kind in self._library.clutter if kind.name in ("fruit", "cloth", "cutlery")
        ]
        for kind in draw_kinds(kinds, rng, rng.randint(1, 3)) if kinds else ():
            entry = self._library.draw(kind, rng)
            scale = min(size[0] * rng(0.25, 0.5) / entry.traits.size.max(), 1)
            aside = rng.vector(-0.15, 0.15, 2) * size[0]
            place = foot + np.r_[aside, size[2] * 0.25 + entry.traits.size[2] * scale / 2]
            self._add(entry, turn("z", rng(0, 6.3)), place, np.full(3, scale))

    def add_pile(self) -> None:
        """Small things heaped anyhow, whose joint outline can pass for almost anything."""
        rng = self._rng
        for _ in range(TRIES):
            x, y = rng(-1, 1) * self.reach, rng(-1, 1) * self.reach
            footprint = _Footprint(x, y, 0, *[spread := rng(0.03, 0.12)] * 2)
            if not any(footprint.overlaps(other) for other in self._taken):
                break
        else:
            return
        self._taken.append(footprint)
        small = [kind for kind in self._library.clutter if "laptop" not in kind.mistaken_for]
        for kind in draw_kinds(small, rng, rng.randint(4, 12)):
            entry = self._library.draw(kind, rng)
            length = rng(0.04, 0.1 + spread * 0.7)
            scale = np.full(3, min(length / entry.traits.size.max(), 1))
            rotation = turn("z", rng(0, 6.3)) @ turn("x", rng.one(0, rng(0, 3.1)))
            across = rng.vector(-0.7, 0.7, 2) * spread
            self._add(entry, rotation, (x + across[0], y + across[1], rng(0.01, 0.07)), scale)

    def add_held(self, kind: Kind) -> None:
        """Lifts one into the air, in a hand or a gripper."""
        rng = self._rng
        entry, scale = self._draw(kind)
        size = entry.traits.size * scale
        lean = rng.one(abs(rng.noise(0.35)), rng(0, 1.7), rng(0, math.pi))
        spins = [turn("z", rng(0, 2 * math.pi)) for _ in range(2)]
        rotation = spins[0] @ turn("x", lean) @ spins[1]
        position = np.array([rng(0, 0.6) * self.reach, rng.noise(0.1), rng(0.2, 0.5)])
        self._add(entry, rotation, position, scale, held=True)

        name = rng.weighted(HOLDERS)
        has_handle = bool(kind.category and kind.category.has_handle and size[0] > 1.1 * size[1])
        by_handle = has_handle and rng.chance(0.5)
        name = "side_hand" if by_handle else name
        radius = min(size[:2]) / 2
        wanted = radius if radius < 0.065 else rng(0.012, 0.025)  # wide things are held at an edge
        wanted = 0.012 if by_handle or name == "top_suction" else wanted
        options = [self._library.draw(self._library.scenery[name], rng) for _ in range(6)]
        holder = min(options, key=lambda option: abs(option.traits.grip - wanted))
        fit = float(np.clip(wanted / holder.traits.grip, 0.85, 1.2))
        # Another person's arm comes from behind or from the side; the robot's own, from anywhere.
        angle = math.pi + rng.noise(1.2) if name.endswith("hand") else rng(0.5, 2 * math.pi - 0.5)
        toward = rotation.T @ (math.cos(angle), math.sin(angle), 0.3)
        spin = turn("z", math.atan2(toward[1], toward[0]) + math.pi * (name == "top_hand"))
        level = size[2] / 2 if name.startswith("top") else size[2] * rng(-0.25, 0.25)
        grasp = np.array([-handle_offset(size) * has_handle, 0, level])
        grasp += spin[:, 0] * (radius - wanted) * (name != "top_suction")
        if by_handle:
            spin, grasp = turn("z", rng.noise(0.4)), np.array([size[0] / 2 - 0.004, 0, 0])
        centre = position + rotation @ (grasp - spin @ holder.traits.origin * fit)
        self._add(holder, rotation @ spin, centre, np.full(3, fit))
        if name.endswith("gripper"):
            self._add_links(self.placed[-1], 2 if name == "top_gripper" else 0)
        elif name.endswith("hand") and rng.chance(0.7):
            place = position + np.array([-rng(0.28, 0.55), rng.noise(0.25), rng(-0.4, 0)])
            self._scenery("torso", place.tolist(), (1, 1, 1), rng.noise(0.5))

    def add_arm(self) -> None:
        """A robot's arm with an empty gripper, or a person's forearm, reaching over the table."""
        rng, scenery = self._rng, self._library.scenery
        is_robot = rng.chance(0.7)
        entry = self._library.draw(scenery["top_gripper" if is_robot else "forearm"], rng)
        rotation = turn("z", rng(0.5, 2 * math.pi - 0.5)) @ turn("y", rng(0.2, 1.6))
        tip = np.r_[rng.vector(-0.7, 0.7, 2) * self.reach, rng(0.08, 0.35)]
        self._add(entry, rotation, tip + rotation[:, 2] * entry.traits.size[2] / 2, np.ones(3))
        if is_robot:
            self._add_links(self.placed[-1], 2)

    def _add_links(self, gripper: Placed, axis: int) -> None:
        """Carries the arm on from the end of the gripper's `axis`, thicker with each link."""
        rng, heading = self._rng, gripper.rotation[:, axis]
        joint, radius = gripper.position + heading * gripper.size[axis] / 2, rng(0.032, 0.055)
        look = rng.getrandbits(30)
        for _ in range(3):
            entry = self._library.draw(self._library.scenery["robot_link"], rng)
            scale = radius / arms.RADIUS
            across = np.cross(heading, rng.vector(-1, 1))
            across /= np.linalg.norm(across)
            rotation = np.stack([across, np.cross(heading, across), heading], 1)
            centre = joint - rotation @ entry.traits.origin * scale
            self._add(entry, rotation, centre, np.full(3, scale), look=look)
            joint = joint + heading * entry.traits.size[2] * scale * 0.8
            heading = heading + across * rng(0, 1.3) + (0, 0, 0.5 * (joint[2] < 0.15))
            heading, radius = heading / np.linalg.norm(heading), radius * rng(1.05, 1.45)

    def _draw(self, kind: Kind) -> tuple[Entry, np.ndarray]:
        rng = self._rng
        entry = self._library.draw(kind, rng)
        spread = 0.07 if kind.category else 0.2
        across, up = rng(1 - spread, 1 + spread), rng(1 - spread, 1 + spread)
        if kind.category:
            up *= self._shift.stretch ** rng.one(-1, 1)
        return entry, np.array([across, across, up])

    def _tilt(self, rest: str) -> np.ndarray:
        rng = self._rng
        if rest == "lying":
            return turn("x", math.pi / 2) @ turn("z", rng.one(0, 0, 0, 1, 2, 3) * math.pi / 2)
        if rest == "tilted":
            return turn("y", rng.noise(0.17)) @ turn("x", rng.noise(0.07))
        return turn("x", math.pi) if rest == "flipped" else np.eye(3)

    def _scenery(
        self, name: str, position: Sequence[float], scale: Sequence[float], yaw: float = 0
    ) -> None:
        entry = self._library.draw(self._library.scenery[name], self._rng)
        self._add(entry, turn("z", yaw), position, np.array(scale, dtype=float))

    def _add(
        self,
        entry: Entry,
        rotation: np.ndarray,
        position: Sequence[float] | np.ndarray,
        scale: np.ndarray,
        held: bool = False,
        look: int | None = None,
    ) -> None:
        if len(self.placed) < MAX_PLACED:
            look = self._rng.getrandbits(30) if look is None else look
            self.placed.append(Placed(entry, rotation, np.array(position), scale, look, held))


def draw_kinds(kinds: Sequence[Kind], rng: Rng, count: int) -> list[Kind]:
    return rng.choices(kinds, [kind.weight for kind in kinds], k=count)


def random_scene(library: ShapeLibrary, rng: Rng, shift: Shift = SHIFTS["none"]) -> Layout:
    """Anything from a tidy table to a crowded desk, with or without something in a hand."""
    reach = rng.log(0.14, 0.55)
    layout = Layout(library, rng, reach, shift)
    layout.is_shelf = rng.chance(0.1)
    if not layout.is_shelf and rng.chance(0.27):
        layout.add_held(
            draw_kinds(library.targets if rng.chance(0.85) else library.clutter, rng, 1)[0]
        )
    elif not layout.is_shelf and rng.chance(0.3):
        layout.add_arm()
    if not layout.is_shelf and rng.chance(0.25):
        layout.add_pile()
    count = round(3 + reach * rng(8, 60))
    targets = round(count * rng(0.25, 0.8) * rng.chance(0.94))
    kinds = draw_kinds(library.targets, rng, min(targets, 10))
    kinds += draw_kinds(library.clutter, rng, count - len(kinds))
    # Large things need to go first to find room at all.
    kinds.sort(key=lambda kind: rng.random() - 0.6 * ("laptop" in (kind.name, *kind.mistaken_for)))
    for kind in kinds:
        layout.add_resting(kind)
    layout.add_room()
    return layout
