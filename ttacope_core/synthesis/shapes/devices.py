"""Cameras and laptops."""

import numpy as np

from ttacope_core.synthesis.mesh import Finish, Mesh, box, cylinder, lathe
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.shape import Shape, shape

# Ranges of: the body's depth, width and height; the lens's radius and length.
CAMERAS = {
    "reflex": ((0.038, 0.062), (0.115, 0.155), (0.07, 0.098), (0.03, 0.042), (0.025, 0.13)),
    "bare": ((0.038, 0.062), (0.115, 0.15), (0.068, 0.095), (0.029, 0.036), (0.008, 0.025)),
    "mirrorless": ((0.028, 0.048), (0.1, 0.135), (0.06, 0.08), (0.026, 0.036), (0.02, 0.1)),
    "compact": ((0.02, 0.04), (0.085, 0.115), (0.052, 0.07), (0.016, 0.027), (0.004, 0.04)),
    "instant": ((0.04, 0.065), (0.09, 0.125), (0.085, 0.125), (0.026, 0.037), (0.008, 0.035)),
    "video": ((0.08, 0.13), (0.05, 0.08), (0.055, 0.085), (0.02, 0.03), (0.01, 0.04)),
}  # fmt: skip


def camera(rng: Rng) -> Shape:
    style = rng.weighted(dict(zip(CAMERAS, (4, 1.7, 2, 1.3, 1.8, 0.4), strict=True)))
    depth, width, height, radius, length = (rng(*span) for span in CAMERAS[style])
    radius = min(radius, height * 0.52, width * 0.48)
    is_reflex = style in ("reflex", "bare")
    skin = Finish.DARK if rng.chance(0.9 if is_reflex else 0.45) else Finish.CASING
    skin = Finish.PAINT if style in ("instant", "compact") and rng.chance(0.5) else skin
    # The grip is on the photographer's right, which is -y, and the lens sits the other way.
    aside = max(width / 2 - radius, 0) * rng(-0.3 if style == "instant" else 0, 0.65)
    level = (height / 2 - radius) * rng(-1, 0.2)
    barrel = (
        skin if rng.chance(0.55) else rng.one(Finish.DARK, Finish.DARK, Finish.METAL, Finish.CASING)
    )
    body = box((depth, width, height), skin, rng(0.003, 0.024 if style == "instant" else 0.016))
    if rng.chance(0.5):  # thinner and narrower toward the top or one side
        _, y, z = np.moveaxis(body.corners, 2, 0)
        body.corners[..., 0] *= 1 + rng(-0.35, 0.1) * z / height + rng.noise(0.12) * y / width
        body.corners[..., 1] *= 1 + rng(-0.2, 0.05) * z / height
    parts = [
        body,
        _lens(rng, radius, length, barrel).turned("y", 90).at(depth / 2 - 0.002, aside, level),
        box((0.003, width * rng(0.4, 0.62), height * rng(0.5, 0.7)), Finish.SCREEN).at(
            -depth / 2, width * 0.1, -height * 0.08
        ),
    ]
    if rng.chance(0.95 if is_reflex else 0.4):
        size = (rng(0.03, 0.05), width * rng(0.18, 0.28), height * rng(0.8, 1))
        reach = rng(0.012, 0.03) if is_reflex else rng(0.003, 0.018)
        place = (depth / 2 + reach - size[0] / 2, (size[1] - width) / 2, (size[2] - height) / 2)
        parts.append(box(size, rng.one(skin, Finish.DARK), 0.014).at(*place))
    if is_reflex or rng.chance(0.35 * (style == "mirrorless")):
        rise, foot = rng(0.012, 0.03), rng(0.026, 0.04)
        prism = [(foot, -0.015), (foot, 0), (foot * rng(0.4, 0.7), rise), (0, rise)]
        forward = rng(0, 0.012)
        parts.append(lathe(prism, skin, rng(0.8, 1), 4, 16).at(forward, aside, height / 2))
        eyepiece = box((0.016, 0.034, 0.022), Finish.DARK, 0.005)
        parts.append(eyepiece.at(-depth / 2 - 0.002, aside, height / 2 + rise * 0.2))
    for _ in range(rng.randint(0 if style == "instant" else 1, 3)):
        dial = cylinder(rng(0.004, 0.011), rng(0.002, 0.01), rng.one(skin, Finish.METAL), 8)
        parts.append(dial.at(rng(-0.2, 0.2) * depth, rng(-0.4, 0.4) * width, height / 2 - 0.001))
    for _ in range(rng.randint(0, 3)):
        finish = rng.one(Finish.SCREEN, Finish.METAL, Finish.DARK, Finish.PRINT)
        window = box((0.003, rng(0.008, 0.028), rng(0.005, 0.018)), finish)
        parts.append(window.at(depth / 2, rng(-0.33, 0.33) * width, height * rng(0.22, 0.36)))
    return shape(parts)


def _lens(rng: Rng, radius: float, length: float, finish: Finish) -> Mesh:
    profile, ring = [(radius, 0.0)], radius
    for step in sorted(rng(0.1, 0.95) for _ in range(rng.randint(1, 3))):
        profile.append((ring, step * length))
        ring = radius * rng(0.82, 1.1)
        profile.append((ring, step * length + 0.001))
    front = ring * (rng(1.05, 1.3) if length > 0.05 and rng.chance(0.2) else 1)
    sunk = length - min(rng(0, 0.012), length * 0.6)
    profile += [(front, length), (front * 0.88, length), (front * rng(0.45, 0.8), sunk), (0, sunk)]
    bands = [Finish.METAL if rng.chance(0.07) else finish for _ in profile[3:]]
    return lathe(profile, [*bands, Finish.DARK, rng.one(Finish.SCREEN, Finish.DARK)], segments=20)


def laptop(rng: Rng) -> Shape:
    width = rng(0.26, 0.41)
    depth = width * rng(0.62, 0.76)
    thickness, lid = rng.log(0.007, 0.035), rng(0.004, 0.01)
    skin = rng.weighted({Finish.CASING: 7, Finish.DARK: 3})
    keys = (depth * rng(0.38, 0.5), width * rng(0.8, 0.95), 0.002)
    pad = (depth * rng(0.22, 0.36), width * rng(0.24, 0.42), 0.001)
    tall = depth * rng(0.95, 1.02)
    bezel = box((tall * 0.98, width * 0.985, 0.001), rng.one(Finish.DARK, Finish.DARK, skin))
    screen = box((tall * rng(0.8, 0.93), width * rng(0.87, 0.96), 0.002), Finish.SCREEN)
    cover = [
        box((tall, width, lid), skin, rng(0.003, 0.012)),
        bezel.at(z=-lid / 2),
        screen.at(tall * 0.015, 0, -lid / 2),
    ]
    if rng.chance(0.6):
        logo = cylinder(rng(0.012, 0.03), 0.0006, rng.one(Finish.ACCENT, Finish.METAL), 10)
        cover.append(logo.at(z=lid / 2))
    opening = float(np.clip(rng.gauss(113, 17), 65, 155))
    hinge = (-depth / 2, 0, thickness / 2 - rng(0, 0.4) * thickness)
    parts = [
        box((depth, width, thickness), skin, rng(0.003, 0.014)),
        box(keys, Finish.KEYS).at(-depth * rng(0.12, 0.2), 0, thickness / 2),
        box(pad, rng.one(skin, skin, Finish.DARK)).at(depth * 0.3, 0, thickness / 2),
        *(part.at(x=tall / 2).turned("y", -opening).at(*hinge) for part in cover),
    ]
    return shape(parts)
