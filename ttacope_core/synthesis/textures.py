"""Square textures: prints, grains, pages and key caps drawn here, and the user's photographs."""

import colorsys
from pathlib import Path

import cv2
import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.synthesis.rng import Rng

SIDE = 256
FAMILIES = ("print", "grain", "page", "keys", "picture")
KEYS_PER_SIDE = 8
LETTERS = "ABCDEFGHIKLMNOPRSTUVWaaabcdeeefghiiklmnooprssttuvy0123456789"


def color(rng: Rng) -> tuple[float, float, float]:
    """sRGB in 0..1, with as many whites, blacks and greys as manufactured things have."""
    style = rng.weighted({"white": 2, "black": 1.2, "grey": 1, "vivid": 4, "muted": 2.5})
    saturation, value = {
        "white": (rng(0, 0.12), rng(0.8, 1)),
        "black": (rng(0, 0.25), rng(0.05, 0.22)),
        "grey": (rng(0, 0.12), rng(0.25, 0.8)),
        "vivid": (rng(0.6, 1), rng(0.4, 1)),
        "muted": (rng(0.15, 0.6), rng(0.25, 0.95)),
    }[style]
    return colorsys.hsv_to_rgb(
        rng.one(rng(0, 1), rng(0, 1), rng(-0.04, 0.16) % 1), saturation, value
    )


def _ink(rng: Rng) -> list[float]:
    return [channel * 255 for channel in color(rng)]


def _spot(rng: Rng) -> tuple[int, int]:
    return rng.randrange(-20, SIDE), rng.randrange(SIDE)


def _word(rng: Rng, letters: int) -> str:
    return "".join(rng.choices(LETTERS, k=letters))


def _blank(ink: list[float]) -> np.ndarray:
    return np.full((SIDE, SIDE, 3), ink, np.uint8)


def _clouds(rng: Rng, rows: int, columns: int, channels: int = 1) -> np.ndarray:
    coarse = rng.arrays().standard_normal((rows, columns, channels), np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC).reshape(SIDE, SIDE, -1)


def _print(rng: Rng, photos: list[np.ndarray]) -> np.ndarray:
    inks = [_ink(rng) for _ in range(rng.randint(2, 5))]
    image = _blank(inks[0])
    for _ in range(rng.randint(0, 3)):
        top = rng.randrange(SIDE)
        image[top : top + rng.randint(4, 90)] = rng.choice(inks)
    for _ in range(rng.one(0, 2, 5, 12, 60)):
        axes = (round(rng.log(3, 55)), round(rng.log(3, 40)))
        cv2.ellipse(
            image, _spot(rng), axes, rng(0, 180), 0, 360, rng.choice(inks), rng.one(-1, -1, 3)
        )
    for _ in range(rng.randint(0, 2)):
        side, (left, top) = rng.randint(40, 130), (rng.randrange(120), rng.randrange(120))
        inset = cv2.resize(_picture(rng, photos), (side, side), interpolation=cv2.INTER_AREA)
        image[top : top + side, left : left + side] = inset
    for _ in range(rng.randint(2, 16)):
        scale = rng.log(0.3, 2)
        text = _word(rng, rng.randint(3, 12))
        ink, weight = rng.choice(inks[1:]), max(round(scale * rng(1, 3)), 1)
        cv2.putText(image, text, _spot(rng), rng.randrange(5), scale, ink, weight, cv2.LINE_AA)
    return np.ascontiguousarray(np.rot90(image)) if rng.chance(0.2) else image


