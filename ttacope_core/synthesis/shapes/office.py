"""Flat and boxy things that are not targets, many of them look-alikes of a laptop."""

from itertools import pairwise

import numpy as np

from ttacope_core.synthesis.mesh import Finish, Mesh, ball, box, cylinder, joined, lathe, surface
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.shape import Shape, shape


def _casing(rng: Rng) -> Finish:
    return rng.one(Finish.DARK, Finish.CASING)


def block(rng: Rng) -> Shape:
    """The unit cube, which layouts stretch into tables and furniture."""
    return shape([box((1, 1, 1), Finish.SURFACE)])


def wall(rng: Rng) -> Shape:
    return shape([box((1, 1, 1), Finish.ROOM)])


def open_box(rng: Rng) -> Shape:
    """With or without a raised lid, as a pizza box or a tool case."""
    depth, width, height = rng(0.1, 0.3), rng(0.12, 0.38), rng(0.03, 0.15)
    finish = rng.one(Finish.SURFACE, Finish.PRINT, Finish.PAINT)
    parts = [box((depth, width, 0.004), finish)]
    for sign in (-1, 1):
        parts.append(box((0.004, width, height), finish).at(sign * depth / 2, 0, height / 2))
        parts.append(box((depth, 0.004, height), finish).at(0, sign * width / 2, height / 2))
    if rng.chance(0.5):
        lid = box((depth, width, 0.004), finish).at(x=depth / 2).turned("y", -rng(70, 160))
        parts.append(lid.at(-depth / 2, 0, height))
    return shape(parts)


def open_book(rng: Rng) -> Shape:
    depth, width = rng(0.17, 0.3), rng(0.11, 0.23)
    leaf = box((depth, width, rng(0.004, 0.02)), Finish.PAPER).at(y=width / 2)
    return shape([leaf.turned("x", rng(0, 8)), leaf.turned("x", 180 - rng(0, 25))])


def sheet(rng: Rng) -> Shape:
    """Paper, a mat or a calibration board: other things may stand on it."""
    size = (rng(0.1, 0.3), rng(0.1, 0.32), rng.one(0.001, 0.001, rng(0.002, 0.004)))
    return shape([box(size, rng.weighted({Finish.PAPER: 5, Finish.PRINT: 1, Finish.DARK: 2}))])


def panel(rng: Rng) -> Shape:
    """A tablet, picture or board that leans back on a prop."""
    width, height = rng(0.12, 0.4), rng(0.12, 0.32)
    frame = box((0.01, width, height), rng.one(Finish.DARK, Finish.SURFACE, Finish.CASING))
    face = box(
        (0.002, width * 0.9, height * 0.9), rng.one(Finish.SCREEN, Finish.PAPER, Finish.PRINT)
    )
    leaning = joined([frame, face.at(x=0.005)]).at(z=height / 2).turned("y", -rng(3, 35))
    prop = box((0.05, width * 0.3, height * 0.4), Finish.DARK).at(-height * 0.3, 0, height * 0.2)
    return shape([leaning, prop])


def _keyboard(rng: Rng) -> Mesh:
    depth, width, height = rng(0.11, 0.2), rng(0.28, 0.48), rng(0.008, 0.028)
    parts = [box((depth, width, height), _casing(rng), 0.006)]
    edges = rng.one((-0.47, 0.47), (-0.47, 0.15, 0.3, 0.47))
    for left, right in pairwise(edges):
        keys = box((depth * rng(0.7, 0.88), (right - left - 0.02) * width, 0.012), Finish.KEYS)
        parts.append(keys.at(0, (left + right) / 2 * width, height / 2))
    return joined(parts).turned("y", rng(0, 7)).at(z=height / 2)


def _monitor(rng: Rng) -> Mesh:
    width = rng(0.34, 0.65)
    height, lift, skin = width * rng(0.56, 0.82), rng(0.04, 0.17), _casing(rng)
    thickness, bezel = rng(0.015, 0.06), rng(0.01, 0.05)
    face = box((0.002, width - bezel, height - bezel), Finish.SCREEN).at(x=thickness / 2)
    screen = joined([box((thickness, width, height), skin, 0.006), face]).turned("y", -rng(-3, 14))
    radius = rng(0.08, 0.13)
    foot = [(radius, 0), (radius, 0.008), (0.03, rng(0.012, 0.03)), (0, 0.03)]
    return joined(
        [
            screen.at(z=lift + height / 2),
            box((0.025, rng(0.04, 0.11), lift + height / 2), skin).at(
                -0.04, 0, lift / 2 + height / 4
            ),
            rng.one(
                lathe(foot, skin, rng(0.9, 1.3), rng.one(2, 6), 16).at(x=-0.02),
                box((radius * 1.7, radius * rng(1.8, 2.6), 0.012), skin, 0.008).at(0.02, 0, 0.006),
            ),
        ]
    )


