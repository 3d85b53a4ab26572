<?xml version="1.0"?>
<package format="3">
  <name>robot_evaluation</name>
  <version>0.1.0</version>
  <description>Closed-loop evaluation without ROS: trials, replay and data generation.</description>
  <maintainer email="maintainers@rovuno.invalid">Rovuno maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>color_sensing</exec_depend>
  <exec_depend>imitation_driver</exec_depend>
  <exec_depend>line_follower</exec_depend>
  <exec_depend>robot_core</exec_depend>
  <exec_depend>robot_recorder</exec_depend>
  <exec_depend>robot_safety</exec_depend>
  <exec_depend>robot_sim</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
