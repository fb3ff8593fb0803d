# A tight box round one object. Its origin is the box's centre, z is up, and x points toward a
# mug's handle, a camera's lens or a laptop's user.

string SYMMETRY_NONE="none"
string SYMMETRY_CONTINUOUS="continuous"    # round: any spin about z is as good
string SYMMETRY_HALF_TURN="half_turn"      # oval, or a box, with x along the long side
string SYMMETRY_UNKNOWN_YAW="unknown_yaw"  # a mug whose handle is not known; a cup

uint64 id                          # the track's; never reused
string tf_frame                    # such as mug_3; reused as late as possible
string category
float64 score
geometry_msgs/Pose pose
float64[36] covariance             # of the pose, as in geometry_msgs/PoseWithCovariance
geometry_msgs/Vector3 size         # metres, the full extent along the object's x, y, z
string symmetry                    # about z
float64 inlier_share               # of the object's depth samples, those that fit the pose
string model                       # "student" or "teacher": whose pose won the ensemble
uint32 views                       # viewpoints that were fused into the pose
bool seen                          # this frame's depth confirms it; false when hidden or remembered
bool stable                        # confirmed over several frames and at rest: a gripper may go for it
builtin_interfaces/Time last_seen

# A handle pulls the box's centre aside. The body is the cylinder, parallel to z, without it.
bool has_handle
geometry_msgs/Point body_position  # in the header's frame; set only with has_handle
float64 body_radius
