<?xml version="1.0"?>
<package format="3">
  <name>robot_bringup</name>
  <version>0.1.0</version>
  <description>The rovuno command, the launch files and ControlStack.</description>
  <maintainer email="maintainers@rovuno.invalid">Rovuno maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>color_sensing</exec_depend>
  <exec_depend>imitation_driver</exec_depend>
  <exec_depend>line_follower</exec_depend>
  <exec_depend>robot_bridge</exec_depend>
  <exec_depend>robot_cockpit</exec_depend>
  <exec_depend>robot_core</exec_depend>
  <exec_depend>robot_evaluation</exec_depend>
  <exec_depend>robot_recorder</exec_depend>
  <exec_depend>robot_safety</exec_depend>
  <exec_depend>robot_sim</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>joy</exec_depend>
  <exec_depend>teleop_twist_joy</exec_depend>
  <exec_depend>rqt_console</exec_depend>
  <exec_depend>rqt_gui</exec_depend>
  <exec_depend>rqt_reconfigure</exec_depend>
  <exec_depend>rqt_topic</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <test_depend>cv_bridge</test_depend>
  <test_depend>launch_testing</test_depend>
  <test_depend>launch_testing_ros</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
