"""Flat and boxy things that are not targets, many of them look-alikes of a laptop."""

from itertools import pairwise

import numpy as np

from ttacope_core.synthesis.dice import Dice
from ttacope_core.synthesis.mesh import Finish, Mesh, ball, box, cylinder, joined, lathe, surface
from ttacope_core.synthesis.shapes.shape import Shape, shape


def _casing(dice: Dice) -> Finish:
    return dice.one(Finish.DARK, Finish.CASING)


def block(dice: Dice) -> Shape:
    """The unit cube, which layouts stretch into tables and furniture."""
    return shape([box((1, 1, 1), Finish.SURFACE)])


def wall(dice: Dice) -> Shape:
    return shape([box((1, 1, 1), Finish.ROOM)])


def carton(dice: Dice) -> Shape:
    size = (dice.log(0.02, 0.12), dice.log(0.04, 0.22), dice.log(0.04, 0.26))
    finish = dice.weighted(
        {Finish.PRINT: 6, Finish.SURFACE: 1.5, Finish.PAINT: 1.5, Finish.DARK: 1}
    )
    parts = [box(size, finish, dice(0.001, 0.005) * dice.chance(0.5))]
    if dice.chance(0.08):  # the gable of a milk carton
        side = size[0] / 2**0.5
        parts.append(box((side, size[1] * 0.99, side), finish).turned("y", 45).at(z=size[2] / 2))
    return shape(parts)


def open_box(dice: Dice) -> Shape:
    """With or without a raised lid, as a pizza box or a tool case."""
    depth, width, height = dice(0.1, 0.3), dice(0.12, 0.38), dice(0.03, 0.15)
    finish = dice.one(Finish.SURFACE, Finish.PRINT, Finish.PAINT)
    parts = [box((depth, width, 0.004), finish)]
    for sign in (-1, 1):
        parts.append(box((0.004, width, height), finish).at(sign * depth / 2, 0, height / 2))
        parts.append(box((depth, 0.004, height), finish).at(0, sign * width / 2, height / 2))
    if dice.chance(0.5):
        lid = box((depth, width, 0.004), finish).at(x=depth / 2).turned("y", -dice(70, 160))
        parts.append(lid.at(-depth / 2, 0, height))
    return shape(parts)


def book(dice: Dice) -> Shape:
    depth, width, level = dice(0.17, 0.3), dice(0.11, 0.23), 0.0
    if dice.chance(0.25):
        leaf = box((depth, width, dice(0.004, 0.02)), Finish.PAPER).at(y=width / 2)
        return shape([leaf.turned("x", dice(0, 8)), leaf.turned("x", 180 - dice(0, 25))])
    parts = []
    for _ in range(dice.one(1, 1, 2, 4)):
        thickness, spin = dice(0.006, 0.045), dice.noise(10)
        cover = box((depth, width, thickness), dice.one(Finish.PRINT, Finish.PRINT, Finish.PAINT))
        pages = box((depth + 0.001, width, thickness * 0.85), Finish.CERAMIC).at(y=0.001)
        parts.append(joined([cover, pages]).turned("z", spin).at(z=level + thickness / 2))
        level += thickness
    return shape(parts)


def sheet(dice: Dice) -> Shape:
    """Paper, a mat or a calibration board: other things may stand on it."""
    size = (dice(0.1, 0.3), dice(0.1, 0.32), dice.one(0.001, 0.001, dice(0.002, 0.015)))
    return shape([box(size, dice.one(Finish.PAPER, Finish.PAPER, Finish.PRINT, Finish.DARK))])


def panel(dice: Dice) -> Shape:
    """A tablet, picture or board that leans back on a prop."""
    width, height = dice(0.12, 0.4), dice(0.12, 0.32)
    frame = box((0.01, width, height), dice.one(Finish.DARK, Finish.SURFACE, Finish.CASING))
    face = box(
        (0.002, width * 0.9, height * 0.9), dice.one(Finish.SCREEN, Finish.PAPER, Finish.PRINT)
    )
    leaning = joined([frame, face.at(x=0.005)]).at(z=height / 2).turned("y", -dice(3, 35))
    prop = box((0.05, width * 0.3, height * 0.4), Finish.DARK).at(-height * 0.3, 0, height * 0.2)
    return shape([leaning, prop])


def _keyboard(dice: Dice) -> Mesh:
    depth, width, height = dice(0.11, 0.2), dice(0.28, 0.48), dice(0.008, 0.028)
    parts = [box((depth, width, height), _casing(dice), 0.006)]
    edges = dice.one((-0.47, 0.47), (-0.47, 0.15, 0.3, 0.47))
    for left, right in pairwise(edges):
        keys = box((depth * dice(0.7, 0.88), (right - left - 0.02) * width, 0.012), Finish.KEYS)
        parts.append(keys.at(0, (left + right) / 2 * width, height / 2))
    return joined(parts).turned("y", dice(0, 7)).at(z=height / 2)


