"""Asks ttacope for the nearest object of some categories, and publishes where to grasp it.

python pick.py mug bowl
"""

import sys

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.utilities import remove_ros_args
from ttacope.action import FindObject

STAND_OFF = 0.1  # metres from the grasp, where the straight approach begins
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def find(node: Node, categories: list[str]) -> FindObject.Result:
    client = ActionClient(node, FindObject, "ttacope/find_object")
    while not client.wait_for_server(timeout_sec=5.0):
        print("waiting for ttacope", flush=True)
    goal = FindObject.Goal(categories=categories, min_score=0.5, graspable=True, timeout=60.0)
    sent = client.send_goal_async(goal, lambda update: print(update.feedback.message, flush=True))
    rclpy.spin_until_future_complete(node, sent)
    answer = sent.result().get_result_async()
    rclpy.spin_until_future_complete(node, answer)
    return answer.result().result


def main() -> int:
    rclpy.init()
    node = rclpy.create_node("pick")
    publisher = node.create_publisher(PoseStamped, "grasp", LATCHED)
    result = find(node, remove_ros_args()[1:])
    print(result.message)
    if not result.found:
        return 1

    grasp = result.grasps[0]  # a planner would try each in turn
    tips, approach = grasp.pose.position, grasp.approach
    at = [tips.x, tips.y, tips.z]
    start = [
        x - STAND_OFF * a for x, a in zip(at, (approach.x, approach.y, approach.z), strict=True)
    ]
    print(f"{grasp.kind} grasp on {result.object.tf_frame}, in {result.header.frame_id}:")
    print(f"1. open to {grasp.opening * 1000:.0f} mm")
    print("2. plan to", *(f"{x:.3f}" for x in start))
    print("3. move straight to", *(f"{x:.3f}" for x in at))
    print(f"4. close on about {grasp.width * 1000:.0f} mm, and attach {result.object.tf_frame}")
    publisher.publish(PoseStamped(header=result.header, pose=grasp.pose))
    publisher.wait_for_all_acked(Duration(seconds=2))
    return 0


if __name__ == "__main__":
    sys.exit(main())
