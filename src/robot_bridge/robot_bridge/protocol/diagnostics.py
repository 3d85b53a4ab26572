"""Error messages for a failed handshake and for the faults that the Uno reports."""

import string

from robot_bridge.config import BridgeConfig
from robot_bridge.protocol.messages import (
    PROTOCOL_VERSION,
    BusFault,
    HelloPacket,
    MotorDriver,
    StatusPacket,
    decode_sonar_mask,
)

FLASH_COMMAND = "`rovuno firmware flash --robot NAME`"
MIN_PRINTABLE_FRACTION = 0.95  # of unframed bytes; at or above it, they are treated as text
BUS_FAULT_DESCRIPTIONS = {
    BusFault.SHIELD_UNRESPONSIVE: "the motor shield does not respond",
    BusFault.STUCK: "the I2C bus is held low",
    BusFault.CLEARED: "the I2C bus hung and was recovered",
}
MOTOR_DRIVER_DESCRIPTIONS: dict[int, str] = {
    MotorDriver.NONE: "no motors",
    MotorDriver.H_BRIDGE: "an H-bridge",
    MotorDriver.SHIELD: "a motor shield",
}


def describe_handshake_timeout(unframed_data: bytes) -> str:
    """Return the likely reason that a port sent no valid frame, given the bytes it did send."""
    if not unframed_data:
        return f"The Uno sends no data; check its power and wiring, or run {FLASH_COMMAND}."
    printable_count = sum(chr(byte) in string.printable for byte in unframed_data)
    if printable_count >= MIN_PRINTABLE_FRACTION * len(unframed_data):
        return f"The board prints text, so it runs another sketch; run {FLASH_COMMAND}."
    return (
        "The board sends no valid frames, probably a baud rate mismatch; set `baud` to the"
        f" firmware's (115200 for USB, 9600 for BLE), or run {FLASH_COMMAND}."
    )


def describe_firmware_mismatch(hello: HelloPacket, config: BridgeConfig) -> str:
    """Return the first difference between the firmware and `config`, or "" if they match."""
    if hello.version != PROTOCOL_VERSION:
        return (
            f"The firmware uses protocol version {hello.version}, not {PROTOCOL_VERSION};"
            f" run {FLASH_COMMAND}."
        )
    sonar_names = decode_sonar_mask(hello.sonar_mask)
    actual = _describe_robot(hello.is_steered, hello.color_sensor_count, sonar_names)
    expected = _describe_robot(config.chassis.steered, config.color.count, config.sonar.fitted)
    if not hello.is_virtual:
        firmware = config.firmware
        motor_driver = MotorDriver[firmware.motors.upper()]
        actual += _describe_peripherals(hello.motor_driver, hello.has_button, hello.has_led)
        expected += _describe_peripherals(motor_driver, firmware.button, firmware.led)
    for actual_item, expected_item in zip(actual, expected, strict=True):
        if actual_item != expected_item:
            return (
                f"The firmware was built for {actual_item}, but the parameters specify"
                f" {expected_item}; use this robot's parameter file, or run {FLASH_COMMAND} with"
                " it."
            )
    return ""


def describe_bus_faults(status: StatusPacket) -> list[str]:
    """Return one description per I2C fault in `status`."""
    return [text for fault, text in BUS_FAULT_DESCRIPTIONS.items() if status.bus_faults & fault]


def describe_faults(status: StatusPacket) -> list[str]:
    """Return one description per fault in `status`. Colour sensor 0 is the leftmost."""
    descriptions = describe_bus_faults(status)
    for mask, symptom in (
        (status.absent_color_mask, "does not respond"),
        (status.stalled_color_mask, "stopped sampling"),
    ):
        sensor_indices = (index for index in range(mask.bit_length()) if mask >> index & 1)
        descriptions += [f"colour sensor {index} {symptom}" for index in sensor_indices]
    for name in decode_sonar_mask(status.stuck_sonar_mask):
        descriptions.append(f"the {name} sonar's echo pin is stuck or unplugged")
    return descriptions


def _describe_robot(
    is_steered: bool, color_sensor_count: int, sonar_names: tuple[str, ...]
) -> tuple[str, ...]:
    return (
        "a steered chassis" if is_steered else "a differential chassis",
        f"{color_sensor_count} colour sensor{'' if color_sensor_count == 1 else 's'}",
        f"sonar at {', '.join(sonar_names)}" if sonar_names else "no sonar",
    )


def _describe_peripherals(motor_driver: int, has_button: bool, has_led: bool) -> tuple[str, ...]:
    return (
        MOTOR_DRIVER_DESCRIPTIONS.get(motor_driver, "an unknown motor driver"),
        "a button" if has_button else "no button",
        "an LED" if has_led else "no LED",
    )
