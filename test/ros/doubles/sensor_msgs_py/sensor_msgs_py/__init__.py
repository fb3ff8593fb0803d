"""TEST DOUBLE of sensor_msgs_py."""
