"""The pixels of a sensor_msgs Image or CompressedImage, in the encodings that drivers publish."""

import re
import struct
import zlib
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.sources.compression import ZSTD_MAGIC, decompress, zstd
from ttacope_core.sources.images import check_size, decode_image

# Channels and the conversion to RGB. OpenCV names a Bayer pattern by its second row and column.
COLOR_ENCODINGS: dict[str, tuple[int, int | None]] = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
    # What cv_bridge calls an OpenCV array that was published without an encoding.
    "8UC3": (3, cv2.COLOR_BGR2RGB),
    "8UC4": (4, cv2.COLOR_BGRA2RGB),
    "8UC1": (1, cv2.COLOR_GRAY2RGB),
}
# A plane of luma, then one of interleaved chroma with half as many rows.
PLANAR_ENCODINGS = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
VIDEO_FORMAT = re.compile(r"[hx]\.?26[45]|hevc|av1|vp[89]|theora", re.IGNORECASE)
VIDEO_ADVICE = (
    "video is not decoded; republish it as raw images and use that topic, with "
    "`ros2 run image_transport republish` and its transport's plugin, or isaac_ros_h264_decoder"
)
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
ID_ENCODINGS = {"mono8": "u1", "8UC1": "u1", "mono16": "u2", "16UC1": "u2", "32SC1": "i4"}
EIGHT_BIT_DEPTH = (
    "depth has 8 bits a pixel, which holds no distances; "
    "use the raw topic or its compressedDepth transport"
)
# compressed_depth_image_transport's ConfigHeader: a format code and two quantisation parameters.
DEPTH_HEADER = struct.Struct("<iff")
# zstd_image_transport's: height, width, is_bigendian, step, and the length of the encoding's name.
ZSTD_HEADER = struct.Struct("<IIBII")
MAX_NAME, MAX_PIXEL_BYTES, MAX_PADDING = 32, 8, 4096


def encoding_of(message: Any) -> str:
    """The encoding of an Image, or the one that a CompressedImage had before compression."""
    if hasattr(message, "encoding"):
        return str(message.encoding)
    if _is_zstd(message):
        return _zstd_header(message).encoding
    return str(message.format).split(";")[0].strip()


def decode_color(message: Any) -> np.ndarray:
    """(H, W, 3) uint8 RGB."""
    if _is_zstd(message):
        message = _from_zstd(message)
    if not hasattr(message, "encoding"):
        return _compressed_color(message)
    if message.encoding.lower() in PLANAR_ENCODINGS:
        return _planar_color(message)
    if message.encoding not in COLOR_ENCODINGS:
        raise InputError(
            f"colour is encoded as '{message.encoding}'; "
            "use rgb8, bgr8, rgba8, bgra8, mono8, YUV 4:2:2, nv12, nv21 or 8-bit Bayer"
        )
    channels, conversion = COLOR_ENCODINGS[message.encoding]
    pixels = _raw(message, "u1", channels, "the colour image")
    if channels == 2 and message.width % 2:
        raise InputError(f"a YUV 4:2:2 image cannot have the odd width {message.width}")
    return pixels.copy() if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_depth(message: Any) -> np.ndarray:
    """(H, W) uint16 millimetres or float metres, as REP 118 has it."""
    if _is_zstd(message):
        message = _from_zstd(message)
    if not hasattr(message, "encoding"):
        return _compressed_depth(message)
    if message.encoding in COLOR_ENCODINGS:
        raise InputError(EIGHT_BIT_DEPTH)
    if message.encoding not in DEPTH_ENCODINGS:
        raise InputError(f"depth is encoded as '{message.encoding}'; use 16UC1, mono16 or 32FC1")
    return _raw(message, DEPTH_ENCODINGS[message.encoding], 1, "the depth image")[..., 0]


def decode_ids(message: Any) -> np.ndarray:
    """(H, W) integers, from an Image of instance ids."""
    if message.encoding not in ID_ENCODINGS:
        raise InputError(
            f"instance ids are encoded as '{message.encoding}'; use mono8, mono16 or 32SC1"
        )
    return _raw(message, ID_ENCODINGS[message.encoding], 1, "the instance image")[..., 0].copy()


def _bytes(message: Any) -> np.ndarray:
    return np.frombuffer(message.data, np.uint8)


def _raw(message: Any, kind: str, channels: int, what: str, extra_rows: int = 0) -> np.ndarray:
    height, width, step = int(message.height), int(message.width), int(message.step)
    check_size(width, height, what)
    height += extra_rows
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    data, row = _bytes(message), width * channels * dtype.itemsize
    if step < row or len(data) != step * height:
        raise InputError(
            f"{what} has {len(data)} bytes in rows of {step}, "
            f"which is not {width}x{message.height} {message.encoding}"
        )
    rows = np.ascontiguousarray(data.reshape(height, step)[:, :row])
    return rows.view(dtype).astype(kind, copy=False).reshape(height, width, channels)


