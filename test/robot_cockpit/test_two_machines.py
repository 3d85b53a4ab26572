"""A simulated robot and a laptop, each in its own network namespace."""

import contextlib
import subprocess
import time

import pytest

from support.cockpit import get_status_field
from support.machines import (
    LAPTOP_ADDRESS,
    ROBOT_ADDRESS,
    create_robot_and_laptop,
    drop_all_packets,
    get_client_command,
    start_left_turn_client,
)
from support.monitored_run import start_monitored_run
from support.processes import get_rovuno_command, get_support_environment
from support.waiting import wait_until

pytestmark = [pytest.mark.network, pytest.mark.usefixtures("domain")]

TELEOP_ARGUMENTS = "teleop --sim --params sim_differential"
DISCOVERY_DURATION = 4.0  # s; Fast DDS announces itself at start-up, and then every 3 s
IN_FLIGHT_DURATION = 0.5  # s after an outage starts in which a last command may still arrive
OBSERVATION_DURATION = 1.0  # s
TELEMETRY_RATE = 20  # Hz
RAW_IMAGE_BANDWIDTH = 160 * 120 * 3 * 15  # bytes/s of the simulated camera without compression


@pytest.fixture
def machines():
    with create_robot_and_laptop() as pair:
        yield pair


def get_connection_error(machine, url):
    """Run a client on `machine` that is expected to fail, and return its stderr."""
    command = get_client_command(machine, url)
    return subprocess.run(
        command, env=get_support_environment(), capture_output=True, text=True
    ).stderr


@contextlib.contextmanager
def stop_by_network_outage(run, machines):
    """Start an outage and wait until the motors stop. The outage lasts until the block exits."""
    with drop_all_packets(*machines) as outage_time:
        run.measure_stop_delay(outage_time)
        wait_until(
            lambda: time.monotonic() > outage_time + IN_FLIGHT_DURATION and not run.is_moving()
        )
        yield


def test_the_laptop_drives_through_the_robots_cockpit_until_an_outage(machines, tmp_path):
    robot, laptop = machines
    arguments = f"{TELEOP_ARGUMENTS} --network"
    with start_monitored_run(tmp_path, arguments, robot.command_prefix) as run:
        assert run.cockpit_url.startswith(f"http://{ROBOT_ADDRESS}:8750/?token=")
        url_without_token = run.cockpit_url.partition("?")[0]
        assert "403" in get_connection_error(laptop, url_without_token)
        with start_left_turn_client(laptop, run.cockpit_url, tmp_path):
            wait_until(run.is_turning_left)
            with stop_by_network_outage(run, machines):
                assert "█" in run.log  # the QR code
                assert "DDS is open" in run.log


@pytest.mark.realtime
def test_policy_cockpit_and_recorder_run_on_the_laptop_until_an_outage(machines, tmp_path):
    robot, laptop = machines
    arguments = "imitation --sim --params sim_differential --network"
    laptop_nodes = "policy,cockpit,recorder"
    robot_arguments = f"{arguments} --without {laptop_nodes}"
    laptop_arguments = f"{arguments} --only {laptop_nodes} --record bag"
    with (
        start_monitored_run(tmp_path / "robot", robot_arguments, robot.command_prefix) as robot_run,
        start_monitored_run(
            tmp_path / "laptop", laptop_arguments, laptop.command_prefix
        ) as laptop_run,
    ):
        assert LAPTOP_ADDRESS in laptop_run.cockpit_url
        wait_until(robot_run.is_moving)
        time.sleep(0.5)  # excludes the discovery traffic from the bandwidth measurement
        start_time, start_byte_count = time.monotonic(), robot.get_sent_byte_count()
        time.sleep(OBSERVATION_DURATION)
        byte_count = robot.get_sent_byte_count() - start_byte_count
        assert byte_count < RAW_IMAGE_BANDWIDTH * (time.monotonic() - start_time)
        wait_until(robot_run.is_moving)
        with stop_by_network_outage(robot_run, machines):
            assert "Cockpit" not in robot_run.log
        with contextlib.ExitStack() as outage:
            with start_left_turn_client(laptop, laptop_run.cockpit_url, tmp_path) as read_telemetry:

                def get_latest_field(node_name, key):
                    return get_status_field(wait_until(read_telemetry)[-1], node_name, key)

                wait_until(lambda: get_latest_field("arbiter", "driver") == "person")
                wait_until(robot_run.is_turning_left)
                wait_until(lambda: get_latest_field("recorder", "frames"))
                outage.enter_context(stop_by_network_outage(robot_run, machines))
                wait_until(lambda: not read_telemetry()[-1]["is_responding"])
            reconnection_time = time.monotonic()
        time.sleep(OBSERVATION_DURATION)
        assert not any(any(duty) for _, *duty in robot_run.read_duties(reconnection_time))


