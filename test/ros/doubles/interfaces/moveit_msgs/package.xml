<?xml version="1.0"?>
<package format="3">
  <name>moveit_msgs</name>
  <version>0.0.0</version>
  <description>TEST DOUBLE of moveit_msgs, for machines without a ROS distribution.</description>
  <maintainer email="maintainers@ttacope.invalid">The ttacope project</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
