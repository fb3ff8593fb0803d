"""Pairing by stamps, which the node and the bag reader share."""

from types import SimpleNamespace

import numpy as np
import pytest

from ttacope_core.sources.messages import stamp_of
from ttacope_core.sources.pairing import Pairing


def image(milliseconds):
    sec, nanosec = divmod(round(milliseconds * 1e6), 10**9)
    message = SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec))
    )
    message.data, message.ids = b"", SimpleNamespace(data=b"")
    return message


def stamps(pairs):
    return [tuple(round(stamp_of(message) / 1e6) for message in pair) for pair in pairs]


@pytest.mark.parametrize("seed", range(20))
def test_mutually_nearest_images_pair_however_they_are_delayed_or_lost(seed):
    random = np.random.default_rng(seed)
    offset, delay = random.integers(-15, 16), random.uniform(-100, 100)
    color, depth = (
        [t + x for t in range(33, 3000, 33) if t < 200 or random.random() < 0.9]
        for x in (0, offset)
    )
    arrivals = [(t, "color", t) for t in color] + [(t + delay, "depth", t) for t in depth]
    pairing = Pairing(0.016, masks=False)
    pairs = [pair for _, name, t in sorted(arrivals) for pair in pairing.add(name, image(t))]
    assert stamps([*pairs, *pairing.flush()]) == [
        (t, t + offset) for t in color if t + offset in depth
    ]


def test_a_close_pair_does_not_wait_for_the_next_image_and_a_far_one_does():
    pairing = Pairing(0.04, masks=False)
    events = [("color", 0), ("depth", 8), ("color", 33), ("depth", 64), ("color", 66)]
    settled = [stamps(pairing.add(name, image(t))) for name, t in events]
    assert settled == [[], [(0, 8)], [], [], [(66, 64)]]


def test_masks_may_come_late_and_for_only_some_images():
    pairing = Pairing(0.04, masks=True)
    for t in range(0, 330, 33):
        assert not [*pairing.add("color", image(t)), *pairing.add("depth", image(t + 3))]
    assert stamps(pairing.add("instances", image(99))) == [(99, 102, 99)]
