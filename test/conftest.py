"""Shared markers and fixtures: a private DDS domain, a ROS runtime and the `rovuno` command."""

import fcntl
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import hypothesis
import pytest

from support.domains import reserve_domain_id
from support.processes import get_rovuno_command

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
# A background job ignores SIGINT, and would pass that on to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
hypothesis.settings.register_profile(
    "deterministic", derandomize=True, deadline=None, suppress_health_check=["too_slow"]
)
hypothesis.settings.load_profile("deterministic")

MARKERS = {
    "firmware": "runs the compiled sketch in simavr",
    "browser": "drives the cockpit in Chromium",
    "network": "makes network namespaces",
    "realtime": "asserts on wall-clock time, so it runs serially",
    "launch": "needs a full ROS install",
}


def pytest_addoption(parser):
    parser.addoption(
        "--forbid-skips", action="store_true", help="fail any skipped test but the launch group"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skip_is_forbidden(item, (yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skip_is_forbidden(collector, (yield))


def _fail_if_skip_is_forbidden(node, report):
    forbidden = node.config.getoption("--forbid-skips", False)
    if report.skipped and forbidden and not node.get_closest_marker("launch"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which --forbid-skips forbids: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """Run a `realtime` test while no other xdist worker runs a test."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        return (yield)
    # The workers' base directories share a parent. The queue lock prevents writer starvation.
    directory = Path(item.config.option.basetemp).parent
    is_realtime = item.get_closest_marker("realtime")
    with (directory / "queue.lock").open("w") as queue, (directory / "run.lock").open("w") as run:
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(run, fcntl.LOCK_EX if is_realtime else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        try:
            return (yield)
        finally:
            fcntl.flock(run, fcntl.LOCK_UN)  # a forked child may still hold the descriptor


def pytest_configure(config):
    for name, description in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {description}")


@pytest.fixture(autouse=True)
def _isolate_state_directory(tmp_path_factory, monkeypatch):
    """Keeps tests away from the user's saved calibration."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / uuid.uuid4().hex))


def pytest_runtest_setup(item):
    # Subprocesses inherit an ignored SIGHUP, from nohup or a library, but not a handler.
    signal.signal(signal.SIGHUP, lambda *_: None)
    if item.get_closest_marker("firmware"):
        from support.uno.builds import require_emulator

        require_emulator()


@pytest.fixture
def domain(monkeypatch):
    """Gives this test, and the processes it starts, a DDS domain that nothing else uses."""
    pytest.importorskip("rclpy", reason="needs ROS 2: pip install '.[ros]'")
    with reserve_domain_id() as domain_id:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(domain_id))
        yield domain_id


@pytest.fixture
def runtime(domain):
    from robot_core.ros.runtime import RosRuntime

    # The log level belongs to the process, and an earlier test may have raised it.
    with RosRuntime(["--ros-args", "--log-level", "info"]) as ros_runtime:
        yield ros_runtime


@pytest.fixture
def rovuno(tmp_path):
    """A function that runs the command in `tmp_path`, checks its status and returns the result."""
    return _create_command_runner(get_rovuno_command(), tmp_path)


@pytest.fixture
def rovuno_without_ros(tmp_path):
    """The same, as on a machine where rclpy cannot be imported."""
    code = "import sys; sys.modules['rclpy'] = None; import robot_bringup.__main__"
    return _create_command_runner([sys.executable, "-c", code], tmp_path)


def _create_command_runner(program, directory):
    def run(*arguments, status=0):
        command = [*program, *map(str, arguments)]
        result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run
