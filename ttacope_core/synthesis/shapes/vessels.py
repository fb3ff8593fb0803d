"""Bottles, bowls, plates, cans, mugs and cups."""

import numpy as np

from ttacope_core.geometry.symmetry import Symmetry
from ttacope_core.synthesis.mesh import Finish, Mesh, box, cylinder, lathe, tube
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.shapes.shape import Shape, shape

# Ranges of: height and radius (mm); where the shoulder starts and its length (thousandths of the
# height); neck radius and cap height (mm).
BOTTLES = {
    "drink": ((160, 330), (26, 50), (500, 750), (140, 350), (12, 20), (12, 30)),
    "wine": ((200, 330), (28, 42), (400, 620), (80, 300), (12, 17), (10, 50)),
    "flask": ((140, 280), (28, 46), (620, 850), (40, 200), (15, 34), (20, 50)),
    "toiletry": ((110, 250), (18, 36), (650, 860), (20, 120), (10, 26), (20, 50)),
    "pill": ((60, 140), (18, 36), (600, 750), (40, 140), (12, 26), (12, 22)),
    "squeeze": ((140, 240), (34, 52), (500, 750), (80, 280), (13, 22), (15, 30)),
    "cleaner": ((200, 300), (40, 62), (250, 700), (200, 600), (14, 26), (15, 35)),
}
CUP_SHARE = 0.4  # of mugs


def bottle(rng: Rng) -> Shape:
    style = rng.weighted(dict(zip(BOTTLES, (3, 1.5, 3, 2.5, 0.7, 2.5, 2.5), strict=True)))
    height, radius, shoulder, taper, neck, cap = (rng(*span) / 1000 for span in BOTTLES[style])
    is_oval = rng.chance({"squeeze": 0.8, "cleaner": 0.9, "toiletry": 0.4}.get(style, 0.04))
    oval = rng(0.48, 0.78) if is_oval else 1.0
    radius *= 1.25 if is_oval and style == "toiletry" else 1
    neck = min(neck, radius * oval * 0.92)
    top = height - cap
    start = min(shoulder * height, top * 0.95)
    end = min(start + taper * height, top * 0.995)

    along = np.linspace(0.06, 1, 8)
    waist = rng(0, 0.2) * rng.chance(0.4) * np.exp(-(((along - rng(0.3, 0.8)) / 0.22) ** 2))
    lean = rng.noise(0.1) * rng.chance(0.45) * (along - 0.5)
    ribs = 0.035 * rng.chance(0.3 * (style == "drink")) * (np.arange(8) % 2)
    body = radius * (1 - waist + lean - ribs)
    curve = np.linspace(0.2, 1, 5)
    fall = rng.one(curve, (1 - np.cos(curve * np.pi)) / 2, 1 - np.sqrt(1 - curve**2), curve**1.6)
    radii = np.r_[0, body[0] * rng(0.75, 0.95), body, body[-1] + (neck - body[-1]) * fall, neck]
    heights = np.r_[0, 0, along * start, start + curve * (end - start), top]
    roundness = np.r_[np.zeros(10), fall, 1]
    skin = Finish.GLASS if rng.chance(0.5 if style in ("drink", "wine") else 0.08) else Finish.PAINT
    if style == "flask" and rng.chance(0.4):
        skin = Finish.METAL
    finishes = [skin] * (len(radii) - 1)
    if skin == Finish.GLASS and rng.chance(0.4):  # partly full
        level = rng.randint(4, 11)
        finishes[:level] = [Finish.PAINT] * level
    if rng.chance(0.4 if style == "flask" else 0.85):
        low, high = rng.randint(2, 5), rng.randint(6, 10)
        finishes[low:high] = [Finish.PRINT] * (high - low)
    squareness = rng(2, 4.5) if is_oval else 2.0
    mesh = lathe(
        np.stack([radii, heights], 1),
        finishes,
        oval + (1 - oval) * roundness,
        squareness + (2 - squareness) * roundness,
    )
    closure = _closure(rng, style, neck, cap, is_oval)
    if style == "cleaner" and is_oval and rng.chance(0.5):
        aside = rng(0, 0.6) * (radius - neck)
        mesh.corners[..., 0] += aside * np.clip(
            (mesh.corners[..., 2] - start) / (end - start), 0, 1
        )
        closure = [part.at(x=aside) for part in closure]
    parts = [mesh, *(part.at(z=top) for part in closure)]
    return shape(parts, "half_turn" if is_oval else "continuous", turned=True)


