name: ros
on: [push, pull_request]

jobs:
  colcon:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        distro: [jazzy, lyrical]
    container: ros:${{ matrix.distro }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/rovuno
      - name: Install the ROS packages that package.xml names
        run: |
          apt-get update
          apt-get install -y python3-venv
          rosdep update
          rosdep install -y --from-paths src --ignore-src \
            --skip-keys "rviz2 rqt_console rqt_gui rqt_reconfigure rqt_topic"
      - name: Build, as the README does
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          python3 -m venv --system-site-packages .venv && source .venv/bin/activate
          pip install --upgrade pip
          pip install --only-deps "./src/rovuno[train,test]" -c src/rovuno/constraints-$ROS_DISTRO.txt
          python -m colcon build
      - name: Test
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          source .venv/bin/activate
          source install/setup.bash
          python -m colcon test --packages-select robot_bringup --event-handlers console_direct+
          python -m colcon test-result --verbose
      - name: Fail unless the launch tests and the cv_bridge round trip ran
        run: |
          python3 - <<'PYTHON'
          from xml.etree import ElementTree

          cases = ElementTree.parse("build/robot_bringup/pytest.xml").iter("testcase")
          ran = [f"{c.get('classname')} {c.get('name')}" for c in cases if c.find("skipped") is None]
          for group in ("test_launch_files", "test_cv_bridge"):
              assert any(group in name for name in ran), f"no {group} test ran"
          PYTHON
