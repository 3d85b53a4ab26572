"""Benchmarks the compiled firmware in simavr. Every time and rate is on the emulator's clock."""

from collections.abc import Callable
from pathlib import Path

from bench.report import BenchmarkReport
from robot_bridge.config import BridgeConfig
from robot_bringup.registry import load_parameters
from robot_core.data_types import MotorDuty, Velocity
from robot_evaluation.results import Summary
from robot_sim.sensors.sonar_timing import SonarModule
from support.stub_backend import StubBackend
from support.uno import builds, course, noise
from support.uno.board import EmulatedUno
from support.uno.classifier_sketch import compare_labels
from support.uno.corridor import drive_open_corridor
from support.uno.hosts import (
    BLE_CONFIG,
    H_BRIDGE_CONFIG,
    SHIELD_CONFIG,
    BridgeHost,
    create_emulated_uno,
)
from support.uno.rates import measure_rates

FIRST_SEED = 1000
COURSE_COUNT = 3
FRAME_COUNT = 100_000
READING_COUNT = 10_000
CORRIDOR_DURATION = 10.0  # s
RATE_DURATION = 5.0  # s of each rate measurement
DRIVER_CONFIGS = {"H-bridge": H_BRIDGE_CONFIG, "shield": SHIELD_CONFIG}
LARGEST_CONFIG = SHIELD_CONFIG.with_overrides(
    {"color.count": 8, "sonar.rear": True, "chassis.kind": "steered", "firmware.servo": True}
)


def run(report: BenchmarkReport, data_directory: Path | None) -> None:
    if missing_packages := builds.find_missing_emulator_packages():
        report.add_unmeasured("the firmware", f"needs {', '.join(missing_packages)}")
        return
    _report_rates(report)
    _report_stopping_times(report)
    _report_classifier_sketch(report)
    _report_noise(report)
    _report_courses(report)
    _report_open_corridor(report)


def _report_rates(report: BenchmarkReport) -> None:
    report.add_heading(
        "Fresh colour sets, with three sonars and a motor command per reading (emulated)"
    )
    baseline_rate = _measure_baseline_rate()
    report.add_metric("three sensors, 9.6 ms, read and wait (baseline)", baseline_rate, "/s")
    for name, config in DRIVER_CONFIGS.items():
        default_rate = measure_rates(config, RATE_DURATION).color_rate
        fastest_config = config.with_overrides({"color.integration": 0.0024})
        fastest_rate = measure_rates(fastest_config, RATE_DURATION).color_rate
        report.add_metric(f"three sensors, 9.6 ms, {name}", default_rate, "/s", at_least=80)
        report.add_metric("  over the baseline", default_rate / baseline_rate, "x", at_least=2)
        report.add_metric(f"three sensors, 2.4 ms, {name}", fastest_rate, "/s", at_least=190)
    rates = measure_rates(LARGEST_CONFIG, RATE_DURATION)
    report.add_metric(
        "eight sensors, 9.6 ms, four sonars, shield and servo", rates.color_rate, "/s"
    )
    report.add_metric("  unused RAM", 100 * rates.unused_ram_fraction, "%", at_least=30)
    report.add_heading("Three colour sensors over BLE at 9600 baud (emulated)")
    no_sonar_config = course.BLE_COURSE_CONFIG.with_overrides({"sonar.front": False})
    for config in (no_sonar_config, course.BLE_COURSE_CONFIG, BLE_CONFIG):
        rates, sonar_count = measure_rates(config, RATE_DURATION), len(config.sonar.fitted)
        report.add_metric(f"sonars {sonar_count}: colour sets", rates.color_rate, "/s")
        report.add_metric(f"sonars {sonar_count}: echoes", rates.range_rate, "/s")


def _measure_baseline_rate() -> float:
    """Return the reading rate in Hz of the read_and_wait sketch."""
    hex_path = builds.build_sketch(Path(__file__).with_name("read_and_wait"))
    uno = EmulatedUno(StubBackend(H_BRIDGE_CONFIG), H_BRIDGE_CONFIG, hex_path)
    uno.run(RATE_DURATION)
    return uno.chip.read().count(b"\n") / RATE_DURATION


