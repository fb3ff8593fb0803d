"""From poses to picking: ~/find_object, MoveIt's planning scene, keep-out and the example."""

import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.action import ActionClient
from rig import PATIENCE, SECOND, SHARE, header, matrix, messages, xyz
from std_srvs.srv import Trigger
from test_node_launch import launch, needs_launch
from ttacope.action import FindObject

from ttacope_core.sources.messages import stamp_of
from ttacope_ros.conversions import to_point

TENTH = SECOND // 10
needs_moveit = pytest.mark.skipif(not find_spec("moveit_msgs"), reason="needs moveit_msgs")


class Desk:
    """Shows the node one frame again and again, from a camera that TF places in `table`."""

    def __init__(self, node, frame, labels):
        self.node, self.frame = node, replace(frame, instances=None, world_from_camera=None)
        self.pose, self.stamp = frame.world_from_camera, node.fresh_stamp()
        self.places = {x.category: x.transformed(self.pose).position for x in labels}
        node.place("table", self.pose, child="eye")

    def show(self, frame=None):
        self.stamp += TENTH
        return self.node.ask(*messages(frame or self.frame, self.stamp, "eye")).objects

    def settle(self):
        return self.node.until(lambda: (x := self.show()) and all(o.stable for o in x) and x)

    def near(self, category):
        return PointStamped(header=header(0, "table"), point=to_point(self.places[category]))


@pytest.fixture
def desk(node, labelled_clip):
    return Desk(node, *labelled_clip[0])


@pytest.fixture(scope="module")
def client(node):
    client = ActionClient(node.probe, FindObject, "ttacope/find_object")
    node.until(client.server_is_ready)
    return client


class Goal:
    def __init__(self, node, client, **fields):
        self.node, self.feedback = node, []
        goal = FindObject.Goal(**{"timeout": 0.0, **fields})
        sent = client.send_goal_async(goal, lambda m: self.feedback.append(m.feedback.message))
        node.until(sent.done)
        self.handle = sent.result()
        self._answer = self.handle.get_result_async()

    def hears(self, text, meanwhile=None):
        return self.node.until(lambda: any(text in x for x in list(self.feedback)), meanwhile)

    def ends(self, status, meanwhile=None):
        self.node.until(self._answer.done, meanwhile)
        answer = self._answer.result()
        assert answer.status == getattr(GoalStatus, f"STATUS_{status}"), answer.result.message
        assert answer.result.found == (status == "SUCCEEDED")
        return answer.result


def test_several_clients_each_get_their_nearest_stable_object(node, client, desk):
    cup = Goal(node, client, categories=["Cup"])
    by_point = Goal(node, client, categories=["can", "bowl", "bottle"], near=desk.near("bottle"))
    too_far = Goal(node, client, categories=["can"], near=desk.near("bottle"), radius=0.1)
    cup.hears("no frame has been processed")
    desk.show()
    cup.hears("is not stable")

    mug = cup.ends("SUCCEEDED", desk.show)
    assert (mug.object.category, mug.object.stable, mug.header.frame_id) == ("mug", True, "eye")
    assert mug.object in node.received(node.answers, stamp_of(mug)).objects
    rim = desk.pose @ matrix(mug.grasps[0].pose.position, mug.grasps[0].pose.orientation)
    assert rim[:3, 2] == pytest.approx([0, 0, -1], abs=0.1)
    assert 0.02 < np.linalg.norm((rim[:3, 3] - desk.places["mug"])[:2]) < 0.08
    assert desk.pose[:3, :3] @ xyz(mug.grasps[0].approach) == pytest.approx(rim[:3, 2])
    assert by_point.ends("SUCCEEDED", desk.show).object.category == "bottle"

    too_far.hears("beyond the radius", desk.show)
    too_far.handle.cancel_goal_async()
    assert "beyond the radius" in too_far.ends("CANCELED").message


def test_a_timeout_says_what_was_seen(node, client, desk):
    desk.settle()
    assert "no frame" in Goal(node, client, timeout=0.1).ends("ABORTED").message

    def attempt():
        """On a busy machine a goal can time out before any frame."""
        goal = Goal(node, client, categories=["laptop"], min_score=1.0, timeout=0.5)
        return (result := goal.ends("ABORTED", desk.show)).visible and result

    result = node.until(attempt)
    assert result.message.startswith("timed out: ") and "scores only" in result.message
    assert all(item.tf_frame in result.message for item in result.visible)


