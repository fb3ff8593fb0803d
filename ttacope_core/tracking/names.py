"""TF frame names. tf2 never forgets one, so they come from a bounded set."""

import re
import unicodedata
from collections import defaultdict, deque

MAX_NAMES = 128  # per category
MAX_STEMS, MAX_STEM_LENGTH, FALLBACK = 64, 40, "object"


class Names:
    """Hands out each category's names in turn, so that one is reused as late as possible."""

    def __init__(self) -> None:
        self._free: dict[str, deque[int]] = defaultdict(lambda: deque(range(1, MAX_NAMES + 1)))

    def take(self, category: str) -> str:
        """A caller's category may be any text, and there may be any number of them."""
        plain = unicodedata.normalize("NFKD", category).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", plain)[:MAX_STEM_LENGTH].strip("_")
        if not stem or (stem not in self._free and len(self._free) >= MAX_STEMS):
            stem = FALLBACK
        return f"{stem}_{self._free[stem].popleft()}"

    def release(self, name: str) -> None:
        stem, _, number = name.rpartition("_")
        self._free[stem].append(int(number))
