"""Round and irregular things that are not targets: look-alikes of vessels and cameras."""

import numpy as np

from ttacope_core.synthesis.mesh import Finish, ball, box, cylinder, lathe, tube
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.shape import Shape, shape

ANY_FINISH = (Finish.PAINT, Finish.ACCENT, Finish.DARK, Finish.METAL, Finish.CASING, Finish.PRINT)


def _arc(radius: float, degrees: float, points: int = 9) -> np.ndarray:
    angle = np.radians(np.linspace(-degrees / 2, degrees / 2, points))
    return radius * np.stack([np.cos(angle), np.sin(angle), angle * 0], 1)


def tool(rng: Rng) -> Shape:
    """A hammer, a screwdriver, a pen, or pliers and clamps."""
    length, style = rng(0.12, 0.3), rng.one("hammer", "driver", "pen", "pliers", "pliers")
    if style == "pen":
        radius = rng(0.004, 0.011)
        path = np.outer([0, 0.09, 0.13], (1, 0, 0))
        return shape([tube(path[:2], radius, Finish.PAINT), tube(path[1:], radius, Finish.ACCENT)])
    if style == "pliers":
        arm = tube(_arc(length * 0.6, rng(50, 110)), rng(0.004, 0.013), Finish.DARK, rng(1, 1.6))
        arm = arm.at(x=-length * rng(0.42, 0.55))
        grip = tube(_arc(0.018, 330), 0.005, Finish.ACCENT).at(0.01, length * 0.4)
        return shape([arm, arm.scaled((-1, 1, 1)), grip, grip.scaled((-1, 1, 1))])
    shaft = tube([(0, 0, 0), (length, 0, 0)], rng(0.003, 0.008), Finish.METAL)
    parts = [shaft, tube([(0, 0, 0), (length * 0.45, 0, 0)], rng(0.01, 0.017), Finish.PAINT)]
    if style == "hammer":
        parts.append(box((0.028, rng(0.08, 0.13), 0.026), Finish.METAL, 0.006).at(x=length))
    return shape(parts)


def drill(rng: Rng) -> Shape:
    radius, length, height = rng(0.022, 0.032), rng(0.1, 0.16), rng(0.11, 0.16)
    motor = [(0, 0), (radius, 0.006), (radius, length), (radius * 0.6, length + 0.01), (0, length)]
    return shape(
        [
            lathe(motor, Finish.PAINT, segments=12).turned("y", 90).at(-length * 0.4, 0, height),
            cylinder(radius * 0.6, 0.045, Finish.DARK).turned("y", 90).at(length * 0.6, 0, height),
            tube([(-0.02, 0, 0), (0, 0, height)], 0.018, rng.one(Finish.DARK, Finish.PAINT)),
            box((rng(0.06, 0.11), rng(0.045, 0.075), rng(0.025, 0.05)), Finish.DARK, 0.008),
        ]
    )


def cable(rng: Rng) -> Shape:
    heading = np.cumsum([rng.noise(0.55) for _ in range(18)])
    steps = np.stack([np.cos(heading), np.sin(heading), heading * 0], 1) * rng(0.01, 0.035)
    path = np.cumsum(steps, 0)
    path[:, 2] = np.abs(np.sin(heading)) * rng(0, 0.02)
    finish = rng.one(Finish.DARK, Finish.DARK, Finish.PAINT)
    return shape([tube(path, rng(0.0015, 0.005), finish, segments=5)])


def fruit(rng: Rng) -> Shape:
    if rng.chance(0.2):
        radii = rng(0.014, 0.021) * np.array([0.3, 0.7, 0.95, 1, 1, 1, 0.95, 0.7, 0.3])
        return shape([tube(_arc(rng(0.08, 0.15), rng(70, 120)), radii, Finish.PAINT)])
    radius = rng(0.024, 0.045) if rng.chance(0.75) else rng.log(0.02, 0.09)
    skin = rng.weighted({Finish.PAINT: 4, Finish.SURFACE: 2, Finish.PRINT: 1, Finish.CLOTH: 1})
    body = ball(radius * rng.vector(0.85, 1.15), skin, 16)
    body.corners[..., :2] *= (
        1 - rng.one(0, 0, rng(0, 0.3)) * body.corners[..., 2:] / radius
    )  # a pear
    return shape([body])


def cutlery(rng: Rng) -> Shape:
    length, finish = rng(0.12, 0.22), rng.one(Finish.METAL, Finish.METAL, Finish.PAINT)
    head = ball((rng(0.02, 0.05), rng(0.008, 0.02), 0.004), Finish.METAL, 8)
    return shape([box((length, rng(0.006, 0.018), 0.004), finish), head.at(length / 2, 0, 0.004)])


def roll(rng: Rng) -> Shape:
    """Tape or tissue."""
    radius = rng(0.028, 0.06)
    is_tape = rng.chance(0.6)
    height = rng(0.012, 0.05) if is_tape else rng.one(0.1, 0.1, 0.23)
    hole = radius * rng(0.6, 0.85) if is_tape else 0.02
    profile = [(hole, 0), (radius, 0), (radius, height), (hole, height), (hole, 0)]
    return shape([lathe(profile, Finish.PAINT if is_tape else Finish.CERAMIC)], turned=True)


