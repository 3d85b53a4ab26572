"""The faults for each robot setup, their expected effects, and the procedure of one injection."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from pathlib import Path

from robot_bridge.bridge import ARBITER_TIMEOUT
from robot_bridge.protocol.timing import HOST_TIMEOUT
from robot_core import topics
from robot_core.bags.reader import Bag
from support.faults import injectors
from support.faults.harness import SINGLE_PROCESS_NAME, RobotSetup
from support.uno.chip import FLOATING

MIN_RECORDING_TIME = 1.1  # s before the fault, so that a loss of more than 1 s is detectable
MAX_PHASE_DELAY = 0.12  # s of random delay, which covers the period of the slowest sonar
REARM_GUARD_TIME = 0.2  # s after a repair in which the robot must not move without being armed


class Effect(Enum):
    NONE = auto()  # the robot keeps driving
    PAUSE = auto()  # it stops, and continues when the fault is removed
    DISARM = auto()  # it stops until it is armed


@dataclass(frozen=True)
class Fault:
    name: str
    injector: Callable  # takes the harness, and returns a context manager
    effect: Effect
    duration: float = 0.5  # s
    during_recording: bool = False


@dataclass(frozen=True)
class FaultResult:
    """Durations in seconds. Those that do not apply to the fault are None."""

    stop_delay: float | None  # from the injection until the motors turned off for the last time
    idle_time: float | None  # for which the motors were off, although the effect is NONE
    recording_loss: float | None  # from the last recorded message until the injection


def _create_process_faults(name, kill_effect, suspend_effect, during_recording=False):
    duration = ARBITER_TIMEOUT + 0.2 if suspend_effect is Effect.DISARM else 0.5
    suspend, kill = partial(injectors.suspend_process, name), partial(injectors.kill_process, name)
    return (
        Fault(f"SIGSTOP {name}", suspend, suspend_effect, duration, during_recording),
        Fault(f"kill -9 {name}", kill, kill_effect, during_recording=during_recording),
    )


NONE, PAUSE, DISARM = Effect
LINE_MODES, OPTIONAL_NODES = ("line",), "cockpit,recorder"
CAMPAIGN = {
    RobotSetup("line robot, a process per node", "blog", LINE_MODES): (
        Fault("disk full", injectors.fill_disk, NONE, 1.0, during_recording=True),
        Fault("recording played", injectors.play_bag, DISARM, MIN_RECORDING_TIME),
        Fault("colour calibration started", injectors.start_calibration, DISARM, 0.1),
        Fault("a second rovuno run", injectors.start_second_run, NONE, 0.1),
        *_create_process_faults("recorder", NONE, NONE, during_recording=True),
        *_create_process_faults("cockpit", NONE, NONE),
        *_create_process_faults("follower", PAUSE, PAUSE),
        *_create_process_faults("classifier", PAUSE, PAUSE),
        *_create_process_faults("arbiter", DISARM, DISARM),
        Fault("arbiter restarted at once", partial(injectors.restart_process, "arbiter"), DISARM),
        *_create_process_faults("bridge", DISARM, DISARM),
        Fault("Ctrl-C", injectors.interrupt_processes, DISARM, during_recording=True),
    ),
    RobotSetup("line robot, one process", "blog", LINE_MODES, firmware=True, single_process=True): (
        Fault("garbage on the line", injectors.corrupt_serial_data, PAUSE),
        Fault("colour sensor frozen", injectors.freeze_color_sensor, PAUSE),
        Fault("colour sensor unplugged", injectors.unplug_color_sensor, PAUSE),
        Fault("cable pulled and replugged", injectors.unplug_usb, DISARM),
        Fault("Uno reset", injectors.reset_uno, DISARM),
        Fault(
            "emergency stop, then kill -9",
            partial(injectors.stop_and_kill_process, SINGLE_PROCESS_NAME),
            DISARM,
            0.1,
        ),
        *_create_process_faults(SINGLE_PROCESS_NAME, DISARM, DISARM, during_recording=True),
        Fault("Ctrl-C", injectors.interrupt_processes, DISARM, during_recording=True),
    ),
    RobotSetup(
        "car on BLE, a process per node", "paper", ("imitation",), OPTIONAL_NODES, firmware=True
    ): (
        Fault("camera frozen", injectors.freeze_camera, PAUSE),
        Fault("camera stalled", injectors.stall_camera, PAUSE),
        Fault("front sonar frozen", partial(injectors.force_echo_pin, "front", 0), PAUSE),
        Fault("left sonar unplugged", partial(injectors.force_echo_pin, "left", FLOATING), PAUSE),
        Fault("BLE stalled", injectors.stall_ble, PAUSE),
        Fault("BLE stalled toward the Uno", injectors.cut_link_to_uno, DISARM, HOST_TIMEOUT + 0.3),
        Fault("BLE dropped", injectors.disconnect_ble, DISARM),
        Fault("no echo, from slow sonars", injectors.remove_echoes, NONE, 1.0),
        Fault("camera bag played", partial(injectors.add_publisher, topics.IMAGE), DISARM),
        Fault("kill -9 bridge", partial(injectors.kill_process, "bridge"), DISARM),
        *_create_process_faults("camera", PAUSE, PAUSE),
        *_create_process_faults("policy", PAUSE, PAUSE),
    ),
    RobotSetup("line robot, two clocks", "blog", LINE_MODES, OPTIONAL_NODES, fake_clocks=True): (
        Fault("both clocks stepped", partial(injectors.step_clocks, 2), NONE),
        Fault("the bridge's clock stepped", partial(injectors.step_clocks, 1), NONE),
        Fault(
            "both stepped, and SIGSTOP follower", injectors.step_clocks_and_suspend_follower, PAUSE
        ),
    ),
}


def inject_fault(harness, fault):
    """Inject `fault` once into the driving robot, remove it, and return a FaultResult.

    Raise AssertionError if the robot moves while disarmed, or does not drive again.
    """
    backend, bag_path = harness.backend, None
    if fault.during_recording:
        harness.set_recording(True)
        bag_path = Path(harness.recorder_status.path)
        harness.spin_for(MIN_RECORDING_TIME + harness.rng.uniform(0, 0.5))
    harness.spin_for(harness.rng.uniform(0, MAX_PHASE_DELAY))
    harness.wait_until_driving()
    injection_time, injection_stamp = time.monotonic(), time.time()
    with fault.injector(harness):
        harness.spin_for(fault.duration)
        if fault.effect is not NONE:
            harness.spin_until(lambda: not backend.is_moving, "the motors to stop")
        stop_time, idle_time = backend.transition_times[-1], backend.get_idle_time(injection_time)
        recording_loss = None
        if bag_path:
            recording_loss = max(0.0, injection_stamp - _snapshot_bag(bag_path, harness))
    if fault.effect is DISARM:
        harness.spin_until(lambda: harness.is_ready_to_arm, "the bridge to be ready and disarmed")
        harness.spin_for(REARM_GUARD_TIME)
        assert backend.transition_times[-1] == stop_time, "the robot moved before it was armed"
        assert not harness.is_armed, "the robot armed itself"
    harness.wait_until_driving()
    harness.spin_until(harness.poll_nodes, "every node to respond again")
    if bag_path:
        harness.set_recording(False)
        shutil.rmtree(bag_path)
    if fault.effect is NONE:
        return FaultResult(None, idle_time, recording_loss)
    return FaultResult(max(0.0, stop_time - injection_time), None, recording_loss)


def _snapshot_bag(bag_path, harness):
    """Copy the bag in its current state, and return the time of its last message."""
    shutil.rmtree(harness.bag_snapshot_path, ignore_errors=True)
    shutil.copytree(bag_path, harness.bag_snapshot_path)
    return max(message.time for message in Bag(harness.bag_snapshot_path).read_messages())