def _report_stopping_times(report: BenchmarkReport) -> None:
    report.add_heading("Time until the motors are off (emulated)")
    faults: dict[str, Callable[[EmulatedUno], None]] = {
        "a hung processor": lambda uno: uno.chip.hang(),
        "a hung I2C bus": lambda uno: uno.hang_bus(clocks=9),
        "the reset button": EmulatedUno.reset,
    }
    for name, config in DRIVER_CONFIGS.items():
        stopping_ms = _measure_stopping_ms(_create_host_after_last_command(config))
        report.add_metric(f"{name}, after the last command", stopping_ms, "ms", at_most=200)
        for cause, inject_fault in faults.items():
            host = _create_host_after_last_command(config)
            host.run(0.005)  # for the command to arrive
            inject_fault(host.uno)
            report.add_metric(f"{name}, after {cause}", _measure_stopping_ms(host), "ms")


def _create_host_after_last_command(config: BridgeConfig) -> BridgeHost:
    """Return the host of a robot at full speed that has just been sent its last command."""
    host = BridgeHost(create_emulated_uno(config), config).start_driving(Velocity(0.8))
    host.send_command(host.velocity)
    host.velocity = None
    return host


def _measure_stopping_ms(host: BridgeHost) -> float:
    start_time = host.now
    host.run(3.0, lambda: host.uno.duty == MotorDuty())
    return 1000 * (host.now - start_time)


def _report_classifier_sketch(report: BenchmarkReport) -> None:
    report.add_heading(f"The exported classifier on the Uno, {READING_COUNT:,} readings (emulated)")
    comparison = compare_labels(READING_COUNT, FIRST_SEED)
    report.add_metric("labels equal to the host's", 100 * comparison.agreement, "%", at_least=99.9)
    report.add_metric(
        "readings with a count over 32,767", comparison.large_reading_count, at_least=1
    )
    report.add_metric("time to read, classify and print", 1000 * comparison.time_per_reading, "ms")


def _report_noise(report: BenchmarkReport) -> None:
    report.add_heading("Corrupt, truncated or foreign frames, each before a valid one (emulated)")
    for config, count in (
        (noise.FAST_LINK_CONFIG, FRAME_COUNT),
        (H_BRIDGE_CONFIG, FRAME_COUNT // 10),
    ):
        result = noise.measure_downlink(config, count, FIRST_SEED)
        label = f"to the Uno, {count:,} at {config.baud} baud: valid frames missed"
        report.add_metric(label, result.missed_count, at_most=0)
        report.add_metric("  times a motor moved", result.false_accept_count, at_most=0)
        report.add_metric("  resets", result.reset_count, at_most=0)
    result = noise.measure_uplink(H_BRIDGE_CONFIG, FRAME_COUNT, FIRST_SEED)
    label = f"to the host, {FRAME_COUNT:,}: valid frames missed"
    report.add_metric(label, result.missed_count, at_most=0)
    report.add_metric("  corrupt frames accepted as readings", result.false_accept_count)


def _report_courses(report: BenchmarkReport) -> None:
    report.add_heading("The firmware on simulated tape courses, with sonar running")
    for name, run_course, count in (
        ("USB", course.run_over_usb, COURSE_COUNT),
        ("bleak", course.run_over_ble, 1),
    ):
        summary = Summary([run_course(seed)[0] for seed in range(FIRST_SEED, FIRST_SEED + count)])
        report.add_metric(f"{name}: completed, of {count}", summary.success_count, at_least=1)
        report.add_metric(f"{name}: mean speed", summary.mean_speed, "m/s")


def _report_open_corridor(report: BenchmarkReport) -> None:
    report.add_heading("The paper car in an open corridor: time with the motors on (emulated)")
    paper_config = load_parameters("paper").get_config("bridge", BridgeConfig)
    usb_overrides = {"sonar.rear": True, "firmware.ble": False, "baud": 115200}
    for name, config in (
        ("three sonars, BLE", paper_config),
        ("four sonars, USB", paper_config.with_overrides(usb_overrides)),
    ):
        for module in (SonarModule(0.13), SonarModule(0.2), SonarModule(0.2, has_false_echo=True)):
            result = drive_open_corridor(config, module, CORRIDOR_DURATION, FIRST_SEED)
            label = f"{name}, {module.hold_time} s hold" + ", false echo" * module.has_false_echo
            report.add_metric(label, 100 * result.powered_fraction, "%", at_least=99)
            report.add_metric("  contacts", result.contact_count, at_most=0)
