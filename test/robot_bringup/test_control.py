"""`rovuno arm`, `rovuno stop` and a second `rovuno run`, beside running simulated robots."""

from support.monitored_run import start_monitored_run
from support.waiting import wait_until

RUN_ARGUMENTS = "imitation --sim --without cockpit"


def test_stop_latches_every_robot_and_arm_requires_an_unambiguous_one(domain, rovuno, tmp_path):
    with (
        start_monitored_run(tmp_path / "first", RUN_ARGUMENTS) as first,
        start_monitored_run(tmp_path / "second", f"{RUN_ARGUMENTS} --namespace lab/two") as second,
    ):
        wait_until(lambda: first.is_moving() and second.is_moving())
        assert rovuno("stop").stdout.splitlines() == [
            "Stopped the robot at /lab/two.",
            "Stopped the robot at /sim.",
        ]
        wait_until(lambda: not first.is_moving() and not second.is_moving())
        error_message = rovuno("arm", "--release", status=2).stderr
        assert "--namespace /lab/two or --namespace /sim" in error_message
        hint = "`rovuno arm --release --namespace /sim`"
        assert hint in rovuno("arm", "--namespace", "sim", status=2).stderr
        assert hint in first.log
        assert "`rovuno arm --release`" not in first.log
        assert not first.is_moving()
        rovuno(*hint.strip("`").split()[1:])
        wait_until(first.is_moving)
        assert not second.is_moving()


def test_a_second_run_is_refused_and_stop_needs_no_writable_home(
    domain, rovuno, tmp_path, monkeypatch
):
    (tmp_path / "file").touch()
    for name in ("HOME", "ROS_HOME", "ROS_LOG_DIR"):  # permissions do not restrict root
        monkeypatch.setenv(name, str(tmp_path / "file/directory"))
    with start_monitored_run(tmp_path / "robot", RUN_ARGUMENTS) as robot:
        wait_until(lambda: robot.is_moving() or robot.process.poll() is not None)
        (error_message,) = rovuno("run", "teleop", "--sim", status=2).stderr.splitlines()
        assert "already running at /sim" in error_message
        assert "second node" not in robot.log
        rovuno("stop")
        wait_until(lambda: not robot.is_moving())
        assert rovuno("arm", "--release").stdout == "Armed the robot at /sim.\n"
        wait_until(robot.is_moving)
