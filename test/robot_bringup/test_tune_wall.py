"""`rovuno tune` on a running simulated corridor robot, and the trial of a sampled drivetrain."""

from robot_bringup.trials import load_corridor_trial
from robot_core import topics
from robot_core.drivetrain.measurement import TuningStage
from robot_sim.drivetrains import sample_dynamics
from support.monitored_run import start_monitored_run
from support.waiting import wait_until


def test_robot_that_faces_no_wall_is_refused_and_does_not_move(domain, rovuno, tmp_path):
    arguments = "teleop --sim --seed 1 --without cockpit"
    with start_monitored_run(tmp_path / "robot", arguments) as robot:
        wait_until(lambda: "Ctrl-C stops" in robot.log)
        assert "2 m from a bare wall" in rovuno("tune", status=2).stderr
        assert not any(any(duty) for _, *duty in robot.read_duties())


def test_corridor_trial_tunes_a_sampled_drivetrain_before_the_run():
    trial = load_corridor_trial(driver="sonar", drivetrain="random")
    backend = trial.create_backend(3)
    assert backend.body.dynamics == sample_dynamics(3)
    stages = []
    trial.create_runner(
        backend, 3, {topics.DRIVETRAIN: lambda value, _: stages.append(value.stage)}
    )
    assert stages[-1] is TuningStage.TUNED
