<?xml version="1.0"?>
<package format="3">
  <name>robot_safety</name>
  <version>0.1.0</version>
  <description>The arbiter: command multiplexing, collision monitoring and recovery.</description>
  <maintainer email="maintainers@rovuno.invalid">Rovuno maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>robot_core</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
