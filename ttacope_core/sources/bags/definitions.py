"""The fields of messages that rosbags does not know, for bags that do not define them."""

INSTANCES, OBJECTS = "ttacope/msg/Instances", "ttacope/msg/ObjectPoseArray"
DETECTIONS = "vision_msgs/msg/Detection3DArray"


def _definition(fields: str, parts: dict[str, str]) -> str:
    sections = [fields, *(f"MSG: {name}\n{part}" for name, part in parts.items())]
    return f"\n{'=' * 80}\n".join(sections).replace("; ", "\n") + "\n"


DEFINITIONS = {
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms\n",
    INSTANCES: _definition(
        "std_msgs/Header header; sensor_msgs/Image ids; ttacope/Instance[] instances",
        {"ttacope/Instance": "uint16 id; string category; float64 score"},
    ),
    OBJECTS: _definition(
        "std_msgs/Header header; ttacope/ObjectPose[] objects",
        {
            "ttacope/ObjectPose": "uint64 id; string tf_frame; string category; float64 score; "
            "geometry_msgs/Pose pose; float64[36] covariance; geometry_msgs/Vector3 size; "
            "string symmetry; float64 inlier_share; string model; uint32 views; bool seen; "
            # `stable` lies in what was padding, so recordings from before it decode too.
            "bool stable; builtin_interfaces/Time last_seen; "
            "bool has_handle; geometry_msgs/Point body_position; float64 body_radius"
        },
    ),
    DETECTIONS: _definition(
        "std_msgs/Header header; vision_msgs/Detection3D[] detections",
        {
            "vision_msgs/Detection3D": "std_msgs/Header header; "
            "vision_msgs/ObjectHypothesisWithPose[] results; vision_msgs/BoundingBox3D bbox; "
            "string id",
            "vision_msgs/ObjectHypothesisWithPose": "vision_msgs/ObjectHypothesis hypothesis; "
            "geometry_msgs/PoseWithCovariance pose",
            "vision_msgs/ObjectHypothesis": "string class_id; float64 score",
            "vision_msgs/BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
        },
    ),
}
