"""Context managers that inject a fault on entry, and remove it on exit."""

import itertools
import math
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

from robot_core import topics
from robot_core.bags.reader import Bag
from robot_core.ros import service_client
from robot_core.ros.node import create_qos_profile, get_message_class
from robot_core.status.bridge import BridgeReason
from robot_recorder.playback import get_playback_qos, schedule_messages
from robot_sim.sensors.sonar_timing import NOMINAL_MODULE, SonarModule
from support.processes import EXIT_TIMEOUT, get_rovuno_command
from support.uno.hosts import set_sonar_module

CLOCK_STEPS = itertools.cycle([-3600.0, 86400.0, -0.2, -2.0, 2.0])  # s
DRAIN_TIME = 0.05  # s in which the last messages of a publisher are delivered


@contextmanager
def kill_process(name, harness):
    harness.processes[name].kill()
    yield
    harness.processes[name].wait()
    harness.start_process(name)


@contextmanager
def suspend_process(name, harness):
    harness.processes[name].send_signal(signal.SIGSTOP)
    yield
    harness.processes[name].send_signal(signal.SIGCONT)


@contextmanager
def interrupt_processes(harness):
    """Send SIGINT twice, because launch forwards the terminal's Ctrl-C."""
    for _ in range(2):
        for process in harness.processes.values():
            process.send_signal(signal.SIGINT)
        time.sleep(0.005)
    yield
    exit_codes = {name: process.wait(EXIT_TIMEOUT) for name, process in harness.processes.items()}
    assert not any(exit_codes.values()), exit_codes
    harness.spin_for(DRAIN_TIME)
    for name in exit_codes:
        harness.start_process(name)


@contextmanager
def restart_process(name, harness):
    """Start the new process before stopping the old one, to minimize the gap."""
    old_process = harness.processes[name]
    harness.start_process(name)
    old_process.send_signal(signal.SIGINT)
    old_process.wait(EXIT_TIMEOUT)
    yield


@contextmanager
def stop_and_kill_process(name, harness):
    """Latch the emergency stop and restart the bridge's process. Only a button hold releases it."""
    publisher = harness.node.create_publisher(
        get_message_class(topics.ESTOP.codec.message_type), topics.ESTOP.name, 1
    )

    def is_latched():
        return harness.bridge_status and harness.bridge_status.estop

    def repeat_stop():
        publisher.publish(topics.ESTOP.codec.serialize(True))
        return is_latched()

    harness.spin_until(repeat_stop, "the emergency stop to latch")
    harness.node.destroy_publisher(publisher)
    with kill_process(name, harness):
        yield
    harness.spin_until(is_latched, "the restarted bridge to restore the emergency stop")
    harness.spin_until(lambda: harness.bridge_status.connected, "the Uno to connect")
    with harness.link.lock:
        harness.uno.press_button(hold=True)


@contextmanager
def start_second_run(harness):
    command = get_rovuno_command("run", "teleop", "--params", harness.directory / "robot.yaml")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            harness.spin_until(lambda: process.poll() is not None, "the second run to exit")
        finally:
            process.kill()
        assert (process.wait(), "already running" in process.stderr.read()) == (2, True)
    yield


@contextmanager
def start_calibration(harness):
    harness.spin_until(
        lambda: harness.bridge_status.reason_code is BridgeReason.CALIBRATING,
        "the calibration to disarm the robot",
        service_client.create_trigger_request(topics.CALIBRATE_WHITE),
    )
    yield
    harness.spin_until(
        lambda: harness.bridge_status.reason_code is BridgeReason.DISARMED,
        "the calibration to be cancelled",
        service_client.create_trigger_request(topics.CALIBRATE_CANCEL),
    )


@contextmanager
def add_publisher(topic, harness):
    """Advertise `topic`, as the player of a bag with only that topic does."""
    message_class = get_message_class(topic.codec.message_type)
    publisher = harness.node.create_publisher(message_class, topic.name, 1)
    yield
    harness.node.destroy_publisher(publisher)


@contextmanager
def remove_echoes(harness):
    """Put nothing in range of sonars that hold their pin for 200 ms, and then echo falsely."""
    distances = dict.fromkeys(harness.backend.distances, math.inf)
    set_sonar_module(harness.uno, SonarModule(hold_time=0.2, has_false_echo=True))
    with _set_attribute(harness.backend, "distances", distances):
        yield
    set_sonar_module(harness.uno, NOMINAL_MODULE)


def cut_link_to_uno(harness):
    return _set_attribute(harness.link.module.downlink, "stalled", True)


@contextmanager
def unplug_usb(harness):
    harness.link.unplug()
    yield
    harness.link.plug_in()


@contextmanager
def reset_uno(harness):
    with harness.link.lock:
        harness.uno.reset()
    yield


def corrupt_serial_data(harness):
    return _set_attribute(harness.link, "is_corrupted", True)


def disconnect_ble(harness):
    return _set_attribute(harness.link.module, "in_range", False)


@contextmanager
def stall_ble(harness):
    """Hold the data in both directions, and deliver it late with valid checksums."""
    module = harness.link.module
    with (
        _set_attribute(module.uplink, "stalled", True),
        _set_attribute(module.downlink, "stalled", True),
    ):
        yield


def freeze_camera(harness):
    return _set_attribute(harness.camera_server, "is_frozen", True)


def stall_camera(harness):
    return _set_attribute(harness.camera_server, "is_stalled", True)


def freeze_color_sensor(harness):
    return _set_attribute(harness.uno.colors[1], "frozen", True)


@contextmanager
def unplug_color_sensor(harness):
    with _set_attribute(harness.uno.colors[0], "plugged", False):
        yield
        with harness.link.lock:
            harness.uno.colors[0].brown_out()


@contextmanager
def force_echo_pin(sonar_name, level, harness):
    with harness.link.lock:
        harness.uno.sonars[sonar_name].force(level)
    yield
    with harness.link.lock:
        harness.uno.sonars[sonar_name].force(None)


def fill_disk(harness):
    return harness.disk.fill()


@contextmanager
def step_clocks(clock_count, harness):
    """Step the first `clock_count` clocks. The second clock is the arbiter's."""
    step_size = next(CLOCK_STEPS)
    for clock in harness.clocks[:clock_count]:
        clock.step(step_size)
    yield


@contextmanager
def step_clocks_and_suspend_follower(harness):
    with step_clocks(2, harness), suspend_process("follower", harness):
        yield


@contextmanager
def play_bag(harness):
    """Publish every topic of the robot's own recording with no delay, as `ros2 bag play` does."""
    bag, node, stop_event = Bag(harness.bag_snapshot_path), harness.node, threading.Event()
    publishers = {
        name: node.create_publisher(
            get_message_class(message_type),
            name,
            create_qos_profile(get_playback_qos(name), subscribing=False),
        )
        for name, message_type in bag.topics.items()
    }

    def publish_messages(start_time):
        for time_offset, message in schedule_messages(bag, [*publishers], 1.0):
            stop_event.wait(start_time + time_offset - time.monotonic())
            publishers[message.topic].publish(message.data)

    thread = threading.Thread(target=publish_messages, args=[time.monotonic()])
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
        harness.spin_for(DRAIN_TIME)
        for publisher in publishers.values():
            node.destroy_publisher(publisher)


@contextmanager
def _set_attribute(target, name, value):
    previous_value = getattr(target, name)
    setattr(target, name, value)
    yield
    setattr(target, name, previous_value)
