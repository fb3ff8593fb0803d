"""What real colour and depth cameras make of the ideal image, one pixel at a time."""

import math
from typing import Any

import numpy as np
from numba import float32

from ttacope_core.synthesis.kernels import (
    Vector,
    along,
    clamp,
    dot,
    grey,
    mix,
    product,
    shared,
    times,
    vector,
)
from ttacope_core.synthesis.shading import DEPTH, ECHO, ECHO_DEPTH, FINISHES, KEY_SHARE, SHADOW
from ttacope_core.synthesis.views import NATIVE_FOCAL

NOISE_SIDE = 256
PAIRS = 6
# Points that cover half a disc evenly; each is used with its opposite, so that slopes cancel.
_ANGLES = np.arange(PAIRS) * 2.4
_RADII = np.sqrt((np.arange(PAIRS) + 0.6) / PAIRS)
TAPS = np.stack([_RADII * np.cos(_ANGLES), _RADII * np.sin(_ANGLES)], 1)
TAPS = np.stack([TAPS, -TAPS], 1).reshape(-1, 2).astype(np.float32)
CORNER_RADIUS = 0.03  # metres over which a corner darkens


@shared
def _noise(table: Any, sensor: Any, x: float, y: float, wavelength: float) -> Any:
    """Smooth noise of about unit spread; each wavelength reads another part of the table."""
    u = float32(x / wavelength + sensor.seed[0] + wavelength * 37)
    v = float32(y / wavelength + sensor.seed[1] + wavelength * 91)
    left, top, last = int(math.floor(u)), int(math.floor(v)), NOISE_SIDE - 1  # noqa: RUF046
    a, b = u - float32(left), v - float32(top)
    upper, lower = table[top & last], table[(top + 1) & last]
    high = upper[left & last] + (upper[(left + 1) & last] - upper[left & last]) * a
    low = lower[left & last] + (lower[(left + 1) & last] - lower[left & last]) * a
    return (high + (low - high) * b) * float32(1.5)


@shared
def _place(layers: Any, x: float, y: float) -> tuple[int, int]:
    return int(clamp(y, 0, layers.shape[1] - 1)), int(clamp(x, 0, layers.shape[2] - 1))


@shared
def _surroundings(
    layers: Any, x: float, y: float, focal: float, softness: float, spin: float
) -> tuple[Any, Any]:
    """How deep in a corner a pixel is, and how much of it is in shadow, both in 0..1."""
    depth = max(layers[DEPTH, int(y), int(x)], float32(0.05))
    reach, blur = float32(CORNER_RADIUS * focal / depth), float32(softness * focal / depth)
    cos, sin = math.cos(float32(spin)), math.sin(float32(spin))
    corner, shadow, weight = float32(0), layers[SHADOW, int(y), int(x)], float32(1)
    for pair in range(PAIRS):
        tap = TAPS[2 * pair]
        dx, dy = tap[0] * cos - tap[1] * sin, tap[0] * sin + tap[1] * cos
        inverse = float32(0)
        for sign in (float32(-1), float32(1)):
            row, column = _place(layers, x + sign * dx * reach, y + sign * dy * reach)
            inverse += float32(0.5) / clamp(layers[DEPTH, row, column], 0.05, depth + 0.05)
            row, column = _place(layers, x + sign * dx * blur, y + sign * dy * blur)
            if abs(layers[DEPTH, row, column] - depth) < float32(0.04):
                shadow, weight = shadow + layers[SHADOW, row, column], weight + float32(1)
        sunk = (depth - float32(1) / inverse) / float32(CORNER_RADIUS)
        corner += clamp(sunk * 2, 0, 1) * clamp(2 - sunk, 0, 1)
    return corner / float32(PAIRS), shadow / weight


@shared
def _blurred(layers: Any, sensor: Any, x: float, y: float, pixel: float) -> Vector:
    radius = float32(max(sensor.defocus * pixel, 0.62))
    row, column = int(y), int(x)
    total = times((layers[0, row, column], layers[1, row, column], layers[2, row, column]), 2)
    for tap in range(2 * PAIRS):
        moment = float32(((tap + 0.5) / PAIRS - 1) * pixel)
        dx = TAPS[tap, 0] * radius + sensor.motion[0] * moment
        row, column = _place(layers, x + dx, y + TAPS[tap, 1] * radius + sensor.motion[1] * moment)
        total = along(
            total, (layers[0, row, column], layers[1, row, column], layers[2, row, column]), 1
        )
    return times(total, 1 / (2 * PAIRS + 2))