def test_a_goal_that_cannot_be_met_says_why(node, client, desk):
    for fields, complaint in [
        ({"categories": ["mgu"]}, "reports no 'mgu', only bottle"),
        ({"radius": -1.0}, "radius must be"),
        ({"timeout": float("nan")}, "timeout must be"),
        ({"near": PointStamped(point=to_point(np.ones(3)))}, "no frame_id"),
    ]:
        assert complaint in Goal(node, client, **fields).ends("ABORTED").message

    lost = Goal(node, client, near=PointStamped(header=header(0, "nowhere")))
    lost.hears("TF does not give 'nowhere'", desk.show)
    assert node.transition("deactivate")
    try:
        assert "deactivated" in lost.ends("ABORTED").message
        assert "not active" in Goal(node, client).ends("ABORTED").message
    finally:
        assert node.transition("activate")
        node.ready()


def test_the_workspace_and_the_robot_are_placed_by_tf(node, desk):
    def categories():
        return {item.category for item in desk.show()}

    for name, rise in (("elbow", 0.4), ("wrist", -0.05), ("tool", 0)):
        pose = np.eye(4)
        pose[:3, 3] = desk.places["mug"] + (0, 0, rise)
        node.place("table", pose, child=name)
    left = {"workspace.frame": "table", "workspace.min": [-1.0, 0.1, 0.0], "tf.timeout": 5.0}
    with node.having(left):
        assert categories() == {"bottle", "mug", "plate"}
        with node.having({"robot.links": ["elbow", "wrist"]}):
            assert categories() == {"bottle", "plate"}
            with node.having({"robot.grip_frames": ["tool"], "robot.grip_radius": 0.09}):
                assert categories() == {"bottle", "mug", "plate"}
            assert "2 links need 1" in node.set({"robot.radii": [0.1, 0.1]}).reason
        assert "min must be below max" in node.set({"workspace.max": [1.0, 0.0, 1.0]}).reason
    with node.having({"robot.links": ["elbow", "absent"]}):
        node.send(*messages(desk.frame, refused := desk.stamp + TENTH, "eye"))
        assert "'absent'" in node.complaint("cannot place the workspace or the robot")["message"]
    assert refused not in map(stamp_of, node.answers)


class MoveGroup:
    """Takes collision objects by the rules of MoveIt's planning scene."""

    def __init__(self, probe, has_service):
        from moveit_msgs.msg import CollisionObject
        from moveit_msgs.srv import GetPlanningScene

        self.world, self.attached, self.log, self.questions = {}, [], [], 0
        if has_service:
            probe.create_service(GetPlanningScene, "/get_planning_scene", self._answer)
        probe.create_subscription(CollisionObject, "/collision_object", self._take, 100)

    def attach(self, name):
        from moveit_msgs.msg import AttachedCollisionObject

        self.attached = [AttachedCollisionObject(link_name="tool", object=self.world.pop(name))]

    def _answer(self, request, response):
        if request.components.components & request.components.ROBOT_STATE_ATTACHED_OBJECTS:
            response.scene.robot_state.attached_collision_objects = self.attached
        self.questions += 1
        return response

    def _take(self, message):
        if message.operation == message.ADD:
            self.world[message.id] = message
        elif message.operation == message.REMOVE:
            self.world.pop(message.id, None)
        elif message.id in self.world and not (message.primitives or message.meshes):
            self.world[message.id].pose = message.pose
        self.log.append(message)


