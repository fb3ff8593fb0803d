"""Reading the pickles of the NOCS data set without running anything they name.

Not even NumPy's own constructors run, since they can be made to treat bytes as object pointers.
Stand-ins collect the fields, and the arrays are built from those afterwards.
"""

import io
import pickle
import pickletools
from pathlib import Path
from typing import Any

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.sources.files import read_bytes

MAX_PICKLE_BYTES = 256 * 2**20


class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        self.code, self.order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]


class _Array:
    def __init__(self, *_: Any) -> None:
        self.state: tuple[Any, ...] = ()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state[-4:]

    def build(self) -> np.ndarray | None:
        """None for an array of anything but numbers."""
        shape, dtype, fortran, data = self.state
        if dtype.code[0] not in "biuf":
            return None
        raw = data.encode("latin1") if isinstance(data, str) else data
        values = np.frombuffer(raw, np.dtype(dtype.order + dtype.code))
        return values.reshape(shape, order="F" if fortran else "C")


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str) -> _Array:
    array = _Array()
    array.state = shape, dtype, order == "F", data
    return array


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_ins: dict[tuple[str, str], Any] = {
            ("numpy", "ndarray"): None,
            ("numpy", "dtype"): lambda *arguments: _Dtype(*arguments),
            ("numpy.core.multiarray", "_reconstruct"): lambda *_: _Array(),
            ("numpy.core.multiarray", "scalar"): lambda kind, data: _from_buffer(
                data, kind, (), ""
            ),
            ("numpy.core.numeric", "_frombuffer"): lambda *arguments: _from_buffer(*arguments),
            ("_codecs", "encode"): lambda text, _: text,  # bytes, under protocol 2
            ("__builtin__", "bytes"): lambda: b"",
        }
        key = module.replace("._core.", ".core."), name
        if key not in stand_ins:
            raise pickle.UnpicklingError(f"it calls for {module}.{name}, and only arrays are read")
        return stand_ins[key]


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The numeric entries of a pickled dictionary."""
    data = read_bytes(path, MAX_PICKLE_BYTES)
    try:
        # The unpickler allocates whatever lengths and memo indices a damaged file states.
        for opcode, argument, _ in pickletools.genops(data):
            if opcode.name.endswith("PUT") and argument and argument > len(data):
                raise pickle.UnpicklingError("it is damaged")
        entries = _Unpickler(io.BytesIO(data), encoding="latin1").load().items()
        arrays = {key: _numeric(value) for key, value in entries}
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"cannot read {path}: {error}") from None
    return {key: value for key, value in arrays.items() if value is not None}


def _numeric(value: Any) -> np.ndarray | None:
    if isinstance(value, _Array):
        return value.build()
    if not isinstance(value, list):
        return None
    items = [item.build() if isinstance(item, _Array) else item for item in value]
    small = all(
        isinstance(item, (int, float)) or (isinstance(item, np.ndarray) and item.size <= 16)
        for item in items
    )
    return np.array(items) if small else None