def _planar_color(message: Any) -> np.ndarray:
    if message.width % 2 or message.height % 2:
        raise InputError(f"an {message.encoding} image cannot have an odd width or height")
    planes = _raw(message, "u1", 1, "the colour image", message.height // 2)
    return cv2.cvtColor(planes, PLANAR_ENCODINGS[message.encoding.lower()])


def _is_zstd(message: Any) -> bool:
    return getattr(message, "format", "") == "zstd"


def _zstd_header(message: Any) -> SimpleNamespace:
    """The fields of the Image that was packed, with its rows still packed."""
    data = _bytes(message)
    if len(data) < ZSTD_HEADER.size or (fields := ZSTD_HEADER.unpack_from(data.data))[4] > MAX_NAME:
        raise InputError("the zstd image is damaged")
    end = ZSTD_HEADER.size + fields[4]
    return SimpleNamespace(
        **dict(zip(("height", "width", "is_bigendian", "step"), fields, strict=False)),
        encoding=re.sub(r"\W", "?", data[ZSTD_HEADER.size : end].tobytes().decode("latin-1")),
        data=data[end:],
    )


def _from_zstd(message: Any) -> SimpleNamespace:
    """In spite of its name, Jazzy's plugin packs with gzip."""
    image = _zstd_header(message)
    check_size(image.width, image.height, "the zstd image")
    packed, row = image.data.tobytes(), image.width * MAX_PIXEL_BYTES + MAX_PADDING
    kind = "zstd" if packed.startswith(ZSTD_MAGIC) else "gzip"
    try:
        image.data = decompress(packed, kind, min(2 * image.step, row) * image.height + 1)
    except (zlib.error, zstd.ZstdError):
        raise InputError("the zstd image is damaged") from None
    return image


def _compressed_color(message: Any) -> np.ndarray:
    if VIDEO_FORMAT.search(message.format):
        raise InputError(f"colour is '{message.format}', and {VIDEO_ADVICE}")
    what = f"the compressed colour image ('{message.format}')"
    pixels = decode_image(_bytes(message).tobytes(), what, rgb=True)
    # Before it named the order it compressed in, image_transport fed RGB to a BGR encoder.
    swapped = message.format.startswith("rgb") and "compressed" in message.format
    swapped = swapped and "compressed bgr" not in message.format
    return np.ascontiguousarray(pixels[..., ::-1]) if swapped else pixels


def _compressed_depth(message: Any) -> np.ndarray:
    data = _bytes(message).tobytes()
    if "compressedDepth" not in message.format:
        return _sixteen_bits(decode_image(data, "the compressed depth image"))
    if len(data) <= DEPTH_HEADER.size:
        raise InputError("the compressedDepth image is empty")
    _, quant_a, quant_b = DEPTH_HEADER.unpack_from(data)
    payload = data[DEPTH_HEADER.size :]
    if "rvl" in message.format:
        values = _decode_rvl(payload)
    else:
        values = _sixteen_bits(decode_image(payload, "the compressedDepth image"))
    if encoding_of(message) != "32FC1":
        return values
    with np.errstate(all="ignore"):
        metres = np.float32(quant_a) / (values.astype(np.float32) - np.float32(quant_b))
    return np.where(values > 0, metres, np.float32(0))


def _sixteen_bits(values: np.ndarray) -> np.ndarray:
    if values.dtype.itemsize == 1:
        raise InputError(EIGHT_BIT_DEPTH)
    return values


def _decode_rvl(payload: bytes) -> np.ndarray:
    """Wilson's RVL (2017): runs of zeros and of differences, in variable-length 3-bit digits."""
    damaged = InputError("the RVL depth image is damaged")
    if len(payload) < 12:
        raise damaged
    width, height = struct.unpack_from("<II", payload)
    check_size(width, height, "the RVL depth image")
    pixels = width * height
    words = np.frombuffer(payload, "<u4", min((len(payload) - 8) // 4, pixels + 1), 8)
    octets = words.astype(">u4").view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], axis=1).ravel()
    ends = np.flatnonzero(nibbles < 8).astype(np.int32)
    lengths = np.diff(ends, prepend=np.int32(-1))
    if not len(ends) or lengths.max() > 9:
        raise damaged
    numbers = nibbles[ends].astype(np.int32)
    for back in range(1, int(lengths.max())):  # the last digit is the most significant
        longer = np.flatnonzero(lengths > back)
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7

    is_difference, is_measured = np.zeros(len(numbers), bool), np.zeros(pixels, bool)
    read = written = 0
    while written < pixels:
        if read + 2 > len(numbers):
            raise damaged
        zeros, measured = int(numbers[read]), int(numbers[read + 1])
        read, written = read + 2 + measured, written + zeros + measured
        if read > len(numbers) or written > pixels or zeros + measured == 0:
            raise damaged
        is_difference[read - measured : read] = is_measured[written - measured : written] = True
    zigzag = numbers[is_difference]
    depth = np.zeros(pixels, np.uint16)
    depth[is_measured] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    return depth.reshape(height, width)
