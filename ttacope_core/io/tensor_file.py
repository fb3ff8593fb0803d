"""Weights and checkpoints on disk: safetensors with a kind, a format version and JSON details."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ttacope_core.errors import InputError

FORMAT_VERSION = 2  # the newest that is read. Only tuned checkpoints and autosaves need more than 1
MAX_FILE_BYTES = 2**30


def encode(kind: str, tensors: Mapping[str, Tensor], details: Mapping[str, Any]) -> bytes:
    header = json.dumps({"kind": kind, "format_version": 1, **details})
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return save(plain, {"ttacope": header})


def read(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and details of a file of this `kind`, or the reason why it is not one."""
    if not path.is_file():
        raise InputError(f"{path}: no such {kind} file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        with safe_open(path, "pt") as file:
            details = _details(path, kind, file.metadata() or {})
            # Copies, because safetensors may hand out views of the mapped file.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        with path.open("rb") as raw:
            is_safetensors = raw.read(10)[8:] == b'{"'
        reason = "is truncated or damaged" if is_safetensors else f"is not a {kind} file"
        raise InputError(f"{path} {reason} ({error})") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    if not all(tensor.float().isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} is damaged: it holds values that are not finite")
    return tensors, details


def _details(path: Path, kind: str, metadata: Mapping[str, str]) -> dict[str, Any]:
    try:
        details = json.loads(metadata["ttacope"])
        found, version = details["kind"], int(details["format_version"])
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(f"{path} is not a {kind} file: ttacope did not write it") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} is of a newer format ({version}) than this release reads "
            f"({FORMAT_VERSION}); upgrade ttacope"
        )
    if found != kind:
        raise InputError(f"{path} is not a {kind} file but a {found} file")
    return dict(details)
