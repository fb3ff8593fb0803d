"""Runs a function of one pixel over a batch of images, compiled by Numba for the CPU or CUDA.

Everything such a function calls is marked `@shared`, and is compiled for whichever is in use.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from numba import float32, njit
from torch import Tensor

from ttacope_core.errors import InputError

Vector = tuple[Any, Any, Any]  # float32 where speed matters: Numba widens Python's literals
TILE = (8, 16)  # a warp covers 8x4 pixels, whose rays mostly meet the same triangles

# Nothing here allocates, and reference counts on array views would take most of the time. Numba's
# cache watches only a function's own file: delete __pycache__ after editing one that others call.
shared = njit(fastmath=True, cache=True, nogil=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


def can_use_gpu() -> bool:
    return find_spec("numba_cuda") is not None


@cache
def _cuda() -> Any:
    # numba-cuda 0.30 registers an overload for this alias, which NumPy 2.5 removed.
    vars(np).setdefault("row_stack", np.vstack)
    from numba import cuda

    if not (can_use_gpu() and cuda.is_available()):
        raise InputError(
            "rendering on a GPU needs Numba's CUDA target: "
            "pip install 'numba-cuda[cu13]', or use --device cpu"
        )
    return cuda


def upload(array: np.ndarray, device: torch.device) -> Any:
    """The array as a kernel takes it. Torch owns the memory, so freeing it never synchronises."""
    if device.type == "cpu":
        return array
    raw = torch.from_numpy(array.reshape(-1).view(np.uint8)).to(device, non_blocking=True)
    layout = {"shape": array.shape, "strides": array.strides, "version": 2}
    interface = {**layout, "typestr": array.dtype, "data": (raw.data_ptr(), False)}
    return _cuda().from_cuda_array_interface(interface, owner=raw, sync=False)


def run(
    pixel: Callable[..., None],
    on_cpu: Callable[..., None],
    shape: tuple[int, int, int],
    device: torch.device,
    *arguments: Any,
) -> None:
    """Calls `pixel(image, row, column, arguments)` over `shape`; `on_cpu` is one thread's loop."""
    arrays = tuple(_as_array(argument, device) for argument in arguments)
    if device.type == "cpu":
        threads = torch.get_num_threads()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda first: on_cpu(shape, first, threads, arrays), range(threads)))
    else:
        blocks = (math.ceil(shape[2] / TILE[0]), math.ceil(shape[1] / TILE[1]), shape[0])
        _kernel(pixel)[blocks, TILE](shape[1], shape[2], arrays)


def _as_array(argument: Any, device: torch.device) -> Any:
    if isinstance(argument, Tensor):
        return _cuda().as_cuda_array(argument, sync=False) if argument.is_cuda else argument.numpy()
    return upload(argument, device) if isinstance(argument, np.ndarray) else argument


@cache
def _kernel(pixel: Callable[..., None]) -> Any:
    cuda = _cuda()

    def launch(height: int, width: int, arguments: tuple[Any, ...]) -> None:
        column, row, image = cuda.grid(3)
        if row < height and column < width:
            pixel(image, row, column, arguments)

    return cuda.jit(launch, fastmath=True)


@shared
def vector(values: np.ndarray) -> Vector:
    return values[0], values[1], values[2]


@shared
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@shared
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@shared
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@shared
def times(a: Vector, factor: float) -> Vector:
    k = float32(factor)
    return a[0] * k, a[1] * k, a[2] * k


@shared
def along(a: Vector, b: Vector, factor: float) -> Vector:
    k = float32(factor)
    return a[0] + b[0] * k, a[1] + b[1] * k, a[2] + b[2] * k


@shared
def product(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@shared
def mix(a: Vector, b: Vector, share: float) -> Vector:
    return along(a, minus(b, a), share)


@shared
def unit(a: Vector) -> Vector:
    return times(a, float32(1) / math.sqrt(dot(a, a) + float32(1e-20)))


@shared
def grey(value: float) -> Vector:
    return float32(value), float32(value), float32(value)


@shared
def clamp(value: float, low: float, high: float) -> Any:
    return min(max(float32(value), float32(low)), float32(high))