@shared
def _measure(
    layers: Any, table: Any, sensor: Any, x: float, y: float, pixel: float
) -> tuple[Any, int, int]:
    """Depth (0 for none), and the row and column of the surface that gave it."""
    # The depth camera's own pixel grid, in which its noise is laid out.
    u, v = (
        (math.floor(x / pixel / sensor.cell) + 0.5) * sensor.cell,
        (math.floor(y / pixel / sensor.cell) + 0.5) * sensor.cell,
    )
    if sensor.cell * pixel > 1.3:
        x, y = u * pixel, v * pixel
    x = float32(x + (sensor.offset[0] + sensor.ragged * _noise(table, sensor, u, v, 3.3)) * pixel)
    y = float32(y + (sensor.offset[1] + sensor.ragged * _noise(table, sensor, u, v, 3.7)) * pixel)
    radius = float32(sensor.window * pixel)
    row, column = _place(layers, x, y)
    own = layers[ECHO_DEPTH, row, column]
    gap = sensor.blend * max(own, float32(0.7))

    nearer, farther, front, back = 0, 0, (row, column), (row, column)
    for tap in range(2 * PAIRS):
        i, j = _place(layers, x + TAPS[tap, 0] * radius, y + TAPS[tap, 1] * radius)
        if 0 < layers[ECHO_DEPTH, i, j] < own - gap:
            nearer, front = nearer + 1, (i, j)
        elif layers[ECHO_DEPTH, i, j] > own + gap:
            farther, back = farther + 1, (i, j)
    if nearer > sensor.fatten * 2 * PAIRS:
        row, column = front
    elif farther > 1.4 * PAIRS:  # too thin to be matched
        row, column = back
    own = layers[ECHO_DEPTH, row, column]

    total, echo, count, lit = own, layers[ECHO, row, column], 1, 0
    for tap in range(2 * PAIRS):
        i, j = _place(layers, x + TAPS[tap, 0] * radius, y + TAPS[tap, 1] * radius)
        if abs(layers[ECHO_DEPTH, i, j] - own) <= gap:
            total, echo, count = (
                total + layers[ECHO_DEPTH, i, j],
                echo + layers[ECHO, i, j],
                count + 1,
            )
            lit += layers[ECHO, i, j] > 0
    depth, echo = total / float32(count), echo / float32(count)
    speckle, patches = _noise(table, sensor, u, v, 4.5), _noise(table, sensor, u, v, 19.0)
    strength = echo * math.exp(float32(0.45 * speckle + 0.45 * patches)) / max(depth, float32(0.6))
    whole = lit / (2 * PAIRS) + 0.1 * speckle + 0.12 * patches
    at_edge = lit < 2 * PAIRS and whole < sensor.edge_loss * 0.85
    if own <= 0 or strength < sensor.echo_floor or at_edge or depth > sensor.far:
        return float32(0), row, column

    error = sensor.noise[0] * _noise(table, sensor, u, v, 2.6)
    error += sensor.noise[1] * _noise(table, sensor, u, v, 13.0)
    error *= clamp(0.55 / math.sqrt(echo), 0.8, 2.5)  # weak returns are noisy ones
    error += 0.012 * clamp(0.3 - echo, 0, 1) * patches  # and dark or shiny surfaces look dented
    error += sensor.noise[2] * _noise(table, sensor, u, v, 70.0)
    depth += float32(error * max(depth, float32(0.6)) * clamp(depth, 0.7, 3))
    steps = math.floor(1 / (max(depth, float32(0.05)) * sensor.step) + 0.5)
    return float32(1 / (max(steps, 1) * sensor.step)), row, column


@shared
def sense_pixel(image: int, row: int, column: int, arguments: Any) -> None:
    views, sensors, table, all_layers, ids, color, depth, owner = arguments
    sensor, layers, focal = sensors[image], all_layers[image], views[image].focal
    x, y, pixel = float32(column + 0.5), float32(row + 0.5), float32(focal / NATIVE_FOCAL)
    speck = _noise(table, sensor, x, y, 1.0)
    corner, shadow = _surroundings(layers, x, y, focal, sensor.softness, speck * 4)
    light = (1 - 0.55 * corner) * (1 - layers[KEY_SHARE, row, column] * shadow)
    light *= 1 + 0.1 * _noise(table, sensor, x / pixel, y / pixel, 170.0)
    rgb = times(product(_blurred(layers, sensor, x, y, pixel), vector(sensor.gain)), light)
    rgb = mix(grey(dot(rgb, grey(1 / 3))), rgb, sensor.saturation)
    grain = _noise(table, sensor, x, y, 1.4)
    for channel in range(3):
        value = clamp(rgb[channel], 1e-5, 1.2) ** sensor.gamma
        value += sensor.grain * (0.7 * grain + 0.5 * _noise(table, sensor, x, y, 2.1 + channel))
        color[image, channel, row, column] = clamp(value, 0, 1)

    z, i, j = _measure(layers, table, sensor, x, y, pixel)
    outside = x < sensor.border[0] * layers.shape[2] or y < sensor.border[1] * layers.shape[1]
    z = 0 if outside or z <= 0 else math.floor((z + sensor.multipath * corner) * 1000 + 0.5) / 1000
    depth[image, 0, row, column] = z
    on_surface = abs(z - layers[DEPTH, i, j]) < 0.03 * max(z, 1)
    owner[image, row, column] = ids[image, i, j] // FINISHES if on_surface else -1


@shared
def sense_rows(shape: tuple[int, int, int], first: int, step: int, arguments: Any) -> None:
    for image, row, column in np.ndindex(shape):
        if row % step == first:
            sense_pixel(image, row, column, arguments)
