cmake_minimum_required(VERSION 3.16)
project(ttacope)

find_package(action_msgs REQUIRED)
find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

# The generated Python package takes the name ttacope, hence ttacope_core and ttacope_ros.
rosidl_generate_interfaces(${PROJECT_NAME}
  action/FindObject.action
  msg/Grasp.msg
  msg/Instance.msg
  msg/Instances.msg
  msg/ObjectPose.msg
  msg/ObjectPoseArray.msg
  srv/LoadCheckpoint.srv
  srv/SaveCheckpoint.srv
  DEPENDENCIES action_msgs builtin_interfaces geometry_msgs sensor_msgs std_msgs
)

ament_python_install_package(ttacope_core)
ament_python_install_package(ttacope_ros)

# PROGRAMS keeps "#!/usr/bin/env python3", so that the node finds torch in a virtual environment.
install(PROGRAMS scripts/ttacope_node scripts/ttacope_player DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config examples launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(ros test/ros TIMEOUT 900 WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
