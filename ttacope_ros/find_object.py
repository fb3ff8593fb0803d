"""The ~/find_object action. Goals wait as coroutines, so they hold up neither frames nor others."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.task import Future
from ttacope.action import FindObject

from ttacope_core.errors import InputError
from ttacope_core.geometry.poses import transform_points
from ttacope_core.geometry.support import up_at
from ttacope_core.manipulation.grasps import Grasp, find_grasps
from ttacope_core.manipulation.search import Query
from ttacope_core.objects import ObjectPose
from ttacope_core.segmentation.given import category_for
from ttacope_ros import conversions
from ttacope_ros.health import Health
from ttacope_ros.observation import Observation
from ttacope_ros.settings import AllSettings
from ttacope_ros.transforms import Transforms

MAX_GOALS, MAX_CATEGORIES = 32, 256
POLL_PERIOD, FEEDBACK_PERIOD = 0.05, 1.0  # seconds
RESULT_SECONDS = 60  # for which a finished goal's result can be fetched
NO_FRAME = "no frame has been processed since the goal arrived"


@dataclass(eq=False)
class _Goal:
    handle: Any
    query: Query
    deadline: float
    finished: Future = field(default_factory=Future)
    result: Any = field(default_factory=lambda: FindObject.Result(message=NO_FRAME))
    unread: Observation | None = None  # the worker's thread sets it
    read: Observation | None = None
    told: tuple[str, float] = ("", 0.0)  # the last feedback, and when


class FindObjectServer:
    """`observe` is for the worker's thread, and the rest for the executor's.

    `categories` gives the model's, and raises InputError unless the node is active.
    """

    def __init__(
        self,
        node: Node,
        transforms: Transforms,
        health: Health,
        settings: Callable[[], AllSettings],
        categories: Callable[[], tuple[str, ...]],
    ) -> None:
        self._transforms, self._health = transforms, health
        self._settings, self._categories = settings, categories
        self._goals: tuple[_Goal, ...] = ()
        # Steady time, so that a goal times out under a paused /clock too.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(POLL_PERIOD, self._poll, clock=steady)
        self._timer.cancel()
        self._server = ActionServer(
            node,
            FindObject,
            "~/find_object",
            self._execute,
            callback_group=ReentrantCallbackGroup(),
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=RESULT_SECONDS,
        )

    def observe(self, observation: Observation) -> None:
        for goal in self._goals:
            goal.unread = observation

    def abort_all(self, reason: str) -> None:
        for goal in self._goals:
            self._finish(goal, goal.handle.abort, reason)

    async def _execute(self, handle: Any) -> Any:
        """A bad goal is accepted and then aborted, as a rejection cannot carry a reason."""
        try:
            goal = self._checked(handle)
        except InputError as error:
            handle.abort()
            return FindObject.Result(message=str(error))
        if not self._goals:
            self._timer.reset()
        self._goals += (goal,)
        await goal.finished
        return goal.result

    def _checked(self, handle: Any) -> _Goal:
        request, known, settings = handle.request, self._categories(), self._settings()
        if len(self._goals) >= MAX_GOALS:
            raise InputError(f"{MAX_GOALS} goals are waiting already, which is the limit")
        if len(request.categories) > MAX_CATEGORIES:
            raise InputError(f"{len(request.categories)} categories; the limit is {MAX_CATEGORIES}")
        if not 0 <= request.timeout < math.inf:
            raise InputError(f"timeout must be 0 or more seconds, not {request.timeout}")
        point = conversions.from_point(request.near.point)
        if not np.isfinite(point).all():
            raise InputError(f"near must be a finite point, not {point.tolist()}")
        if point.any() and not request.near.header.frame_id:
            raise InputError("near has a point but no frame_id")
        categories = tuple(category_for(name, known) for name in request.categories)
        reported = settings.filter.categories or (() if settings.input.instances else known)
        if reported and (absent := [name for name in categories if name not in reported]):
            raise InputError(f"the node reports no '{absent[0]}', only {', '.join(reported)}")
        query = Query(categories, request.radius, request.min_score)
        return _Goal(handle, query, time.monotonic() + (request.timeout or math.inf))

    def _poll(self) -> None:
        for goal in self._goals:
            if (observation := goal.unread) is not None and observation is not goal.read:
                goal.read, goal.result = observation, self._search(goal, observation)
            message, now = goal.result.message, time.monotonic()
            if goal.read is None:
                message = "; ".join([message, *self._health.problems()])
            if goal.handle.is_cancel_requested:
                self._finish(goal, goal.handle.canceled, f"cancelled: {message}")
            elif goal.result.found:
                self._finish(goal, goal.handle.succeed, message)
            elif now >= goal.deadline:
                self._finish(goal, goal.handle.abort, f"timed out: {message}")
            elif message != goal.told[0] or now >= goal.told[1] + FEEDBACK_PERIOD:
                goal.told = message, now
                goal.handle.publish_feedback(FindObject.Feedback(message=message))

    def _search(self, goal: _Goal, observation: Observation) -> Any:
        request, header = goal.handle.request, observation.header
        visible = conversions.to_objects(header, observation.objects).objects
        result = FindObject.Result(header=header, visible=visible)
        try:
            point = self._point(request.near, observation)
        except InputError as error:
            result.message = str(error)
            return result
        grasps = cache(lambda item: self._grasps(item, observation))
        item, result.message = goal.query.nearest(
            observation.objects, point, lambda item: not request.graspable or bool(grasps(item))
        )
        if item:
            result.found, result.object = True, visible[observation.objects.index(item)]
            result.grasps = [conversions.to_grasp(grasp) for grasp in grasps(item)]
        return result

    def _point(self, near: Any, observation: Observation) -> np.ndarray:
        """In the outputs' frame."""
        source = near.header.frame_id or observation.frame.frame_id
        target_from_source = observation.target_from_camera
        if source != observation.frame.frame_id:
            target_from_source = self._transforms.at_or_latest(
                observation.header.frame_id, source, observation.frame.stamp or 0
            )
        return transform_points(conversions.from_point(near.point), target_from_source)

    def _grasps(self, item: ObjectPose, observation: Observation) -> list[Grasp]:
        target_from_camera = observation.target_from_camera
        item = item.transformed(np.linalg.inv(target_from_camera))
        up = up_at(observation.frame, item)
        grasps = find_grasps(item, self._settings().gripper, up=up)
        return [grasp.transformed(target_from_camera) for grasp in grasps]

    def _finish(self, goal: _Goal, end: Callable[[], None], message: str) -> None:
        self._goals = tuple(other for other in self._goals if other is not goal)
        if not self._goals:
            self._timer.cancel()
        if goal.handle.is_cancel_requested:
            goal.result.found = False
        goal.result.message = message
        end()
        goal.finished.set_result(None)
