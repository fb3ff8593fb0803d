"""TF frame names. tf2 never forgets one, so they come from a bounded set."""

from collections import defaultdict, deque

MAX_NAMES = 128  # per category


class Names:
    """Hands out each category's names in turn, so that one is reused as late as possible."""

    def __init__(self) -> None:
        self._free: dict[str, deque[int]] = defaultdict(lambda: deque(range(1, MAX_NAMES + 1)))

    def take(self, category: str) -> str:
        return f"{category}_{self._free[category].popleft()}"

    def release(self, name: str) -> None:
        category, _, number = name.rpartition("_")
        self._free[category].append(int(number))
