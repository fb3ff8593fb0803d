"""Where the networks run, and in what precision."""

import torch

from ttacope_core.errors import InputError


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("setting 'device' is cuda, but PyTorch finds no CUDA device")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def inference_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Half precision where the hardware computes in it; elsewhere it is emulated, and slower."""
    if precision == "full":
        return torch.float32
    if device.type == "cuda":
        return torch.float16
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32
