std_msgs/Header header  # the colour image's stamp; the target frame, or else the camera's
ObjectPose[] objects
