"""Settings of the whole process. Only the executables apply them, as a library must not."""

import ctypes
import os
import platform
import warnings

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def tune_process() -> None:
    """Call it before importing torch, whose OpenMP reads the environment only then."""
    # By default a waiting thread spins for milliseconds, on a core that its partner may need. That
    # halves the frame rate on a busy robot, and a short spin is as fast on an idle one.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # glibc returns large blocks to the kernel, and faulting them back in costs 15% of a frame.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 128 << 20)
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 16 << 20)  # above a frame's, below a model's
    # Pillow would warn of an oversized image just before ttacope refuses it.
    warnings.filterwarnings("ignore", "Image size .* could be decompression bomb")
