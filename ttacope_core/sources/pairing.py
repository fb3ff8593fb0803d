"""Pairs colour, depth and masks by their stamps, in one pass and bounded memory.

The node and the bag reader both use it, so they make the same frames of the same messages.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from ttacope_core.sources.messages import stamp_of

MAX_WAITING_BYTES, MAX_WAITING_IMAGES = 192 * 2**20, 300  # for each stream


class _Waiting(NamedTuple):
    stamp: int
    size: int  # bytes
    messages: tuple[Any, ...]


class Pairing:
    """Two images pair when each is the other's nearest, and they are within `max_skew` seconds."""

    def __init__(self, max_skew: float, masks: bool, queue_size: int = MAX_WAITING_IMAGES) -> None:
        self.max_skew, self.queue_size = max_skew, queue_size
        self.nearest_miss: int | None = None  # nanoseconds: the least skew that was too much
        self._stages = [(_Stream(), _Stream()) for _ in range(1 + masks)]

    def add(self, stream: str, message: Any) -> Iterator[tuple[Any, ...]]:
        """The (colour, depth[, masks]) that this message settles."""
        stage, side = {"color": (0, 0), "depth": (0, 1), "instances": (1, 1)}[stream]
        size = len(message.ids.data if stage else message.data)
        return self._add(stage, side, _Waiting(stamp_of(message), size, (message,)))

    def flush(self, first: int = 0) -> Iterator[tuple[Any, ...]]:
        """Those that were waiting for a better partner, now that none will come."""
        for stage in range(first, len(self._stages)):
            yield from self._settled(stage, final=True)
        self._stages[first] = (_Stream(), _Stream())

    def _add(self, stage: int, side: int, item: _Waiting) -> Iterator[tuple[Any, ...]]:
        if any(item.stamp < stamp for stamp in self._stages[stage][side].stamps):
            yield from self.flush(stage)  # time jumped back
        self._stages[stage][side].add(item, self.queue_size)
        yield from self._settled(stage, final=False)

    def _settled(self, stage: int, *, final: bool) -> Iterator[tuple[Any, ...]]:
        streams, limit = self._stages[stage], round(self.max_skew * 1e9)
        while all(stream.queue for stream in streams):
            early, late = sorted(streams, key=lambda stream: stream.queue[0].stamp)
            partner, has_next = late.queue[0].stamp, len(early.queue) > 1
            skew = partner - early.queue[0].stamp
            if skew > limit:
                self.nearest_miss = min(skew, self.nearest_miss or skew)
                early.queue.popleft()
            elif has_next and abs(early.queue[1].stamp - partner) < skew:
                early.queue.popleft()
            # Within half a period, the next image cannot be nearer, so a pair need not wait for it.
            elif has_next or final or 2 * skew <= (early.period or limit):
                a, b = (stream.queue.popleft() for stream in streams)
                pair = _Waiting(a.stamp, a.size + b.size, a.messages + b.messages)
                is_last = stage == len(self._stages) - 1
                yield from [pair.messages] if is_last else self._add(stage + 1, 0, pair)
            else:
                return


class _Stream:
    def __init__(self) -> None:
        self.queue: deque[_Waiting] = deque()
        self.stamps: deque[int] = deque(maxlen=5)  # the latest distinct ones

    @property
    def period(self) -> int:
        """The shortest recent gap, which a lost image does not lengthen; 0 while unknown."""
        return min(
            (b - a for a, b in zip(self.stamps, list(self.stamps)[1:], strict=False)), default=0
        )

    def add(self, item: _Waiting, queue_size: int) -> None:
        if item.stamp not in self.stamps:
            self.stamps.append(item.stamp)
        elif self.queue:  # the same image, published twice
            self.queue.pop()
        self.queue.append(item)
        while len(self.queue) > min(max(MAX_WAITING_BYTES // (item.size + 1), 2), queue_size):
            self.queue.popleft()
