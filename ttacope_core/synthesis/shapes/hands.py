"""Hands and grippers, each closed on a cylinder that stands on the z axis.

The `side` kinds hold its wall around z = 0; the `top` kinds reach down over a rim at z = 0.
"""

import numpy as np

from ttacope_core.synthesis.mesh import Finish, Mesh, ball, box, cylinder, lathe, tube
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.shape import Shape, shape

GRIPS = (0.012, 0.06)


def _around(radius: np.ndarray | float, angle: np.ndarray, z: np.ndarray | float) -> np.ndarray:
    return np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), -1)


def _arm(rng: Rng, wrist: np.ndarray, heading: np.ndarray) -> list[Mesh]:
    heading = heading / np.linalg.norm(heading)
    elbow = wrist + heading * 0.27
    shoulder = elbow + (heading + rng.vector(-0.8, 0.8)) * 0.22
    cuff = wrist + heading * rng.one(0.03, 0.15, 0.26)
    build = rng(0.85, 1.2)
    band = [wrist + heading * 0.005, wrist + heading * rng(0.02, 0.06)]
    return [
        *[tube(band, 0.03 * build, rng.one(Finish.ACCENT, Finish.CERAMIC))] * rng.chance(0.3),
        tube(
            [wrist - heading * 0.03, wrist, elbow],
            build * np.array([0.026, 0.024, 0.04]),
            Finish.SKIN,
            1.1,
            10,
        ),
        tube([cuff, elbow, shoulder], build * np.array([0.04, 0.047, 0.055]), Finish.CLOTH, 1, 10),
    ]


def side_hand(rng: Rng) -> Shape:
    grip, thick = rng(*GRIPS), rng(0.0075, 0.0105)
    along, spread = np.linspace(0, 1, 5), rng(0.018, 0.026)
    taper = thick * (1.15 - 0.3 * along)
    parts = []
    for finger, length in enumerate((0.085, 0.095, 0.088, 0.07)):
        lift = rng(0, 0.03) * rng.chance(0.25) * along**2
        angle = 0.35 + along * length / (grip + thick) * rng(0.85, 1.05)
        z = (1.5 - finger) * spread * (1 + along * rng(0, 0.3))
        path = _around(grip + thick + lift + 0.008 * (1 - along), angle, z)
        parts.append(tube(path, taper, Finish.SKIN))
    angle = -0.5 - along * 0.075 / (grip + thick)
    thumb = _around(grip + thick + 0.02 * (1 - along) ** 2, angle, 0.015 + along * rng(0, 0.04))
    parts.append(tube(thumb, taper * 1.2, Finish.SKIN))
    palm = ball((0.022, 0.052, 0.047), Finish.SKIN).turned("z", 25).at(grip + 0.025, -0.012)
    heading = np.array([rng(0.4, 1), rng(-1, -0.2), rng(-0.6, 0.5)])
    arm = _arm(rng, np.array([grip + 0.05, -0.045, -0.004]), heading)
    mirror = (1, rng.one(-1, 1), 1)
    return shape([part.scaled(mirror) for part in (*parts, palm, *arm)], grip=grip)


def top_hand(rng: Rng) -> Shape:
    grip, thick, height = rng(*GRIPS), rng(0.0075, 0.0105), rng(0.02, 0.055)
    fan = rng(0.02, 0.036) / (grip + thick)
    parts = []
    for angle in (*(np.arange(4) - 1.5) * min(fan, 0.9), np.pi + rng.noise(0.4)):
        reach = rng(0.008, 0.05) if rng.chance(0.85) else -0.015
        radii = np.array([0.025, grip * 0.6 + 0.022, grip + thick * 1.7, grip + thick])
        heights = np.array([height, height * 0.85, min(0.008, height * 0.3) - reach * 0.2, -reach])
        path = _around(radii, np.full(4, angle + rng.noise(0.08)), heights)
        parts.append(tube(path, thick * np.array([1.35, 1.15, 1, 0.85]), Finish.SKIN))
    palm = ball((0.05, 0.045, 0.02), Finish.SKIN).at(-0.005, 0, height + 0.006)
    heading = np.array([rng(-1, -0.1), rng(-1, 1), rng(0.1, 1)])
    wrist = np.array([0, 0, height + 0.012]) + heading / np.linalg.norm(heading) * 0.05
    return shape([*parts, palm, *_arm(rng, wrist, heading)], grip=grip)


def _gripper(rng: Rng, grip: float, reach: float) -> list[Mesh]:
    """Parallel jaws that come down z to `-reach`."""
    skin = rng.one(Finish.DARK, Finish.CASING, Finish.METAL, Finish.CERAMIC)
    length, thick = reach + rng(0.02, 0.06), rng(0.006, 0.016)
    jaw = box((rng(0.014, 0.035), thick, length), rng.one(Finish.DARK, Finish.METAL))
    base, has_knuckles = length - reach, rng.chance(0.5)
    housing = box((rng(0.04, 0.07), 2 * grip + rng(0.03, 0.1), 0.06), skin, 0.01)
    wrist = cylinder(rng(0.03, 0.045), rng(0.06, 0.14), rng.one(skin, Finish.ACCENT))
    parts = [housing.at(z=base + 0.03), wrist.at(z=base + 0.06)]
    for side in (-1, 1):
        parts.append(jaw.at(0, side * (grip + thick / 2), length / 2 - reach))
        if has_knuckles:
            knuckle = box((0.03, 0.018, 0.06), Finish.DARK).turned("x", side * rng(-10, 40))
            parts.append(knuckle.at(0, side * (grip + thick + 0.005), base))
    return parts


def top_suction(rng: Rng) -> Shape:
    radius = rng(0.008, 0.02)
    rod = cylinder(rng(0.005, 0.016), rng(0.15, 0.45), rng.one(Finish.DARK, Finish.METAL), 8)
    bellows = lathe([(radius, 0), (radius * 0.5, 0.02), (0, 0.02)], Finish.ACCENT, segments=10)
    return shape([bellows, rod.at(z=0.02)], grip=radius)


def top_gripper(rng: Rng) -> Shape:
    grip = rng(*GRIPS)
    return shape(_gripper(rng, grip, rng(0.015, 0.05)), grip=grip)


def side_gripper(rng: Rng) -> Shape:
    grip = rng(*GRIPS)
    parts = _gripper(rng, grip, grip + 0.012)
    return shape([part.at(z=grip).turned("y", 90) for part in parts], grip=grip)


def torso(rng: Rng) -> Shape:
    chest = box((rng(0.2, 0.3), rng(0.35, 0.48), 0.62), Finish.CLOTH, 0.1)
    legs = [tube([(0, y, -0.25), (0, y, -1)], 0.085, Finish.ACCENT, 1, 10) for y in (-0.09, 0.09)]
    return shape([chest, ball((0.095, 0.08, 0.115), Finish.SKIN).at(z=0.44), *legs])