def _closure(rng: Rng, style: str, neck: float, height: float, is_oval: bool) -> list[Mesh]:
    finish = rng.weighted({Finish.ACCENT: 5, Finish.PAINT: 2, Finish.DARK: 2, Finish.METAL: 1})
    radius = neck * rng(1, 1.15)
    crown = radius * rng(0.6, 1)
    profile = [(0, 0), (radius, 0), (radius, height * 0.8), (crown, height), (0, height)]
    parts = [lathe(profile, finish, segments=16)]
    if rng.chance({"squeeze": 0.6, "drink": 0.15, "flask": 0.15}.get(style, 0.05)):
        nozzle = [(rng(0.005, 0.011), 0), (rng(0.002, 0.006), tip := rng(0.01, 0.03)), (0, tip)]
        parts.append(lathe(nozzle, finish, segments=10).at(z=height))
    elif style == "flask" and rng.chance(0.45):
        angle = np.linspace(0, np.pi, 7)
        loop = np.stack(
            [np.cos(angle) * radius * 0.7, angle * 0, np.sin(angle) * rng(0.01, 0.03)], 1
        )
        parts.append(tube(loop, rng(0.003, 0.006), finish).at(z=height))
    elif style == "toiletry" and rng.chance(0.25):
        rise = rng(0.015, 0.03)
        spout = [(0, 0, 0), (0, 0, rise), (0.008, 0, rise + 0.004), (neck * 1.4, 0, rise)]
        parts.append(tube(spout, 0.005, finish).at(z=height))
    elif style == "cleaner" and is_oval and rng.chance(0.25):
        parts.append(box((0.08, 0.026, 0.03), finish, 0.008).at(0.008, 0, height + 0.012))
        parts.append(
            tube([(0.03, 0, 0), (0.032, 0, -0.025), (0.042, 0, -0.045)], 0.004, finish).at(z=height)
        )
    return parts


def _hollow(radii: np.ndarray, heights: np.ndarray, wall: float, floor: float) -> np.ndarray:
    """The profile of a vessel with this outside, over the rim and down the inside."""
    outside = np.stack([radii, heights], 1)
    inside = np.stack([radii - wall, np.maximum(heights, floor)], 1)[::-1]
    rim = (radii[-1] - wall / 2, heights[-1] + wall / 3)
    return np.array([(0, heights[0]), *outside, rim, *inside, (0, floor)])


def _glazes(rng: Rng, rings: int, printed: float) -> list[Finish]:
    outside = Finish.PRINT if rng.chance(printed) else Finish.PAINT
    inside = rng.weighted({Finish.PAINT: 4, Finish.CERAMIC: 5, Finish.ACCENT: 1, outside: 3})
    rim = rng.one(inside, inside, Finish.PAINT, Finish.ACCENT)
    return [Finish.PAINT, *[outside] * (rings - 1), rim, rim, *[inside] * rings]


def _contents(rng: Rng, radii: np.ndarray, heights: np.ndarray, chance: float) -> list[Mesh]:
    """The surface of a drink or of food in a vessel with this outside, or nothing."""
    if not rng.chance(chance):
        return []
    level = heights[-1] * rng(0.4, 0.92)
    radius = float(np.interp(level, heights, radii)) - 0.002
    finish = rng.one(Finish.DARK, Finish.ACCENT, Finish.SURFACE, Finish.CLOTH, Finish.PRINT)
    return [lathe([(radius, level), (0, level)], finish, segments=20)]


