"""How PyTorch's CPU threads wait for one another."""

import os


def share_the_cores() -> None:
    """For the executables to call before they import torch, whose OpenMP reads it only then.

    By default a waiting thread spins for milliseconds, on a core that its partner may need. That
    halves the frame rate on a busy robot, and a short spin is as fast on an idle one.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
