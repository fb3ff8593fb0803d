# Where a parallel gripper closes on an object.

string KIND_TOP="top"    # along the object's z axis
string KIND_SIDE="side"  # across it
string KIND_RIM="rim"    # one finger inside the wall, one outside

string kind
geometry_msgs/Pose pose         # midway between the fingertips; z approaches, the fingers close along y
geometry_msgs/Vector3 approach  # the pose's z axis
float64 width                   # metres of object expected between the fingers
float64 opening                 # metres between the fingers on the way in