def plate(rng: Rng) -> Shape:
    """Flat or deep, and always shallower than a bowl."""
    radius = rng(0.075, 0.15)
    height = radius * (rng(0.09, 0.22) if rng.chance(0.55) else rng(0.22, 0.4))
    well = rng(0.45, 0.75)
    brim = rng(well + 0.08, 0.9)
    rise = rng(0.6, 0.85) if rng.chance(0.6) else ((brim - well) / (1 - well)) ** 1.4
    radii = radius * np.array([well * 0.9, well, (well + brim) / 2, brim, 1])
    heights = height * np.array([0, 0.08, 0.08 + 0.35 * rise, max(rise, 0.3), 1])
    wall = rng(0.003, 0.005)
    below = np.stack([radii, heights], 1)
    profile = [(0, 0), *below, *(below + np.array([-0.001, wall]))[::-1], (0, wall)]
    glaze = rng.weighted({Finish.CERAMIC: 6, Finish.PAINT: 3, Finish.PRINT: 1, Finish.METAL: 0.4})
    band = rng.one(glaze, glaze, glaze, Finish.ACCENT, Finish.PRINT)
    parts = [lathe(profile, [*[glaze] * 5, band, band, *[glaze] * 4], segments=32)]
    parts += _contents(rng, radii, heights, 0.1)
    return shape(parts, "continuous", turned=True)


def bowl(rng: Rng) -> Shape:
    radius = rng.log(0.048, 0.14)
    height = radius * rng(0.45, 1.15)
    base = radius * rng(0.25, 0.68)
    along = np.linspace(0, 1, 8) ** 1.4
    radii = base + (radius - base) * (1 - (1 - along) ** rng.log(1.05, 4))
    radii[-1] += radius * rng(0.02, 0.13) * rng.chance(0.35)
    wall = rng(0.002, 0.007)
    parts = [lathe(_hollow(radii, along * height, wall, wall), _glazes(rng, 8, 0.25), segments=28)]
    parts += _contents(rng, radii - wall, along * height, 0.2)
    if rng.chance(0.6):
        foot = rng(0.003, 0.012)
        parts.append(cylinder(base * rng(0.85, 1.05), foot, Finish.PAINT, 20).at(z=-foot))
    return shape(parts, "continuous", turned=True)


def cup(rng: Rng) -> Shape:
    """A mug without a handle: of paper or plastic, or a beaker."""
    radius = rng(0.03, 0.048)
    height = min(radius * rng(1.9, 3.3), 0.15)
    is_paper = rng.chance(0.7)
    base = radius * (rng(0.6, 0.78) if is_paper else rng(0.65, 0.95))
    along = np.array([0, 0.04, 0.14, 0.35, 0.6, 0.8, 0.96, 1])
    radii = base + (radius - base) * along ** (1 if is_paper else rng(0.5, 1.1))
    radii[-1] += 0.002 * is_paper
    wall = 0.0015 if is_paper else rng(0.002, 0.005)
    glazes = _glazes(rng, 8, 0.55)
    if is_paper and rng.chance(0.8):
        glazes[8:] = [Finish.CERAMIC] * 10
    parts = [lathe(_hollow(radii, along * height, wall, 0.006), glazes)]
    if is_paper and rng.chance(0.12):
        lid = [(radius + 0.003, -0.004), (radius + 0.003, 0.003), (radius * 0.85, 0.012), (0, 0.01)]
        parts.append(lathe(lid, rng.one(Finish.CERAMIC, Finish.DARK)).at(z=height))
    parts += _contents(rng, radii - wall, along * height, 0.2)
    return shape(parts, "unknown_yaw", turned=True)


