"""A library of random materials for each finish."""

import colorsys

import numpy as np

from ttacope_core.synthesis.mesh import Finish
from ttacope_core.synthesis.rng import Rng
from ttacope_core.synthesis.textures import FAMILIES, KEYS_PER_SIDE, color

MATERIAL = np.dtype(
    [
        ("color", "f4", 3),  # sRGB
        ("texture", "i4"),
        ("pasted", "f4"),  # how far the texture replaces the colour
        ("grained", "f4"),  # how far it modulates the colour
        ("repeat", "f4"),  # tiles per metre
        ("offset", "f4", 2),
        ("gloss", "f4"),  # 0 is matt
        ("metal", "f4"),
        ("glow", "f4"),
        ("clear", "f4"),  # the share of light that passes through
        ("echo", "f4"),  # how much of a depth camera's infrared comes back
    ],
    align=True,
)
KEY_PITCH = 0.019


def draw_materials(rng: Rng, looks: int, textures_per_family: int) -> np.ndarray:
    """(looks, finishes): one row dresses one object."""
    rows = []
    for _ in range(looks):
        row = [_material(rng, finish, textures_per_family) for finish in Finish]
        if rng.chance(0.06):  # shape must count for something where the colours are odd
            odd = (Finish.METAL, Finish.DARK, Finish.SCREEN, Finish.KEYS, Finish.CASING)
            for finish in odd:
                row[finish] = row[rng.one(Finish.PAINT, Finish.PAINT, Finish.PRINT)]
        if rng.chance(0.85):
            row[Finish.HANDLE] = row[Finish.PAINT]
        rows.append(row)
    return np.array(rows, MATERIAL)


def _material(rng: Rng, finish: Finish, per_family: int) -> tuple[object, ...]:
    hsv = colorsys.hsv_to_rgb
    tint, family, repeat = color(rng), "grain", rng.log(3, 20)
    pasted = metal = glow = clear = 0.0
    grained, gloss, echo = rng(0, 0.5) * rng.chance(0.3), rng(0, 1), rng(0.6, 1.2)
    if finish == Finish.PRINT:
        family, pasted, repeat = rng.weighted({"print": 9, "picture": 1}), 1.0, rng.log(4, 11)
        metal = rng(0, 0.6) * rng.chance(0.25)
    elif finish == Finish.FOIL:
        family, pasted, repeat = "print", rng.one(1.0, rng(0.3, 1)), rng.log(4, 11)
        metal, gloss, echo = rng(0.1, 0.6), rng(0.5, 1), rng.log(0.02, 0.5)
    elif finish == Finish.METAL:
        metal, gloss, echo = rng(0.5, 1), rng(0.4, 1), rng.log(0.12, 1)
        tint = hsv(0.12, rng.one(0, 0, 0.4), rng(0.6, 0.95)) if rng.chance(0.8) else tint
    elif finish == Finish.DARK:
        tint, echo = hsv(rng(0, 1), rng(0, 0.2), rng(0.05, 0.25)), rng.log(0.12, 0.9)
        gloss = rng(0, 0.7)
    elif finish == Finish.SCREEN:
        tint, gloss, echo = (
            hsv(0.6, rng(0, 0.3), rng(0.02, 0.16)),
            rng(0.3, 1),
            rng.log(0.06, 1),
        )
        if rng.chance(0.3):
            family, pasted, repeat = rng.one("picture", "page", "print"), 1.0, rng(2, 4)
            glow = rng(0.3, 1)
    elif finish == Finish.KEYS:
        family, pasted, repeat = "keys", 1.0, 1 / (KEY_PITCH * KEYS_PER_SIDE)
        gloss, echo = rng(0, 0.4), rng.log(0.12, 1)
    elif finish == Finish.CERAMIC:
        tint, grained = hsv(rng(0.05, 0.2), rng(0, 0.14), rng(0.8, 1)), 0.0
    elif finish == Finish.GLASS:
        gloss, clear = 1.0, rng(0.2, 0.9)
        tint = hsv(0.55, rng(0, 0.2), 0.95) if rng.chance(0.5) else tint
    elif finish == Finish.SKIN:
        tint = hsv(rng(0.02, 0.09), rng(0.2, 0.6), rng(0.3, 0.95)) if rng.chance(0.85) else tint
        gloss, grained = rng(0, 0.25), rng(0, 0.4)
    elif finish == Finish.CLOTH:
        gloss, grained = 0.0, rng(0, 1)
    elif finish in (Finish.SURFACE, Finish.ROOM):
        grained, gloss, repeat = (
            rng.one(rng(0, 0.2), rng(0.3, 1.2)),
            rng(0, 0.5),
            rng.log(1, 6),
        )
        tint = rng.one(
            tint,
            hsv(rng(0.05, 0.13), rng(0.2, 0.7), rng(0.3, 0.95)),
            hsv(0.12, rng(0, 0.15), rng(0.6, 1)),
        )
        if rng.chance(0.5 if finish == Finish.ROOM else 0.15):
            family, pasted, grained, repeat = "picture", 1.0, 0.0, rng.log(0.4, 2)
    elif finish == Finish.CASING:
        tint = hsv(rng(0, 1), rng(0, 0.3) * rng.chance(0.3), rng(0.3, 0.95))
        metal, grained = rng(0, 0.5), 0.0
    elif finish == Finish.PAPER:
        family, pasted, repeat, gloss = "page", 1.0, rng(3.5, 6), rng(0, 0.2)
    texture = FAMILIES.index(family) * per_family + rng.randrange(per_family)
    grained *= family == "grain"
    offset = (rng(0, 2), rng(0, 2))
    return tint, texture, pasted, grained, repeat, offset, gloss, metal, glow, clear, echo