def run_stop_command(machine, *arguments):
    command = [*machine.command_prefix, *get_rovuno_command("stop", *arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_stop_during_an_outage_is_latched_before_any_motion(machines, tmp_path):
    robot, laptop = machines
    arguments = "imitation --sim --params sim_differential --network"
    robot_arguments = f"{arguments} --without policy,cockpit,recorder"
    with (
        start_monitored_run(tmp_path / "robot", robot_arguments, robot.command_prefix) as robot_run,
        start_monitored_run(
            tmp_path / "laptop", f"{arguments} --only policy", laptop.command_prefix
        ),
    ):
        wait_until(robot_run.is_moving)
        with stop_by_network_outage(robot_run, machines):
            stop_time = time.monotonic()
            result = run_stop_command(laptop, "--network")
        assert result.returncode == 2
        assert "The robot at /sim did not confirm the stop" in result.stderr
        wait_until(lambda: "Emergency stop" in robot_run.log)
        assert not any(any(duty) for _, *duty in robot_run.read_duties(stop_time))


@pytest.mark.parametrize("run_option", ["", "--network"])
def test_stop_works_after_the_robots_shared_memory_is_deleted(machines, tmp_path, run_option):
    robot, _ = machines
    arguments = f"imitation --sim --without cockpit,recorder {run_option}"
    with start_monitored_run(tmp_path, arguments, robot.command_prefix) as run:
        wait_until(run.is_moving)
        # As systemd-logind does at logout. This /dev/shm is private to the machine.
        subprocess.run([*robot.command_prefix, "sh", "-ec", "rm /dev/shm/*fast*"], check=True)
        for stop_options in {(), tuple(run_option.split())}:
            assert run_stop_command(robot, *stop_options).stdout == "Stopped the robot at /sim.\n"
        wait_until(lambda: not run.is_moving())


def test_by_default_the_laptop_reaches_nothing_by_multicast_or_unicast(machines, tmp_path):
    robot, laptop = machines
    ros_defaults = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    with (
        start_monitored_run(
            tmp_path / "robot", TELEOP_ARGUMENTS, robot.command_prefix, **ros_defaults
        ) as robot_run,
        start_monitored_run(
            tmp_path / "laptop",
            f"{TELEOP_ARGUMENTS} --only cockpit --network",
            laptop.command_prefix,
            ROS_STATIC_PEERS=ROBOT_ADDRESS,
        ) as laptop_run,
    ):
        remote_url = robot_run.cockpit_url.replace("127.0.0.1", ROBOT_ADDRESS)
        assert "Cannot connect" in get_connection_error(laptop, remote_url)
        with start_left_turn_client(laptop, laptop_run.cockpit_url, tmp_path) as read_telemetry:
            wait_until(lambda: len(read_telemetry()) > DISCOVERY_DURATION * TELEMETRY_RATE)
            for key in ("statuses", "available_actions", "image_streams"):
                assert not any(telemetry[key] for telemetry in read_telemetry())
        assert not any(any(duty) for _, *duty in robot_run.read_duties())
        assert "page and DDS are reachable only from this machine" in robot_run.log
        assert "--network" in robot_run.log
