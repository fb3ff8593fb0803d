"""The small files beside the images: text, and JSON checked against a type."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ttacope_core.errors import InputError
from ttacope_core.io.pose_file import describe

T = TypeVar("T")
MAX_JSON_BYTES = 64 * 2**20


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(min(path.stat().st_size or limit, limit) + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path} is over the limit of {limit // 1024:,} KiB")
    return data


def read_text(path: Path, limit: int = 2**20) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None


def read_json(path: Path, kind: type[T]) -> T:
    text = read_text(path, MAX_JSON_BYTES)
    try:
        return TypeAdapter(kind).validate_python(json.loads(text, object_pairs_hook=_unique))
    except ValidationError as error:
        raise InputError(f"{path}: {describe(error)}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        raise ValueError(f"'{Counter(key for key, _ in pairs).most_common(1)[0][0]}' appears twice")
    return values
