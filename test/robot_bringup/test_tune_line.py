"""`rovuno tune` on a simulated line robot, and `rovuno trial line` with a measured robot."""

import json

import pytest

from robot_core.config.robot import RobotConfig
from robot_core.drivetrain.measurement import DrivetrainMeasurement, TuningStage
from robot_core.drivetrain.tuning_file import save_tuning
from support.monitored_run import start_monitored_run
from support.waiting import wait_until


def test_a_trial_simulates_the_robot_of_a_tuning_file(rovuno_without_ros, tmp_path):
    values = {"chassis.max_speed": 0.4, "chassis.dead_band": 0.3, "chassis.speed_exponent": 0.6}
    measurement = DrivetrainMeasurement(TuningStage.TUNED, values)
    save_tuning(measurement, RobotConfig(), tmp_path / "tuning.json")
    result = rovuno_without_ros(
        "trial", "line", "--drivetrain", "tuning.json", "--seeds", "0", "--json",
        "--speed", "0.25", "--speed", "1",
    )  # fmt: skip
    slow, fast = map(json.loads, result.stdout.splitlines())
    assert slow["succeeded"] == fast["succeeded"] == 1
    assert slow["mean_speed"] < 0.25 < fast["mean_speed"] < 0.4
    assert fast["mean_speed_after_tuning"] == pytest.approx(fast["mean_speed"])


@pytest.mark.realtime
def test_tune_measures_a_running_robot_and_leaves_it_disarmed(domain, rovuno, tmp_path):
    (tmp_path / "robot.yaml").write_text(
        "/**:\n  ros__parameters:\n    tuning.automatic: false\n"
        "/**/follower:\n  ros__parameters:\n    speed: 0.01\n"
    )
    arguments = f"line --sim --seed 1 --without cockpit --params {tmp_path / 'robot.yaml'}"
    with start_monitored_run(tmp_path / "robot", arguments) as robot:
        wait_until(lambda: "Ctrl-C stops" in robot.log)
        lines = dict(line.split()[:2] for line in rovuno("tune").stdout.splitlines())
        assert 0.55 < float(lines["chassis.max_speed"]) < 1.0
        assert (tmp_path / "tuning.png").read_bytes().startswith(b"\x89PNG")
        wait_until(lambda: "Disarmed" in robot.log.rpartition("Measuring the motors")[2])
