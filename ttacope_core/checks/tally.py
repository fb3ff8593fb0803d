"""Counts the frames that had each input fault, for the end of a run."""

import re
from collections import Counter


class FaultTally:
    def __init__(self) -> None:
        self.frames = 0
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, fault: str) -> None:
        """One frame's fault, or none. Faults that differ only in their numbers are one."""
        self.frames += 1
        if fault:
            kind = re.sub(r"[-+.\d]+", "", fault)
            self._counts[kind] += 1
            self._examples.setdefault(kind, fault)

    @property
    def is_mostly_faulty(self) -> bool:
        return 2 * self._counts.total() > self.frames

    def lines(self) -> list[str]:
        """The most frequent first."""
        return [
            f"in {count} of {self.frames} frames, {self._examples[kind]}"
            for kind, count in self._counts.most_common()
        ]