def _grain(rng: Rng, photos: list[np.ndarray]) -> np.ndarray:
    """Grey around a half, to be tinted: wood, carpet, stone, tiles or weave."""
    style = rng.one("wood", "wood", "carpet", "stone", "tiles", "weave")
    fine = _clouds(rng, cells := rng.one(64, 128, 256), cells, rng.one(1, 1, 3))
    if style == "wood":
        value = (
            0.1 * _clouds(rng, rng.randint(30, 150), 4) + 0.07 * _clouds(rng, 9, 2) + 0.02 * fine
        )
    elif style == "carpet":
        value = rng(0.1, 0.3) * fine + rng(0, 0.15) * _clouds(rng, 80, 2)
    elif style == "stone":
        value = sum(0.06 * _clouds(rng, n, n) for n in (4, 10, 30)) + 0.04 * fine
    else:
        period = rng.one(32, 64, 128) if style == "tiles" else rng.one(8, 16, 32)
        lines = np.arange(SIDE) % period < (3 if style == "tiles" else period // 2)
        value = rng(-0.25, 0.25) * (lines[:, None] * 1.0 + lines * rng.randint(0, 1))[..., None]
        value = value + 0.03 * fine
    return (np.broadcast_to(0.5 + value, (SIDE, SIDE, 3)).clip(0, 1) * 255).astype(np.uint8)


def _page(rng: Rng, photos: list[np.ndarray]) -> np.ndarray:
    image = _blank([rng(215, 250)] * 3)
    if rng.chance(0.35):  # a calibration pattern
        cells = rng.one(8, 16, 16, 32)
        dark = rng.arrays().random((cells, cells)) < 0.6
        dark[::8] = dark[:, ::8] = False
        image[np.kron(dark, np.ones((SIDE // cells,) * 2)) > 0] = rng(10, 45)
        return image
    for row in range(14, rng.randint(30, SIDE), rng.randint(7, 14)):
        cv2.putText(image, _word(rng, rng.randint(10, 42)), (14, row), 0, 0.28, [rng(30, 150)] * 3)
    return image


def _keys(rng: Rng, photos: list[np.ndarray]) -> np.ndarray:
    cap = rng(15, 60) if rng.chance(0.7) else rng(150, 240)
    image = _blank([rng.one(cap * 0.4, cap * 0.7, rng(120, 200))] * 3)
    pitch, gap = SIDE // KEYS_PER_SIDE, rng.randint(2, 4)
    for top in range(0, SIDE, pitch):
        for left in range(0, SIDE, pitch):
            image[top + gap : top + pitch - gap, left + gap : left + pitch - gap] = cap
            cv2.putText(image, _word(rng, 1), (left + 10, top + 20), 0, 0.35, [230 - cap * 0.8] * 3)
        image[top : top + pitch] = np.roll(image[top : top + pitch], rng.randrange(pitch), 1)
    return image


def _picture(rng: Rng, photos: list[np.ndarray]) -> np.ndarray:
    if photos and rng.chance(0.85):
        photo = rng.choice(photos)
        side = round(min(photo.shape[:2]) * rng(0.5, 1))
        top, left = (rng.randint(0, length - side) for length in photo.shape[:2])
        part = photo[top : top + side, left : left + side]
        return cv2.resize(part, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    image = _blank(_ink(rng))
    for _ in range(rng.randint(10, 70)):  # "dead leaves", whose statistics resemble a photograph's
        (left, top), size = _spot(rng), rng.log(5, 120)
        opposite = (left + round(size * rng(0.2, 1)), top + round(size * rng(0.2, 1)))
        cv2.rectangle(image, (left, top), opposite, _ink(rng), -1)
    return (image * (0.8 + 0.15 * _clouds(rng, 6, 6))).clip(0, 255).astype(np.uint8)


def draw_textures(rng: Rng, count: int, photo_folder: Path | None = None) -> np.ndarray:
    """(len(FAMILIES) * count, SIDE, SIDE, 3) sRGB, family by family."""
    photos = [] if photo_folder is None else _read_photos(photo_folder)
    painters = (_print, _grain, _page, _keys, _picture)
    return np.stack([paint(rng, photos) for paint in painters for _ in range(count)])


def _read_photos(folder: Path) -> list[np.ndarray]:
    paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not paths:
        raise InputError(f"{folder} holds no JPEG or PNG photographs")
    photos = []
    for path in paths[:: len(paths) // 2000 + 1]:
        photo = cv2.imread(str(path))
        if photo is None:
            raise InputError(f"{path} is not a readable image")
        photos.append(cv2.resize(photo[..., ::-1], (2 * SIDE,) * 2, interpolation=cv2.INTER_AREA))
    return photos