@needs_moveit
def test_the_planning_scene_follows_the_stable_objects(node, desk, rig):
    from moveit_msgs.msg import CollisionObject

    with node.having({"moveit.enabled": True, "fixed_frame": "table", "tf.timeout": 5.0}):
        objects = {item.category: item for item in desk.settle()}
        names = {category: item.tf_frame for category, item in objects.items()}
        node.complaint("MoveIt is not listening")
        moveit = MoveGroup(rig.probe, has_service=True)
        node.until(lambda: moveit.world.keys() == set(names.values()))

        can, box, bowl = (moveit.world[names[category]] for category in ("can", "box", "bowl"))
        assert can.header.frame_id == "table"
        assert xyz(can.pose.position) == pytest.approx(desk.places["can"], abs=0.01)
        (cylinder,), (cuboid,), size = can.primitives, box.primitives, objects["can"].size
        assert cylinder.type == cylinder.CYLINDER
        assert cylinder.dimensions[cylinder.CYLINDER_HEIGHT] == pytest.approx(size.z)
        assert cylinder.dimensions[cylinder.CYLINDER_RADIUS] == pytest.approx(size.x / 2)
        assert list(cuboid.dimensions) == pytest.approx(xyz(objects["box"].size))
        assert (len(bowl.meshes), len(bowl.mesh_poses), len(bowl.primitives)) == (1, 1, 0)

        node.status()
        sent, asked = len(moveit.log), moveit.questions
        for _ in range(5):
            desk.show()
        node.status()
        assert (len(moveit.log), moveit.questions) == (sent, asked)

        # The robot takes the mug, and everything recedes by 2 cm.
        moveit.attach(names["mug"])
        desk.frame = replace(desk.frame, depth=desk.frame.depth + 0.02 * (desk.frame.depth > 0))
        before = xyz(can.pose.position)
        node.until(lambda: np.linalg.norm(xyz(can.pose.position) - before) > 0.01, desk.show)
        assert CollisionObject.MOVE in [m.operation for m in moveit.log[sent:] if m.id == can.id]

        assert node.call(Trigger, "forget").success
        desk.show(replace(desk.frame, depth=desk.frame.depth * 0))
        node.until(lambda: not moveit.world)
        assert names["mug"] not in [message.id for message in moveit.log[sent:]]

        (held,), moveit.attached = moveit.attached, []
        moveit.world[held.object.id] = held.object
        node.until(lambda: not moveit.world)
        node.until(lambda: moveit.world, desk.show)
    node.until(lambda: not moveit.world)


@needs_moveit
def test_without_the_service_attachments_are_heard_on_their_topic(node, desk, rig):
    from moveit_msgs.msg import AttachedCollisionObject, CollisionObject

    moveit, topic = MoveGroup(rig.probe, has_service=False), "/attached_collision_object"
    with node.having({"moveit.enabled": True}):
        held, *others = (item.tf_frame for item in desk.settle())
        node.until(lambda: moveit.world.keys() == {held, *others})
        node.publish(
            topic, AttachedCollisionObject(link_name="tool", object=CollisionObject(id=held))
        )
        node.status()
        assert node.call(Trigger, "forget").success
        desk.show(replace(desk.frame, depth=desk.frame.depth * 0))
        node.until(lambda: moveit.world.keys() == {held})
        everything = CollisionObject(operation=CollisionObject.REMOVE)
        node.publish(topic, AttachedCollisionObject(object=everything))
        node.until(lambda: not moveit.world)


def test_moveit_msgs_is_needed_only_with_moveit(rig):
    program = rig.folder / "without_moveit.py"
    program.write_text(
        "import sys; sys.modules['moveit_msgs'] = None\n"
        "from ttacope_ros.main import node_main; node_main()"
    )
    assert rig.start({"moveit.enabled": True}, program=program).process.wait(PATIENCE) == 1
    assert "setting 'moveit.enabled' needs moveit_msgs" in rig.log
    assert "Traceback" not in rig.log


def pick_a_mug(rig):
    """The grasp that the example publishes."""
    grasps = rig.listen(PoseStamped, "grasp")
    command = [sys.executable, SHARE / "examples/pick.py", "mug"]
    namespace = ["--ros-args", "-r", f"__ns:={rig.namespace}"]
    done = subprocess.run([*command, *namespace], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "rim grasp on" in done.stdout
    return rig.until(lambda: list(grasps))[0]


def test_the_example_grasps_the_mug_of_the_demo(node):
    # From the checkout, where the renderer has been compiled already.
    player = [sys.executable, "-c", "from ttacope_ros.main import player_main; player_main()"]
    options = [
        "--ros-args",
        "-r",
        f"__ns:={node.namespace}",
        "-p",
        "rate:=0.0",
        "-p",
        "fixed_frame:=world",
    ]
    with node.having({"fixed_frame": "world"}):
        playing = subprocess.Popen([*player, *options], cwd=Path(__file__).parents[2])
        try:
            grasp = pick_a_mug(node)
        finally:
            playing.terminate()
            playing.wait(PATIENCE)
    objects = node.received(node.answers, stamp_of(grasp)).objects
    (mug,) = (item for item in objects if item.category == "mug")
    assert np.linalg.norm(xyz(grasp.pose.position) - xyz(mug.body_position)) < 0.08


@needs_launch
def test_the_example_works_against_the_demo_launch_file(rig):
    launch(rig, "demo")
    assert pick_a_mug(rig).header.frame_id == "camera"
