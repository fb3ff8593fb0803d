"""Image decoding that refuses an oversized image before it takes any memory."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from ttacope_core.errors import InputError
from ttacope_core.frame import MAX_SIDE


def check_size(width: int, height: int, what: str) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise InputError(f"{what} is {width}x{height}; the limit is {MAX_SIDE} pixels a side")


def decode_image(data: Path | bytes, what: str, *, rgb: bool = False) -> np.ndarray:
    """The pixels as stored (a palette image gives its indices), or as 8-bit RGB."""
    try:
        file = data if isinstance(data, Path) else io.BytesIO(data)
        with Image.open(file, formats=("PNG", "JPEG", "TIFF")) as image:
            check_size(*image.size, what)
            if rgb and image.mode.startswith(("I", "F")):
                raise InputError(f"{what} holds depth, not colour")
            pixels = np.array(image.convert("RGB") if rgb and image.mode != "RGB" else image)
            if image.mode == "I" and image.format == "PNG":  # 16 bits, before Pillow 10.3
                return pixels.astype(np.uint16)
            return pixels
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{what} is too large; the limit is {MAX_SIDE} pixels a side") from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{what} is not a PNG, a JPEG, or a TIFF of up to 32 bits") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read {what}: {getattr(error, 'strerror', '') or error}") from None


def read_depth(path: Path) -> np.ndarray:
    """(H, W) integers or floats, from an image or a NumPy file."""
    pixels = _mapped_array(path) if path.suffix.lower() == ".npy" else decode_image(path, str(path))
    if pixels.ndim != 2 or pixels.dtype.itemsize < 2 or pixels.dtype.kind not in "uif":
        raise InputError(
            f"{path} is not depth but {pixels.dtype} {pixels.shape}; "
            "depth is one channel of 16 bits or of floats"
        )
    check_size(pixels.shape[1], pixels.shape[0], str(path))
    return np.ascontiguousarray(pixels)


def _mapped_array(path: Path) -> np.ndarray:
    """Nothing is read until it is used, and nothing is unpickled."""
    try:
        return np.squeeze(np.lib.format.open_memmap(path, "r"))
    except Exception as error:  # the header is Python text, and its parser raises what it meets
        raise InputError(f"cannot read {path} as a NumPy array of numbers: {error}") from None


def read_mask(path: Path) -> np.ndarray:
    """(H, W) ids, from a grey or palette image, or a grey one that an editor saved as colour."""
    pixels = decode_image(path, str(path))
    if pixels.ndim == 3:
        if pixels.shape[2] > 2 and (pixels[..., 1:3] != pixels[..., :1]).any():
            raise InputError(f"{path} is in colour; a mask's pixel value is the object's id")
        return np.ascontiguousarray(pixels[..., 0])
    return (pixels != 0).astype(np.uint8) if pixels.dtype == bool else pixels
