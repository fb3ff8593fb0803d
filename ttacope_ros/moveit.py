"""Keeps MoveIt's planning scene in step with the stable objects. Only this needs moveit_msgs."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, PlanningSceneComponents
from moveit_msgs.srv import GetPlanningScene
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from shape_msgs import msg as shape_msgs
from std_msgs.msg import Header

from ttacope_core.errors import InputError
from ttacope_core.geometry.poses import transform_points
from ttacope_core.manipulation.planning_scene import Change, PlanningScene
from ttacope_core.manipulation.shapes import Box, Cylinder, collision_shapes
from ttacope_core.objects import ObjectPose
from ttacope_ros import conversions
from ttacope_ros.health import Health
from ttacope_ros.observation import Observation
from ttacope_ros.settings import NodeConfig
from ttacope_ros.transforms import Transforms

PERIOD, ATTACHED_PERIOD, ANSWER_TIMEOUT = 0.1, 1.0, 3.0  # seconds
QUEUE = 256  # holds a whole scene's removal and its replacement
OPERATIONS = {
    "add": CollisionObject.ADD,
    "move": CollisionObject.MOVE,
    "remove": CollisionObject.REMOVE,
}


class MoveItBridge:
    """`observe` is for the worker's thread, and the rest for the executor's.

    Objects can be attached through a service, which no topic shows. So before anything is sent,
    MoveIt is asked what the robot holds.
    """

    def __init__(
        self, node: Node, transforms: Transforms, health: Health, settings: Callable[[], NodeConfig]
    ) -> None:
        self._node, self._transforms, self._health = node, transforms, health
        self._settings, self._scene = settings, PlanningScene()
        self._unread: Observation | None = None
        self._read: Observation | None = None
        self._header, self._objects = Header(), list[ObjectPose]()
        self._attached: dict[str, Any] = {}  # AttachedCollisionObject by id
        self._question: Any = None
        self._asked_at, self._subscribers = 0.0, 0
        self._publisher = node.create_publisher(CollisionObject, "/collision_object", QUEUE)
        self._client = node.create_client(GetPlanningScene, "/get_planning_scene")
        self._subscription = node.create_subscription(
            AttachedCollisionObject, "/attached_collision_object", self._on_attached, QUEUE
        )
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._timer = node.create_timer(PERIOD, self._update, clock=steady)

    def observe(self, observation: Observation) -> None:
        self._unread = observation

    def close(self) -> None:
        """Takes the objects out of the scene, as nothing would move or remove them later."""
        self._objects = []
        self._send()
        self._publisher.wait_for_all_acked(Duration(seconds=1))
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)
        self._node.destroy_client(self._client)
        self._node.destroy_publisher(self._publisher)

    def _update(self) -> None:
        self._take_observation()
        subscribers, before = self._publisher.get_subscription_count(), self._subscribers
        self._subscribers, waited = subscribers, time.monotonic() - self._asked_at
        if subscribers > before:
            self._scene.resend()
        if not subscribers:
            self._health.warn(f"MoveIt is not listening on {self._publisher.topic_name}")
        elif self._question is None:
            if not self._client.service_is_ready():
                self._send()
            elif self._changes() or (self._attached and waited > ATTACHED_PERIOD):
                self._ask()
        elif self._question.done():
            held = self._question.result().scene.robot_state.attached_collision_objects
            self._attached, self._question = {body.object.id: body for body in held}, None
            self._send()
        elif waited > ANSWER_TIMEOUT:
            self._client.remove_pending_request(self._question)
            self._question = None
            self._health.warn("MoveIt does not answer get_planning_scene, so its scene is stale")

    def _take_observation(self) -> None:
        """In the fixed frame if there is one, where an object at rest keeps its pose."""
        if (observation := self._unread) is None or observation is self._read:
            return
        self._read, header, objects = observation, observation.header, observation.objects
        if fixed_frame := self._settings().fixed_frame.lstrip("/"):
            if (world_from_camera := observation.frame.world_from_camera) is None:
                return
            world_from_target = world_from_camera @ np.linalg.inv(observation.target_from_camera)
            header = Header(stamp=header.stamp, frame_id=fixed_frame)
            objects = [item.transformed(world_from_target) for item in objects]
        if header.frame_id != self._header.frame_id:
            self._scene.resend()
        self._header, self._objects = header, objects

    def _ask(self) -> None:
        request = GetPlanningScene.Request()
        request.components.components = PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS
        self._question, self._asked_at = self._client.call_async(request), time.monotonic()

    def _on_attached(self, message: Any) -> None:
        """For a planning scene monitor without the service. An empty id detaches all of a link."""
        name, link = message.object.id, message.link_name
        if message.object.operation != CollisionObject.REMOVE:
            self._attached[name] = message
            self._scene.record([], self._attached)
        elif name:
            self._attached.pop(name, None)
        else:
            kept = self._attached.items() if link else ()
            self._attached = {key: body for key, body in kept if body.link_name != link}

    def _changes(self) -> list[Change]:
        origins = {name: self._origin(body) for name, body in self._attached.items()}
        return self._scene.changes(self._objects, origins, self._settings().moveit.tolerance)

    def _origin(self, body: Any) -> np.ndarray | None:
        """None if the message only names the object, or TF lacks its link."""
        frame_id, point = body.object.header.frame_id, body.object.pose.position
        if self._read and frame_id == body.link_name:
            with contextlib.suppress(InputError):
                own_from_link = self._transforms.at_or_latest(
                    self._header.frame_id, frame_id, self._read.frame.stamp or 0
                )
                return transform_points(conversions.from_point(point), own_from_link)
        return None

    def _send(self) -> None:
        changes = self._changes()
        for change in changes:
            self._publisher.publish(to_collision_object(self._header, change))
        self._scene.record(changes, self._attached)


def to_collision_object(header: Header, change: Change) -> CollisionObject:
    """Shapes are given relative to the object's pose, so that a move needs only that."""
    item, operation = change.item, OPERATIONS[change.operation]
    pose = conversions.to_pose(item.position, item.orientation)
    message = CollisionObject(header=header, id=item.name, pose=pose, operation=operation)
    solid = shape_msgs.SolidPrimitive
    for shape in collision_shapes(item) if change.operation == "add" else ():
        if isinstance(shape, Box):
            message.primitives.append(solid(type=solid.BOX, dimensions=shape.size.tolist()))
            message.primitive_poses.append(conversions.to_pose(shape.centre))
        elif isinstance(shape, Cylinder):
            sizes = [shape.height, shape.radius]
            message.primitives.append(solid(type=solid.CYLINDER, dimensions=sizes))
            message.primitive_poses.append(conversions.to_pose(np.zeros(3)))
        else:
            corners = shape.triangles.astype(np.uint32)
            triangles = [shape_msgs.MeshTriangle(vertex_indices=three) for three in corners]
            vertices = [conversions.to_point(vertex) for vertex in shape.vertices]
            message.meshes.append(shape_msgs.Mesh(triangles=triangles, vertices=vertices))
            message.mesh_poses.append(conversions.to_pose(np.zeros(3)))
    return message
