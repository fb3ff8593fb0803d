"""The ROS 2 node. It only translates between messages and ttacope_core."""