def mug(rng: Rng) -> Shape:
    if rng.chance(CUP_SHARE):
        return cup(rng)
    radius = rng(0.034, 0.056)
    height = min(radius * rng(1.5, 3.1), 0.15)
    base = radius * (rng(0.62, 1.12) if rng.chance(0.5) else 1)
    belly = radius * rng(-0.06, 0.18) * rng.chance(0.35)
    along = np.array([0, 0.04, 0.14, 0.35, 0.6, 0.8, 0.94, 1])
    radii = base + (radius - base) * along ** rng(0.5, 1.2) + belly * np.sin(np.pi * along)
    radii[0] *= rng(0.7, 0.97)
    radii[-1] += rng(0.001, 0.005) * rng.chance(0.35)
    wall = rng(0.002, 0.006)
    body = lathe(_hollow(radii, along * height, wall, 0.006), _glazes(rng, 8, 0.45))

    low, high = rng(0.12, 0.4), rng(0.72, 0.92)
    angle = np.linspace(0, np.pi, 11)
    cos, sin = np.cos(angle), np.abs(np.sin(angle))
    level = (low + high) / 2 - (high - low) / 2 * np.sign(cos) * np.abs(cos) ** rng(0.5, 1)
    level = np.minimum(level + rng(0, 0.22) * sin * (high - low), 0.94)
    out = np.interp(level, along, radii) + rng(0.02, 0.042) * sin ** rng(0.4, 1)
    path = np.stack([out, out * 0, level * height], 1)
    handle = tube(path, rng(0.002, 0.0055), Finish.HANDLE, rng(1.1, 2.6))
    return shape([body, handle, *_contents(rng, radii - wall, along * height, 0.25)], turned=True)


def can(rng: Rng) -> Shape:
    style = rng.weighted({"drink": 4.5, "food": 2.5, "flat": 1.5, "large": 1.5, "square": 0.8})
    radius, height = {
        "drink": (rng(0.026, 0.038), rng(0.09, 0.19)),
        "food": (rng(0.028, 0.045), rng(0.07, 0.125)),
        "flat": (rng.log(0.032, 0.068), rng(0.025, 0.06)),
        "large": (rng(0.036, 0.07), rng(0.11, 0.18) if rng.chance(0.8) else rng(0.18, 0.25)),
        "square": (rng(0.042, 0.058), rng(0.025, 0.095)),
    }[style]
    dip = rng(0.002, 0.006)
    if style == "drink":
        lid, neck = radius * rng(0.78, 0.93), rng(0.008, 0.018)
        side = [(lid * 0.95, 0), (radius, 0.008), (radius, height - neck), (lid, height - 0.003)]
    else:
        lid, wall = radius, radius - rng(0.0005, 0.002)
        side = [(lid, 0), (lid, 0.003), (wall, 0.004), (wall, height - 0.004)]
    top = [(lid, height), (lid - 0.002, height), (lid - 0.003, height - dip), (0, height - dip)]
    label = rng.weighted({Finish.PRINT: 9, Finish.METAL: 0.5, Finish.PAINT: 0.5})
    label = Finish.FOIL if style == "drink" and rng.chance(0.6) else label
    ends = rng.weighted({Finish.METAL: 8, Finish.ACCENT: 1, label: 1})
    walls = [ends, label, label] if style == "drink" else [ends, ends, label]
    section = (rng(0.52, 0.8), rng(3.5, 6)) if style == "square" else (1.0, 2.0)
    profile = [(0, dip), (side[0][0] - 0.003, dip), *side, *top]
    parts = [lathe(profile, [ends, ends, *walls, *[ends] * 4], *section, segments=32)]
    if style == "large" and rng.chance(0.6):
        cover = rng.one(Finish.ACCENT, Finish.CERAMIC, Finish.DARK)
        parts.append(cylinder(radius + 0.001, 0.008, cover, 32).at(z=height - 0.007))
    elif rng.chance(0.7):
        tab = box((0.022, 0.013, 0.001), Finish.METAL).at(lid * 0.2, 0, height - dip + 0.001)
        opening = cylinder(0.008, 0.0005, Finish.DARK, 8).at(-lid * 0.5, 0, height - dip)
        parts += [tab, opening] if style == "drink" and rng.chance(0.5) else [tab]
    symmetry: Symmetry = "half_turn" if style == "square" else "continuous"
    return shape(parts, symmetry, reversible=True, turned=True)
