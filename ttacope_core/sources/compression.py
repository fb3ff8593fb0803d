"""Decompression of as much as there is, up to a limit."""

import bz2
import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["ZSTD_MAGIC", "decompress", "zstd"]

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
    "gzip": partial(zlib.decompressobj, zlib.MAX_WBITS | 32),  # with either header
}


def decompress(data: bytes, kind: str, limit: int) -> bytes:
    """Data that was cut off gives its beginning."""
    return data if kind in ("", "none") else DECOMPRESSORS[kind]().decompress(data, limit)
