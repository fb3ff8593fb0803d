"""A track's size: a running mean that gives way when fresh sightings keep disagreeing with it.

It is held as a width, a height, and how much longer x is than y. Only a sighting with a heading
shows the last, so a hidden handle or a round guess at an oval bottle does not wear it away.
"""

import numpy as np

from ttacope_core.geometry.oriented_boxes import SIZE

MAX_FRAMES = 45.0
MAX_CHANGE, MIN_CHANGE = 0.12, 0.007  # share of a side; metres
RESIZES = 3  # sightings that must disagree
SLOW = 0.4  # seconds between them, from which one fewer will do


def has_size(tracks: np.ndarray) -> np.ndarray:
    """Whether each has been seen whole, and so measured."""
    return tracks["side_frames"][:, 0] > 0


def update_size(
    tracks: np.ndarray,
    boxes: np.ndarray,
    has_heading: np.ndarray,
    is_whole: np.ndarray,
    is_seeded: np.ndarray,
    elapsed: np.ndarray,
) -> np.ndarray:
    """Takes in one sighting each. True where the size was given up for the sighting's."""
    has_handle = tracks["sighting"]["has_handle"]
    x, y, z = boxes[:, SIZE].T
    sides = np.stack([np.where(has_handle, y, (x + y) / 2), z, x - y], 1)
    shown = np.stack([is_whole, is_whole, is_whole & has_heading], 1)
    known, change = tracks["side_frames"] > 0, sides - tracks["sides"]
    scale = tracks["sides"][:, [0, 1, 0]] * (1, 1, 2)
    differs = shown & known & (np.abs(change) > np.maximum(MAX_CHANGE * scale, MIN_CHANGE))
    # A mask made from depth takes in fingers, so it can show only that an object is smaller.
    differs = (differs & (~is_seeded[:, None] | (change < 0) & [True, True, False])).any(1)
    tracks["resizes"] = np.where(differs, tracks["resizes"] + 1, tracks["resizes"] * ~is_whole)
    resized = tracks["resizes"] >= RESIZES - (elapsed > SLOW)
    tracks["side_frames"][resized], tracks["resizes"][resized] = 0, 0

    is_first = tracks["side_frames"] == 0
    counts = shown & (is_first | (~differs & ~is_seeded)[:, None])
    tracks["side_frames"] = np.minimum(tracks["side_frames"] + counts, MAX_FRAMES)
    tracks["sides"] += change * np.where(is_first, 1, counts / np.maximum(tracks["side_frames"], 1))
    return resized


def size_of(tracks: np.ndarray, own: np.ndarray, has_heading: np.ndarray) -> np.ndarray:
    """(N, 3) to publish. Without a heading, x exceeds y by as much as in the sighting's `own`."""
    width, height, longer = tracks["sides"].T
    longer = np.where(has_heading, longer, own[:, 0] - own[:, 1])
    longer = np.where(tracks["symmetry"] == "half_turn", np.maximum(longer, 0), longer)
    longer = np.where(tracks["symmetry"] == "continuous", 0, longer)
    y = np.maximum(width - np.where(tracks["sighting"]["has_handle"], 0, longer / 2), 1e-3)
    return np.stack([np.maximum(y + longer, 1e-3), y, height], 1)
