"""TF frame names. tf2 never forgets one, so they come from a bounded set."""

MAX_NAMES = 128  # per category
PAUSE = 10 * 10**9  # nanoseconds: tf2's default history, within which it would blend two objects


class Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._released: dict[str, int] = {}

    def take(self, category: str, stamp: int) -> str:
        """The first name that has had its pause, or failing that the one released longest ago."""
        resting = []
        for number in range(1, MAX_NAMES + 1):
            name = f"{category}_{number}"
            if name in self._taken:
                continue
            if not 0 <= stamp - self._released.get(name, stamp - PAUSE) < PAUSE:
                break
            resting.append(name)
        else:
            name = min(resting, key=self._released.__getitem__)
        self._taken.add(name)
        return name

    def release(self, name: str, stamp: int) -> None:
        self._taken.remove(name)
        self._released[name] = stamp