def pot(rng: Rng) -> Shape:
    """A jug, kettle, bucket or plant pot: larger than any mug, and deeper than any bowl."""
    radius = rng(0.068, 0.13)
    height = radius * rng(1.6, 3.3)
    along = np.linspace(0, 1, 7)
    radii = radius * (1 + rng(-0.2, 0.35) * (along - 0.5) + rng(0, 0.25) * np.sin(along * np.pi))
    top = [(radii[-1] * 0.95, height), (0, height * rng.one(0.1, 0.9, 1.08))]
    parts = [
        lathe([(0, 0), *zip(radii, along * height, strict=True), *top], rng.choice(ANY_FINISH))
    ]
    if rng.chance(0.6):
        handle = tube(_arc(height * 0.3, 200), 0.008, Finish.HANDLE, 1.6).turned("x", 90)
        parts.append(handle.at(radii[4], 0, height * 0.6))
    elif rng.chance(0.6):
        for _ in range(12):
            leaf = ball((rng(0.04, 0.1), 0.022, 0.003), Finish.ACCENT, 6).at(x=0.07)
            parts.append(leaf.turned("y", -rng(15, 85)).turned("z", rng(0, 360)).at(z=height))
    return shape(parts, turned=True)


def pen_holder(rng: Rng) -> Shape:
    radius, height = rng(0.03, 0.05), rng(0.07, 0.12)
    profile = [(0, 0), (radius, 0), (radius, height), (radius - 0.002, height), (0, 0.01)]
    parts = [lathe(profile, rng.choice(ANY_FINISH), 1, rng.one(2, 2, 8), 16)]
    for _ in range(rng.randint(4, 10)):
        tip = (*rng.vector(-1.2, 1.2, 2) * radius, height + rng(0.03, 0.09))
        parts.append(tube([(0, 0, 0.01), tip], rng(0.003, 0.008), rng.choice(ANY_FINISH), 1, 5))
    return shape(parts, turned=True)


def lamp(rng: Rng) -> Shape:
    height, finish = rng(0.22, 0.42), rng.choice(ANY_FINISH)
    reach = rng(0, 0.18)
    shade = [(rng(0.05, 0.11), 0), (rng(0.025, 0.05), 0.1), (0, 0.1)]
    stem = [(0, 0, 0), (-reach / 3, 0, height * 0.6), (reach, 0, height)]
    return shape(
        [
            cylinder(rng(0.05, 0.09), 0.018, finish),
            tube(stem, 0.007, Finish.METAL),
            lathe(shade, finish, segments=16).at(reach, 0, height - 0.06),
        ]
    )


def pole(rng: Rng) -> Shape:
    """A stand, a leg or a pipe: thinner for its length than any bottle."""
    radius = rng(0.005, 0.02)
    height, finish = radius * rng(14, 30), rng.choice(ANY_FINISH)
    collar = cylinder(radius * rng(1, 1.8), height * rng(0.05, 0.3), rng.choice(ANY_FINISH), 10)
    return shape(
        [cylinder(radius, height, finish, 10), collar.at(z=height * rng.one(0, rng(0, 0.7)))]
    )


def headphones(rng: Rng) -> Shape:
    cups = [ball((0.04, 0.02, 0.04), Finish.DARK).at(-0.03, y) for y in (-0.06, 0.06)]
    return shape([tube(_arc(0.08, 210), 0.005, Finish.CASING, 3), *cups])


def toy(rng: Rng) -> Shape:
    """A body with limbs."""
    size, finish = rng.log(0.025, 0.09), rng.one(Finish.CLOTH, Finish.PAINT, Finish.DARK)
    parts = [ball(size * rng.vector(0.6, 1.2), finish)]
    for _ in range(rng.randint(2, 6)):
        limb = ball(size * rng.vector(0.2, 0.7), rng.one(finish, finish, Finish.ACCENT), 8)
        parts.append(limb.at(*size * rng.vector(-0.9, 0.9)))
    return shape(parts)


def assembly(rng: Rng) -> Shape:
    """Random solids stuck together, for everything that has no generator of its own."""
    size, parts = rng.log(0.03, 0.13), []
    for _ in range(rng.randint(2, 7)):
        finish, sides = rng.choice(ANY_FINISH), size * rng.vector(0.15, 1.1)
        if rng.chance(0.55):
            part = box(sides, finish, size * rng(0, 0.2) * rng.chance(0.3))
        elif rng.chance(0.5):
            part = cylinder(sides[0] / 4, sides[1], finish, 10)
        else:
            part = tube(_arc(sides[0], rng(40, 250), 6), size * 0.07, finish)
        part = part.turned("x", rng.one(0, 90, rng(0, 180))).turned("z", rng.one(0, rng(0, 180)))
        parts.append(part.at(*size * rng.vector(-0.5, 0.5)))
    return shape(parts)


def cage(rng: Rng) -> Shape:
    """Bars round an object, as of a dish rack. Training never sees it: it is a domain shift."""
    bars = [
        tube([(x, y, 0), (x, y, 1)], rng(0.018, 0.03), Finish.METAL)
        for x, y, _ in _arc(0.5, 330, 12)
    ]
    return shape(
        [*bars, *(tube(_arc(0.5, 350, 14), 0.025, Finish.METAL).at(z=z) for z in (0.5, 1))]
    )
