"""The path of one capture: decode, place in TF, estimate, publish."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ttacope_core.errors import InputError
from ttacope_core.frame import Frame
from ttacope_core.pipeline import Pipeline
from ttacope_core.sources.messages import frame_from_messages, instances_from_message, stamp_of
from ttacope_ros.health import Health
from ttacope_ros.intake import Capture
from ttacope_ros.keep_out import place_keep_out
from ttacope_ros.observation import Observation
from ttacope_ros.outputs import Outputs
from ttacope_ros.settings import NodeConfig
from ttacope_ros.transforms import Transforms


class Processor:
    """Turns a capture into published poses, on the worker's thread."""

    def __init__(
        self,
        pipeline: Pipeline,
        transforms: Transforms,
        outputs: Outputs,
        health: Health,
        settings: Callable[[], NodeConfig],
        observe: Callable[[Observation], None],
    ) -> None:
        self._pipeline, self._transforms, self._outputs = pipeline, transforms, outputs
        self._health, self._settings, self._observe = health, settings, observe
        self._missed_stamp: int | None = None  # of the last frame, if TF did not place it
        self._tracked_in: tuple[int, str, str] | None = None

    def __call__(self, capture: Capture) -> None:
        config, stamp = self._settings(), stamp_of(capture.color)
        frame = self._decode(capture, config)
        target_from_camera = self._transforms.lookup(
            config.target_frame or frame.frame_id, frame.frame_id, stamp, config.tf.timeout
        )
        if config.fixed_frame:
            frame = self._placed(frame, stamp, config)
        camera_from = partial(
            self._transforms.lookup, frame.frame_id, stamp=stamp, timeout=config.tf.timeout
        )
        if keep_out := place_keep_out(config, camera_from):
            frame = replace(frame, keep_out=keep_out)

        tracked_in = capture.epoch, frame.frame_id, config.fixed_frame
        if tracked_in != self._tracked_in:
            self._tracked_in = tracked_in
            self._pipeline.forget_tracks()

        started = time.monotonic()
        objects = self._pipeline.process(frame)
        self._health.measure("pipeline_ms", (time.monotonic() - started) * 1e3)
        if fault := self._pipeline.status().input_fault:
            self._health.warn(fault)
        self._observe(self._outputs.publish(frame, objects, target_from_camera, config))

    def _decode(self, capture: Capture, config: NodeConfig) -> Frame:
        def lookup(target: str, source: str, stamp: int) -> np.ndarray | None:
            try:
                return self._transforms.lookup(target, source, stamp, config.tf.timeout)
            except InputError:
                return None  # the caller explains it better

        return frame_from_messages(
            capture.color,
            capture.depth,
            capture.color_info,
            depth_info=capture.depth_info,
            lookup=lookup,
            rectified=capture.color_rectified,
            depth_rectified=capture.depth_rectified,
            instances=capture.instances and instances_from_message(capture.instances),
            depth_unit=config.input.depth_unit,
            float_depth_unit=config.input.float_depth_unit,
            depth_along_rays=config.input.depth_along_rays,
        )

    def _placed(self, frame: Frame, stamp: int, config: NodeConfig) -> Frame:
        """The camera's motion helps tracking and adaptation, but poses are right without it."""
        lookup = partial(self._transforms.lookup, config.fixed_frame, frame.frame_id)
        try:
            # Waiting for TF that never comes would slow every frame. So after a miss, a frame
            # waits only once TF has caught up with the frame before it.
            with contextlib.suppress(InputError):
                if self._missed_stamp is not None:
                    lookup(self._missed_stamp, 0)
                    self._missed_stamp = None
            world_from_camera = lookup(stamp, config.tf.timeout * (self._missed_stamp is None))
        except InputError as error:
            self._missed_stamp = stamp
            self._health.warn(f"going on without fixed_frame: {error}")
            return frame
        self._missed_stamp = None
        return replace(frame, world_from_camera=world_from_camera)
