"""Links of robot arms, and human forearms. Each runs along z, from its wrist end to its elbow."""

import numpy as np

from ttacope_core.synthesis.mesh import Finish, ball, box, cylinder, lathe, tube
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.shape import Shape, shape

RADIUS = 0.05  # of every robot link; layouts scale it


def robot_link(rng: Rng) -> Shape:
    """A tube, a casting or a sculpted shell, with the housings, covers and cables of a joint."""
    skin = rng.weighted({Finish.CASING: 4, Finish.CERAMIC: 3, Finish.PAINT: 3, Finish.METAL: 1})
    trim = rng.one(Finish.ACCENT, Finish.ACCENT, Finish.DARK, Finish.METAL, skin)
    length = RADIUS * rng.log(1.8, 6)
    along = np.linspace(0, 1, 9)
    swell = rng(-0.25, 0.3) * np.sin(np.pi * along) + rng(-0.1, 0.4) * (along - 0.5)
    steps = np.repeat(rng.vector(-0.15, 0.1), 3) * rng.chance(0.5)
    radii = RADIUS * (1 + swell + steps)
    profile = [(0, 0), *zip(radii, along * length, strict=True), (0, length)]
    bands = [trim if rng.chance(0.15) else skin for _ in profile[1:]]
    oval, squareness = rng.one((1.0, 2.0), (rng(0.65, 1), rng(2, 6)))
    parts = [lathe(profile, bands, oval, squareness, 16)]
    for level in (0, length):
        if rng.chance(0.55):
            radius, width = RADIUS * rng(0.8, 1.2), RADIUS * rng(1.8, 2.8)
            housing = [cylinder(radius, width, skin), cylinder(radius * 0.95, width + 0.01, trim)]
            shift = width * rng(0.3, 0.7)
            parts += [part.at(z=-shift).turned("x", 90).at(z=level) for part in housing]
        elif rng.chance(0.5):
            parts.append(ball(RADIUS * rng.vector(0.9, 1.2), rng.one(skin, trim)).at(z=level))
    for _ in range(rng.randint(0, 3)):
        size = (RADIUS * rng(0.15, 0.7), RADIUS * rng(0.3, 1.4), length * rng(0.15, 0.7))
        cover = box(size, rng.one(skin, trim, Finish.PRINT), rng(0.002, 0.03))
        parts.append(cover.at(RADIUS * 0.85, 0, length * rng(0.3, 0.7)).turned("z", rng(0, 360)))
    if rng.chance(0.35):  # it stands off as a mug's handle does
        out = RADIUS * (0.8 + rng(0.3, 0.9) * np.sin(np.pi * along))
        path = np.stack([out, out * 0, length * (0.1 + 0.8 * along)], 1)
        parts.append(tube(path, rng(0.003, 0.008), rng.one(Finish.DARK, skin), segments=5))
    return shape(parts, turned=True)


def forearm(rng: Rng) -> Shape:
    """With a fist or an open hand, and bare or in a sleeve."""
    build, length = rng(0.85, 1.25), rng(0.12, 0.27)
    path = np.outer([0, 0.2, 1], (0, 0, length))
    parts = [
        tube(path, build * np.array([0.026, 0.025, 0.04]), Finish.SKIN, 1.15, 10),
        ball(build * np.array([0.043, rng(0.02, 0.038), 0.052]), Finish.SKIN).at(z=-0.04),
    ]
    curl = rng(0, 1)
    for x in (-0.03, -0.01, 0.01, 0.03):
        bend = np.cumsum([0, curl, curl * 1.3, curl]) + rng.noise(0.1)
        joints = np.cumsum(np.stack([bend * 0, np.sin(bend), -np.cos(bend)], 1) * 0.026, 0)
        parts.append(tube(joints, 0.009, Finish.SKIN, segments=5).at(x, 0, -0.05))
    if rng.chance(0.5):
        sleeve = np.outer([rng(0.1, 0.6), 1.05], (0, 0, length))
        parts.append(tube(sleeve, build * np.array([0.038, 0.048]), Finish.CLOTH, 1, 10))
    return shape(parts, turned=True)
