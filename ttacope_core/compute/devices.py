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
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def training_autocast(precision: str, device: torch.device) -> torch.autocast:
    """Learning is in bfloat16, which needs no loss scaling, where the hardware computes in it."""
    enabled = precision != "full" and has_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled, cache_enabled=False)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
