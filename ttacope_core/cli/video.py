"""An annotated video, drawn and encoded on a thread of its own."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from ttacope_core.cli.outputs import replacing
from ttacope_core.errors import InputError
from ttacope_core.frame import Frame
from ttacope_core.objects import ObjectPose
from ttacope_core.visualization.drawing import annotate

# The encoders that every OpenCV build has. Its wheels have none for H.264.
CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
MIN_FPS, MAX_FPS = 1.0, 120.0
MAX_WAITING = 3


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in CODECS:
        raise InputError(f"the video's name must end in one of {', '.join(CODECS)}, unlike {path}")


@contextmanager
def annotated_video(
    path: Path, fps: float | None
) -> Iterator[Callable[[Frame, Sequence[ObjectPose]], None]]:
    """Gives a function that adds a frame. Unrelated frames are shown for a second each."""
    check_video_name(path)
    waiting: deque[Future[None]] = deque()
    with replacing(path) as partial:
        encoder = _Encoder(partial, round(min(max(fps or MIN_FPS, MIN_FPS), MAX_FPS), 2))
        try:
            with ThreadPoolExecutor(1, "video") as pool:

                def add(frame: Frame, objects: Sequence[ObjectPose]) -> None:
                    waiting.append(pool.submit(encoder.write, frame, objects))
                    if len(waiting) > MAX_WAITING:
                        waiting.popleft().result()

                yield add
                while waiting:
                    waiting.popleft().result()
        finally:
            encoder.close()
        if not encoder.is_whole():
            raise InputError(f"could not write all of {path}; is the disk full?")


class _Encoder:
    def __init__(self, path: Path, fps: float) -> None:
        self._path, self._fps = path, fps
        self._writer: cv2.VideoWriter | None = None
        self._size, self._count = (0, 0), 0

    def write(self, frame: Frame, objects: Sequence[ObjectPose]) -> None:
        image = cv2.cvtColor(annotate(frame, objects), cv2.COLOR_RGB2BGR)
        if self._writer is None:
            self._size = image.shape[1] // 2 * 2, image.shape[0] // 2 * 2  # for 4:2:0 colour
            codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
            with _quiet():
                self._writer = cv2.VideoWriter(str(self._path), codec, self._fps, self._size)
            if not self._writer.isOpened():
                raise InputError(f"this OpenCV cannot write {self._path.suffix} video; try .avi")
        self._writer.write(_fitted(image, *self._size))
        self._count += 1

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()

    def is_whole(self) -> bool:
        """OpenCV's writer reports no errors, so the file is asked."""
        with _quiet():
            video = cv2.VideoCapture(str(self._path))
        return bool(video.isOpened() and video.get(cv2.CAP_PROP_FRAME_COUNT) >= self._count - 1)


def _fitted(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """A video keeps its first frame's size; frames of another size get black borders."""
    if (image.shape[1] // 2 * 2, image.shape[0] // 2 * 2) == (width, height):
        return np.ascontiguousarray(image[:height, :width])
    scale = min(width / image.shape[1], height / image.shape[0])
    left, top = (width - scale * image.shape[1]) / 2, (height - scale * image.shape[0]) / 2
    return cv2.warpAffine(image, np.array([[scale, 0, left], [0, scale, top]]), (width, height))


@contextmanager
def _quiet() -> Iterator[None]:
    """OpenCV prints complaints about codec tags that it then goes on to use."""
    saved, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(sink)
