"""A camera in a scene: where it stands, the light it sees by, and its sensors' faults.

Pixel quantities are for a focal length of NATIVE_FOCAL, and are rescaled to the image's own.
"""

import math

import numpy as np

from ttacope_core.synthesis.mesh import turn
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shifts import SENSORS, SHIFTS, Shift

NATIVE_FOCAL = 580.0

VIEW = np.dtype(
    [
        ("scene", "i4"),
        ("right", "f4", 3),  # the optical frame's axes and origin, in the world
        ("down", "f4", 3),
        ("forward", "f4", 3),
        ("eye", "f4", 3),
        ("focal", "f4"),
        ("centre", "f4", 2),
        ("key", "f4", 3),  # toward the light that casts shadows; its length is its strength
        ("fill", "f4", 3),
        ("ambient", "f4"),
        ("surroundings", "i4"),  # picks the picture that shiny things reflect
        ("baseline", "f4"),  # metres along x to the projector or second camera
    ],
    align=True,
)
SENSOR = np.dtype(
    [
        ("seed", "f4", 2),
        ("gain", "f4", 3),
        ("gamma", "f4"),
        ("saturation", "f4"),
        ("defocus", "f4"),
        ("motion", "f4", 2),
        ("grain", "f4"),
        ("softness", "f4"),  # metres over which shadows fade
        ("cell", "f4"),  # the depth camera's pixel
        ("offset", "f4", 2),  # of depth against colour
        ("ragged", "f4"),  # how far edges wander
        ("window", "f4"),  # radius that one depth value is matched over
        ("blend", "f4"),  # metres: steps smaller than this are smoothed over
        ("fatten", "f4"),  # share of the window at which a nearer surface takes the pixel
        ("edge_loss", "f4"),
        ("echo_floor", "f4"),  # the weakest return that gives a depth
        ("noise", "f4", 3),  # fine, medium and broad: metres at one metre
        ("step", "f4"),  # of disparity: metres at one metre
        ("multipath", "f4"),  # metres added in corners
        ("far", "f4"),
        ("border", "f4", 2),  # share of the image without depth at the left and top
    ],
    align=True,
)


def _direction(azimuth: float, elevation: float) -> np.ndarray:
    flat = math.cos(elevation)
    return np.array([flat * math.cos(azimuth), flat * math.sin(azimuth), math.sin(elevation)])


def orbit(
    target: np.ndarray, distance: float, azimuth: float, elevation: float, roll: float = 0.0
) -> np.ndarray:
    """world_from_camera (4, 4) of a camera that looks at `target`."""
    back = _direction(azimuth, elevation)
    right, down = _direction(azimuth + math.pi / 2, 0), _direction(azimuth, elevation - math.pi / 2)
    matrix = np.eye(4)
    matrix[:3, :3] = np.array([right, down, -back]).T @ turn("z", roll)
    matrix[:3, 3] = target + back * distance
    return matrix


def random_viewpoint(
    rng: Rng, target: np.ndarray, distance: float, held: bool, level: bool = False
) -> np.ndarray:
    """`level` is for a shelf, which is seen from the front and hardly from above."""
    elevation = rng.weighted({rng(0.3, 0.95): 7, rng(0.05, 0.4): 1.5, rng(0.9, 1.55): 1.5})
    if held and rng.chance(0.6):
        elevation = rng(max(-0.4, -0.8 * target[2] / distance), 0.5)
    if level:
        elevation = rng(-0.12, 0.35)
    roll = rng.noise(0.13) + rng.weighted(
        {0.0: 84, rng(-math.pi, math.pi): 8, rng.randint(1, 3) * math.pi / 2: 8}
    )
    return orbit(target, distance, rng(-1.2, 1.2) * (0.6 if level else 1), elevation, roll)


def random_light(rng: Rng) -> tuple[np.ndarray, np.ndarray, float, int]:
    key = _direction(rng(-2.4, 2.4), rng(0.4, 1.5)) * rng(0.1, 0.9)
    fill = _direction(rng(-3, 3), rng(0, 1)) * rng(0, 0.4)
    return key, fill, rng(0.2, 0.65), rng.getrandbits(20)


def random_sensor(
    rng: Rng, kind: str | None = None, shift: Shift = SHIFTS["none"], borders: bool = False
) -> tuple[float, tuple[object, ...]]:
    """A baseline, and a SENSOR record."""
    kind = kind or rng.weighted(SENSORS)
    warmth, exposure = rng.noise(0.13), rng.log(0.55, 1.7) * shift.exposure
    gain = exposure * np.exp([warmth, rng.noise(0.04), -warmth]) * shift.tint
    shake = rng.log(1, 12) * rng.chance(0.2)
    colour = (
        gain,
        rng(0.4, 0.65),
        rng(0.7, 1.35),
        rng.log(0.5, 1.6),
        (rng.noise(shake), rng.noise(shake)),
        rng.log(0.002, 0.035) + shift.color_noise,
        rng.log(0.003, 0.03),
    )
    sloppy = rng.one(1, 1, 1.5, 3.2)
    sloppy += shake * 0.4  # the two cameras are not exposed at the same instant
    offset = (rng.noise(sloppy) + shift.misalignment, rng.noise(sloppy * 0.8))
    if kind == "structured_light":
        baseline, cell, ragged, window = (
            rng(0.025, 0.08),
            rng(1, 2.2),
            rng(0.4, 1.7),
            rng(1.5, 5),
        )
        blend, fatten, edge_loss = rng(0.012, 0.035), rng(0.2, 0.7), rng(0.3, 0.95)
        noise, step = (
            (rng(0.0003, 0.0016), rng(0.0003, 0.0016), rng(0, 0.003)),
            rng(0.001, 0.0033),
        )
    elif kind == "stereo":
        baseline, cell, ragged, window = rng(0.02, 0.1), rng(1, 2), rng(0.5, 2.2), rng(2, 6)
        blend, fatten, edge_loss = rng(0.02, 0.08), rng(0.15, 0.6), rng(0, 0.7)
        noise, step = (
            (rng(0.0002, 0.001), rng(0.001, 0.004), rng(0.001, 0.005)),
            rng(0.0003, 0.001),
        )
    else:
        baseline, cell, ragged, window = rng(0.01, 0.04), rng(1, 2.5), rng(0, 0.5), rng(0.7, 2)
        blend, fatten, edge_loss = rng.log(0.02, 0.5), 1.0, rng(0, 0.9)
        noise, step = (rng(0.0005, 0.0025), rng(0, 0.0005), rng(0, 0.003)), 0.0001
    depth = (
        cell,
        offset,
        ragged,
        window * shift.smear,
        blend * shift.smear,
        fatten,
        edge_loss,
        rng.log(0.015, 0.16),
        tuple(value * shift.depth_noise for value in noise),
        step,
        rng(0, 0.012) * (kind == "time_of_flight"),
        rng(1.7, 2.5) if rng.chance(0.2) else 8.0,
        tuple(rng(0, 0.08) * (borders and rng.chance(0.4)) for _ in range(2)),
    )
    return baseline * rng.one(-1, 1), ((rng(0, 256), rng(0, 256)), *colour, *depth)


def view_record(
    scene: int,
    world_from_camera: np.ndarray,
    focal: float,
    centre: tuple[float, float],
    light: tuple[np.ndarray, np.ndarray, float, int],
    baseline: float,
) -> tuple[object, ...]:
    return (scene, *world_from_camera[:3].T, focal, centre, *light, baseline)
