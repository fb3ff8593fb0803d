"""Pairing colour with depth by their stamps, in one pass and bounded memory."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from ttacope_core.sources.messages import stamp_of

COLOR, DEPTH = 0, 1
MAX_WAITING_BYTES, MAX_WAITING_IMAGES = 192 * 2**20, 300  # for each of the two


class Pairing:
    """Two images pair when each is the other's nearest, and they are within `max_skew`."""

    def __init__(self, max_skew: int) -> None:
        self.max_skew = max_skew  # nanoseconds
        self.nearest_miss: int | None = None  # the least skew that was too much
        self._queues: tuple[deque[Any], deque[Any]] = deque(), deque()
        self._latest: list[int | None] = [None, None]

    def add(self, stream: int, image: Any) -> Iterator[tuple[Any, Any]]:
        """The (colour, depth) pairs that this image settles."""
        queue, latest, stamp = self._queues[stream], self._latest[stream], stamp_of(image)
        if stamp == latest:  # the same image, published twice
            return
        if latest is not None and stamp < latest:  # time jumped back
            yield from self.flush()
        self._latest[stream] = stamp
        queue.append(image)
        room = min(max(MAX_WAITING_BYTES // (len(image.data) + 1), 2), MAX_WAITING_IMAGES)
        while len(queue) > room:
            queue.popleft()
        yield from self._settled(final=False)

    def flush(self) -> Iterator[tuple[Any, Any]]:
        """The pairs that were waiting for a better partner, now that none will come."""
        yield from self._settled(final=True)
        self._latest = [None, None]
        for queue in self._queues:
            queue.clear()

    def _settled(self, *, final: bool) -> Iterator[tuple[Any, Any]]:
        colors, depths = self._queues
        while colors and depths:
            early, late = sorted(self._queues, key=lambda queue: stamp_of(queue[0]))
            skew = stamp_of(late[0]) - stamp_of(early[0])
            if skew > self.max_skew:
                self.nearest_miss = min(skew, self.nearest_miss or skew)
                early.popleft()
            elif len(early) > 1 and abs(stamp_of(early[1]) - stamp_of(late[0])) < skew:
                early.popleft()
            elif len(early) > 1 or skew == 0 or final:
                yield colors.popleft(), depths.popleft()
            else:
                return
