"""Runs `rovuno run` as a subprocess, and exposes its cockpit URL and simulated motor duties.

As a program, it is the `rovuno` command, and prints each duty that reaches the motors.
"""

import contextlib
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support.domains import reserve_domain_id
from support.processes import get_support_environment, start_process
from support.waiting import wait_until


@dataclass(frozen=True)
class MonitoredRun:
    directory: Path
    process: subprocess.Popen

    @property
    def log(self):
        return (self.directory / "log").read_text()

    @property
    def cockpit_url(self):
        wait_until(lambda: "Ctrl-C stops" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return re.search(r"Cockpit: (\S+)", self.log)[1]

    def read_duties(self, since=0.0):
        """Return rows of (steady time, first duty, second duty) from the time `since` on."""
        lines = (self.directory / "motors").read_text().split("\n")[:-1]
        return [row for line in lines if (row := tuple(map(float, line.split())))[0] >= since]

    def get_duty(self):
        return [(0.0, 0.0, 0.0), *self.read_duties()][-1][1:]

    def is_moving(self):
        return any(self.get_duty())

    def is_turning_left(self):
        return self.get_duty()[0] < 0 < self.get_duty()[1]

    def measure_stop_delay(self, since):
        """Wait until the motors are off, and return the seconds from `since` until then."""
        return (
            wait_until(lambda: [t for t, *duty in self.read_duties(since) if not any(duty)])[0]
            - since
        )


@contextlib.contextmanager
def start_monitored_run(directory, arguments, prefix=(), **environment):
    directory.mkdir(exist_ok=True)
    environment = get_support_environment() | {"XDG_STATE_HOME": str(directory)} | environment
    command = [*prefix, sys.executable, "-m", __name__, "run", *arguments.split()]
    with (
        (directory / "motors").open("w") as motors,
        (directory / "log").open("w") as log,
        start_process(command, cwd=directory, env=environment, stdout=motors, stderr=log) as run,
    ):
        yield (monitored := MonitoredRun(directory, run))
    assert (run.returncode, "Traceback" in monitored.log) == (0, False), monitored.log


@contextlib.contextmanager
def start_simulated_run(directory, arguments):
    with (
        reserve_domain_id() as domain,
        start_monitored_run(directory, f"{arguments} --sim", ROS_DOMAIN_ID=str(domain)) as run,
    ):
        yield run


def _log_motor_duties(backend_class):
    set_motors = backend_class.set_motors

    def log_and_set_motors(robot, duty):
        print(time.monotonic(), duty.first, duty.second, flush=True)
        set_motors(robot, duty)

    backend_class.set_motors = log_and_set_motors


if __name__ == "__main__":
    from robot_bringup.cli.main import main
    from robot_sim.builtin.corridor_backend import CorridorBackend
    from robot_sim.builtin.line_backend import LineBackend

    _log_motor_duties(CorridorBackend)
    _log_motor_duties(LineBackend)
    sys.exit(main())