def _monitor(dice: Dice) -> Mesh:
    width = dice(0.34, 0.65)
    height, lift, skin = width * dice(0.56, 0.82), dice(0.04, 0.17), _casing(dice)
    thickness, bezel = dice(0.015, 0.06), dice(0.01, 0.05)
    face = box((0.002, width - bezel, height - bezel), Finish.SCREEN).at(x=thickness / 2)
    screen = joined([box((thickness, width, height), skin, 0.006), face]).turned("y", -dice(-3, 14))
    radius = dice(0.08, 0.13)
    foot = [(radius, 0), (radius, 0.008), (0.03, dice(0.012, 0.03)), (0, 0.03)]
    return joined(
        [
            screen.at(z=lift + height / 2),
            box((0.025, dice(0.04, 0.11), lift + height / 2), skin).at(
                -0.04, 0, lift / 2 + height / 4
            ),
            lathe(foot, skin, dice(0.9, 1.3), dice.one(2, 6), 16).at(x=-0.02),
        ]
    )


def keyboard(dice: Dice) -> Shape:
    return shape([_keyboard(dice)])


def monitor(dice: Dice) -> Shape:
    return shape([_monitor(dice)])


def workstation(dice: Dice) -> Shape:
    """A keyboard before a monitor: the closest thing to a laptop."""
    keys = _keyboard(dice).turned("z", dice.noise(10)).at(dice(0.16, 0.36), dice.noise(0.08))
    return shape([_monitor(dice), keys])


def gadget(dice: Dice) -> Shape:
    """A phone, a mouse, a speaker, a stapler or a desk telephone."""
    skin = _casing(dice)
    style = dice.one("phone", "mouse", "speaker", "stapler", "telephone")
    if style == "phone":
        size = np.array([dice(0.11, 0.25), dice(0.04, 0.12), dice(0.007, 0.022)])
        face = box(size * (0.9, 0.88, 0.1), dice.one(Finish.SCREEN, Finish.KEYS))
        return shape([box(size, skin, 0.008), face.at(z=size[2] / 2)])
    if style == "mouse":
        return shape([ball((dice(0.045, 0.062), dice(0.027, 0.036), dice(0.014, 0.022)), skin)])
    if style == "speaker":
        size = np.array([dice(0.07, 0.2), dice(0.07, 0.16), dice(0.14, 0.35)])
        cone = cylinder(size[1] * 0.35, 0.002, Finish.DARK).turned("y", 90).at(x=size[0] / 2)
        return shape([box(size, skin, 0.005), cone])
    if style == "stapler":
        bar = box((dice(0.1, 0.17), dice(0.025, 0.04), 0.016), dice.one(skin, Finish.PAINT), 0.006)
        return shape([bar, bar.turned("y", -dice(4, 14)).at(z=0.03)])
    body = [
        box((0.2, dice(0.16, 0.22), 0.04), skin, 0.012),
        box((0.1, 0.09, 0.004), Finish.KEYS).at(0.02, 0.03, 0.02),
        box((0.21, 0.048, 0.032), skin, 0.015).at(0, -0.06, 0.04),
    ]
    return shape([joined(body).turned("y", dice(5, 30))])


def shelves(dice: Dice) -> Shape:
    depth, width, height = dice(0.2, 0.45), dice(0.4, 1.2), dice(0.4, 1.6)
    parts = [box((0.01, width, height), Finish.SURFACE).at(-depth / 2)]
    for y in np.linspace(-width / 2, width / 2, dice.randint(2, 4)):
        parts.append(box((depth, 0.02, height), Finish.SURFACE).at(y=y))
    for z in np.linspace(-height / 2, height / 2, 2 + int(height / 0.35)):
        parts.append(box((depth, width, 0.02), Finish.SURFACE).at(z=z))
        for _ in range(dice.randint(0, 6)):
            size = (depth * dice(0.4, 0.9), dice.log(0.02, 0.2), dice(0.05, 0.28))
            finish = dice.one(Finish.PRINT, Finish.PAINT, Finish.ACCENT, Finish.DARK, Finish.PAPER)
            parts.append(box(size, finish).at(0, dice(-0.42, 0.42) * width, z + size[2] / 2))
    return shape(parts)


def chair(dice: Dice) -> Shape:
    side, skin = dice(0.38, 0.5), dice.one(Finish.CLOTH, Finish.DARK, Finish.SURFACE)
    back = box((dice(0.02, 0.07), side, dice(0.25, 0.5)), skin, 0.04).turned("y", -dice(0, 15))
    parts = [
        box((side, side, dice(0.02, 0.08)), skin, 0.04),
        back.at(-side / 2, 0, dice(0.25, 0.35)),
    ]
    leg = box((0.03, 0.03, 0.45), Finish.METAL)
    parts += [leg.at(x * side, y * side, -0.225) for x in (-0.42, 0.42) for y in (-0.42, 0.42)]
    return shape(parts)


def cloth(dice: Dice) -> Shape:
    """A crumpled heap: a bag, a wrapper or a jumper."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, 14)] * 2)
    folds = sum(np.sin(dice.noise(5) * x + dice.noise(5) * y + dice(0, 6)) for _ in range(5))
    z = np.clip(1 - x**4, 0, 1) * np.clip(1 - y**4, 0, 1) * (1 + 0.16 * folds)
    grid = np.stack([x + 0.05 * folds, y - 0.04 * folds, z], 2)
    size = np.array([dice(0.5, 1), dice(0.5, 1), dice(0.2, 0.9)]) * dice.log(0.05, 0.22)
    finish = dice.one(Finish.CLOTH, Finish.PRINT, Finish.DARK, Finish.PAPER)
    return shape([surface(grid * size, finish, closed=False)])
