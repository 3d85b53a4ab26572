"""The control lock, request authorization and telemetry flow control, with no I/O."""

import pytest

from robot_cockpit.client_manager import MAX_ACTION_AGE, MAX_TELEMETRY_BACKLOG, ClientManager
from robot_cockpit.control_lock import LOCK_TIMEOUT, MAX_COMMAND_AGE, NEUTRAL_JOYSTICK, LockState
from robot_cockpit.messages import (
    Acknowledgment,
    ActionRequest,
    DriveCommand,
    EmergencyStop,
    JoystickRelease,
)
from robot_core.data_types import JoystickCommand
from support.cockpit import FakeRobot

NOW = 100.0  # s
FORWARD = JoystickCommand(0.0, 0.5)


def create_drive_command(telemetry_time=NOW):
    return DriveCommand(
        telemetry_time=telemetry_time, steer=FORWARD.steer, throttle=FORWARD.throttle
    )


@pytest.fixture
def robot():
    return FakeRobot()


@pytest.fixture
def manager(robot):
    return ClientManager(robot)


@pytest.fixture
def owner(manager, robot):
    """A client that is driving, and so owns the control lock."""
    client = manager.add_client(NOW)
    manager.handle_message(client, create_drive_command(), NOW)
    assert robot.joystick_commands.pop() == FORWARD
    return client


def test_a_client_that_never_drives_publishes_nothing(manager, robot):
    client = manager.add_client(NOW)
    manager.handle_message(client, Acknowledgment(telemetry_time=NOW), NOW)
    manager.handle_message(client, JoystickRelease(), NOW)
    manager.check_command_timeout(NOW + 10)
    manager.remove_client(client)
    assert robot.joystick_commands == []


def test_releasing_the_joystick_publishes_one_neutral_command(manager, robot, owner):
    manager.handle_message(owner, JoystickRelease(), NOW)
    assert robot.joystick_commands == [NEUTRAL_JOYSTICK]
    manager.check_command_timeout(NOW + 10)
    manager.remove_client(owner)
    assert robot.joystick_commands == [NEUTRAL_JOYSTICK]


def test_removing_the_owner_stops_the_robot_and_frees_the_lock(manager, robot, owner):
    manager.remove_client(owner)
    manager.handle_message(manager.add_client(NOW), create_drive_command(), NOW)
    assert robot.joystick_commands == [NEUTRAL_JOYSTICK, FORWARD]


def test_a_command_is_never_repeated_and_its_timeout_stops_the_robot(manager, robot, owner):
    manager.check_command_timeout(NOW + MAX_COMMAND_AGE - 0.01)
    assert robot.joystick_commands == []
    manager.check_command_timeout(NOW + MAX_COMMAND_AGE + 0.01)
    assert robot.joystick_commands == [NEUTRAL_JOYSTICK]


@pytest.mark.parametrize("age", [MAX_COMMAND_AGE + 0.01, 30.0, -0.01])
def test_a_command_with_a_stale_or_future_time_is_ignored(manager, robot, age):
    manager.handle_message(manager.add_client(NOW), create_drive_command(NOW - age), NOW)
    assert robot.joystick_commands == []


def test_a_delayed_command_expires_relative_to_its_telemetry_time(manager, robot):
    client = manager.add_client(NOW)
    manager.handle_message(client, create_drive_command(), NOW + MAX_COMMAND_AGE - 0.01)
    manager.check_command_timeout(NOW + MAX_COMMAND_AGE + 0.01)
    assert robot.joystick_commands == [FORWARD, NEUTRAL_JOYSTICK]


def test_a_second_client_cannot_drive_until_the_lock_times_out(manager, robot, owner):
    other = manager.add_client(NOW)
    manager.handle_message(other, create_drive_command(), NOW)
    manager.handle_message(other, JoystickRelease(), NOW)
    assert robot.joystick_commands == []
    assert manager.create_telemetry(owner, NOW)["control_lock"] is LockState.OWNED
    assert manager.create_telemetry(other, NOW)["control_lock"] is LockState.OWNED_BY_OTHER
    manager.handle_message(other, create_drive_command(NOW + LOCK_TIMEOUT), NOW + LOCK_TIMEOUT)
    assert robot.joystick_commands == [FORWARD]


def test_a_client_without_the_lock_can_only_stop_and_disarm(manager, robot, owner):
    other = manager.add_client(NOW)
    manager.handle_message(other, EmergencyStop(), NOW)
    for action in ("release_estop", "arm", "set_mode", "disarm"):
        manager.handle_message(other, ActionRequest(action=action, telemetry_time=NOW), NOW)
    assert (robot.estop_count, robot.action_names) == (1, ["disarm"])
    assert "Someone else" in manager.create_telemetry(other, NOW)["results"][0]["text"]


def test_a_stale_action_request_cannot_start_the_robot(manager, robot):
    client = manager.add_client(NOW)
    for action in ("arm", "resume", "release_estop", "disarm"):
        request = ActionRequest(action=action, telemetry_time=NOW)
        manager.handle_message(client, request, NOW + MAX_ACTION_AGE + 0.01)
    assert robot.action_names == ["disarm"]


@pytest.mark.parametrize(
    ("action", "age", "expected"), [("arm", 0, False), ("arm", 30, True), ("discard", 0, True)]
)
def test_a_result_is_displayed_on_failure_or_if_the_action_shows_success(
    manager, action, age, expected
):
    client = manager.add_client(NOW)
    manager.handle_message(client, ActionRequest(action=action, telemetry_time=NOW - age), NOW)
    (result,) = manager.create_telemetry(client, NOW)["results"]
    assert result["is_displayed"] is expected


def test_telemetry_pauses_until_a_slow_client_acknowledges_it(manager):
    client = manager.add_client(NOW)
    messages = [manager.create_telemetry(client, NOW + step / 10) for step in range(100)]
    last_sent_time = max(message["time"] for message in messages if message)
    assert last_sent_time < NOW + MAX_TELEMETRY_BACKLOG + 0.2
    manager.handle_message(client, Acknowledgment(telemetry_time=last_sent_time), NOW + 10)
    assert manager.create_telemetry(client, NOW + 10)


def test_the_robot_has_clients_until_the_last_one_is_removed(manager, robot):
    first, second = manager.add_client(NOW), manager.add_client(NOW)
    manager.remove_client(first)
    assert robot.has_clients
    manager.remove_client(second)
    assert not robot.has_clients