def keyboard(rng: Rng) -> Shape:
    return shape([_keyboard(rng)])


def monitor(rng: Rng) -> Shape:
    return shape([_monitor(rng)])


def workstation(rng: Rng) -> Shape:
    """A keyboard before a monitor: the closest thing to a laptop."""
    keys = _keyboard(rng).turned("z", rng.noise(10)).at(rng(0.16, 0.36), rng.noise(0.08))
    return shape([_monitor(rng), keys])


def gadget(rng: Rng) -> Shape:
    """A phone, a mouse, a speaker, a stapler or a desk telephone."""
    skin = _casing(rng)
    style = rng.one("phone", "mouse", "speaker", "stapler", "telephone")
    if style == "phone":
        size = np.array([rng(0.11, 0.25), rng(0.04, 0.12), rng(0.007, 0.022)])
        face = box(size * (0.9, 0.88, 0.1), rng.one(Finish.SCREEN, Finish.KEYS))
        return shape([box(size, skin, 0.008), face.at(z=size[2] / 2)])
    if style == "mouse":
        return shape([ball((rng(0.045, 0.062), rng(0.027, 0.036), rng(0.014, 0.022)), skin)])
    if style == "speaker":
        size = np.array([rng(0.07, 0.2), rng(0.07, 0.16), rng(0.14, 0.35)])
        cone = cylinder(size[1] * 0.35, 0.002, Finish.DARK).turned("y", 90).at(x=size[0] / 2)
        return shape([box(size, skin, 0.005), cone])
    if style == "stapler":
        bar = box((rng(0.1, 0.17), rng(0.025, 0.04), 0.016), rng.one(skin, Finish.PAINT), 0.006)
        return shape([bar, bar.turned("y", -rng(4, 14)).at(z=0.03)])
    body = [
        box((0.2, rng(0.16, 0.22), 0.04), skin, 0.012),
        box((0.1, 0.09, 0.004), Finish.KEYS).at(0.02, 0.03, 0.02),
        box((0.21, 0.048, 0.032), skin, 0.015).at(0, -0.06, 0.04),
    ]
    return shape([joined(body).turned("y", rng(5, 30))])


def shelves(rng: Rng) -> Shape:
    depth, width, height = rng(0.2, 0.45), rng(0.4, 1.2), rng(0.4, 1.6)
    parts = [box((0.01, width, height), Finish.SURFACE).at(-depth / 2)]
    for y in np.linspace(-width / 2, width / 2, rng.randint(2, 4)):
        parts.append(box((depth, 0.02, height), Finish.SURFACE).at(y=y))
    for z in np.linspace(-height / 2, height / 2, 2 + int(height / 0.35)):
        parts.append(box((depth, width, 0.02), Finish.SURFACE).at(z=z))
        # Rows of spines. Anything that stood apart here would be an unlabelled box.
        y = rng(-0.48, 0) * width
        for _ in range(rng.one(0, rng.randint(5, 10))):
            size = (depth * rng(0.7, 0.9), rng.log(0.02, 0.06), rng(0.18, 0.28))
            finish = rng.one(Finish.PRINT, Finish.PAINT, Finish.ACCENT, Finish.DARK, Finish.PAPER)
            parts.append(box(size, finish).at(0, y + size[1] / 2, z + size[2] / 2))
            y = min(y + size[1], 0.42 * width)
    return shape(parts)


def chair(rng: Rng) -> Shape:
    side, skin = rng(0.38, 0.5), rng.one(Finish.CLOTH, Finish.DARK, Finish.SURFACE)
    back = box((rng(0.02, 0.07), side, rng(0.25, 0.5)), skin, 0.04).turned("y", -rng(0, 15))
    parts = [
        box((side, side, rng(0.02, 0.08)), skin, 0.04),
        back.at(-side / 2, 0, rng(0.25, 0.35)),
    ]
    leg = box((0.03, 0.03, 0.45), Finish.METAL)
    parts += [leg.at(x * side, y * side, -0.225) for x in (-0.42, 0.42) for y in (-0.42, 0.42)]
    return shape(parts)


def cloth(rng: Rng) -> Shape:
    """A crumpled heap: a bag, a wrapper or a jumper."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, 14)] * 2)
    folds = sum(np.sin(rng.noise(5) * x + rng.noise(5) * y + rng(0, 6)) for _ in range(5))
    z = np.clip(1 - x**4, 0, 1) * np.clip(1 - y**4, 0, 1) * (1 + 0.16 * folds)
    grid = np.stack([x + 0.05 * folds, y - 0.04 * folds, z], 2)
    size = np.array([rng(0.5, 1), rng(0.5, 1), rng(0.2, 0.9)]) * rng.log(0.05, 0.22)
    finish = rng.one(Finish.CLOTH, Finish.PRINT, Finish.DARK, Finish.PAPER)
    return shape([surface(grid * size, finish, closed=False)])
