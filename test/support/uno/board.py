"""The compiled firmware connected to a simulator backend, with the interface of VirtualUno."""

import math

from robot_core.data_types import ColorReading, MotorDuty, RangeReading
from support.uno import builds
from support.uno.chip import A0, FLOATING, SCL, Chip
from support.uno.devices import INTEGRATION_STEP, ColorSensor, Multiplexer, Sonar
from support.uno.drivers import DirectHBridges, MotorShield, get_servo_pulse_width

BUTTON_PIN, LED_PIN = 2, 13
TRIGGER_PINS = {"front": 3, "left": 11, "right": 12, "rear": 10}
SERVO_CENTER, SERVO_TRAVEL = 1500, 400  # us
PRESS_DURATION, HOLD_DURATION = 0.1, 1.7  # s
BACKEND_STEP = 0.002  # s
MAX_EXCHANGE_DURATION = 0.02  # s emulated at most in one exchange


class EmulatedUno:
    """Runs the firmware built for the BridgeConfig `config`, or the file `hex_path` if given.

    To inject faults, use `chip`, `colors[index]`, `sonars[name]`, `driver` and `hang_bus`.
    `history` holds (time, duty) for each change of the motors.
    """

    def __init__(self, backend, config, hex_path=None):
        self.backend = backend
        self.duty = MotorDuty()
        self.history = []
        self._config = config
        self._time_offset = None
        self._clocks_until_release = 0
        self._counts = [(0, 0, 0, 0)] * config.color.count
        self.distances = dict.fromkeys(config.sonar.fitted, math.inf)
        self._exposure = (config.color.steps, config.color.gain)
        self._multiplexer = Multiplexer() if config.firmware.multiplexer else None
        self._shield = None
        chip = self.chip = Chip(hex_path or builds.build_firmware(config), self._get_i2c_devices)
        self.colors = [
            ColorSensor(lambda: chip.time, lambda _, index=index: self._counts[index])
            for index in range(config.color.count)
        ]
        self.sonars = {
            name: Sonar(chip, trigger_pin, A0 + index, lambda name=name: self.distances[name])
            for index, (name, trigger_pin) in enumerate(TRIGGER_PINS.items())
            if name in self.distances
        }
        if config.firmware.motors == "shield":
            terminals = (2, 3) if config.chassis.steered else (1, 2)
            self.driver = self._shield = MotorShield(terminals, self._read_motors)
        else:
            self.driver = DirectHBridges(chip, self._read_motors)
        chip.watch(SCL, self._on_scl_change)

    @property
    def led(self):
        return bool(self.chip.get_output_level(LED_PIN))

    def reset(self):
        """Reset as the reset button or opening the port does: the bootloader waits first."""
        self.chip.reset()

    def press_button(self, hold=False):
        self.chip.drive(BUTTON_PIN, 0)
        self.chip.schedule(
            HOLD_DURATION if hold else PRESS_DURATION, lambda: self.chip.drive(BUTTON_PIN, FLOATING)
        )

    def hang_bus(self, clocks=5):
        """Hold SDA low for `clocks` pulses of SCL. math.inf holds it permanently."""
        self._clocks_until_release = clocks
        self.chip.hold_bus(clocks > 0)

    def get_poll_timeout(self):
        return 0.001

    def exchange(self, data, now):
        if self._time_offset is None:
            self._time_offset = now - self.chip.time
        self.run(min(now - self._time_offset - self.chip.time, MAX_EXCHANGE_DURATION))
        self.chip.write(data)
        return self.chip.read()

    def run(self, duration):
        end_time = self.chip.time + duration
        while self.chip.time < end_time:
            step_start_time = self.chip.time
            self.chip.run(min(end_time, step_start_time + BACKEND_STEP))
            self._read_motors()
            self._advance_backend(self.chip.time - step_start_time)

    def _advance_backend(self, interval):
        if (
            self.colors
            and (exposure := (self.colors[0].steps, self.colors[0].gain)) != self._exposure
        ):
            self._exposure = steps, gain = exposure
            overrides = {"integration": steps * INTEGRATION_STEP, "gain": gain}
            self.backend.set_color_sensors(self._config.color.model_copy(update=overrides))
        for reading in self.backend.advance(self.backend.time + interval):
            if isinstance(reading, ColorReading):
                self._counts = reading.counts.tolist()
            elif isinstance(reading, RangeReading):
                self.distances[reading.name] = reading.distance

    def _read_motors(self):
        first, second = (self.driver.get_channel(index).duty for index in range(2))
        if self._config.firmware.servo:
            pulse_width = get_servo_pulse_width(self.chip) or SERVO_CENTER
            second = (pulse_width - SERVO_CENTER) / SERVO_TRAVEL
        if (duty := MotorDuty(first, second)) != self.duty:
            self.duty = duty
            self.history.append((self.chip.time, duty))
            self.backend.set_motors(duty)

    def _get_i2c_devices(self, address):
        mux = self._multiplexer
        if address == ColorSensor.ADDRESS:
            channel_mask = mux.channels if mux else 1
            return [
                sensor
                for index, sensor in enumerate(self.colors)
                if channel_mask >> index & 1 and sensor.plugged
            ]
        devices = [mux] if mux and address == mux.ADDRESS else []
        if self._shield and self._shield.responds_to(address):
            devices.append(self._shield)
        return devices

    def _on_scl_change(self, level):
        if level == 0 and self._clocks_until_release:
            self.hang_bus(self._clocks_until_release - 1)
