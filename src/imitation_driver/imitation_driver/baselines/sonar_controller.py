"""The `sonar` controller, which uses only ultrasonic ranges."""

import math
from collections import deque
from statistics import median_high

from imitation_driver.baselines.local_planner import FreeSpaceEstimate, TurnController
from imitation_driver.baselines.visualization import SonarBeam, render_sonar_beams
from imitation_driver.config import PolicyConfig
from imitation_driver.controllers.base import Controller, StopReason
from imitation_driver.controllers.reverse_clearance import ReverseClearance
from imitation_driver.policy.preprocessing import Image
from robot_core.component import DEFAULT_CONTEXT, ComponentContext
from robot_core.data_types import RangeReading, SensorData, VelocityStamped
from robot_core.errors import UserError
from robot_core.message_age import MessageAgeEstimator
from robot_core.status.policy import PolicyReason

FORWARD_SONARS = ("front", "left", "right")
MEDIAN_WINDOW_SIZE = 3  # readings; rejects a single dropout or false echo
MAX_RANGE = 2.0  # m; longer ranges, and no echo, are clamped to it
WALL_AVOIDANCE_RANGE = 0.8  # m along a side beam, below which the robot steers away
WALL_AVOIDANCE_GAIN = 4.0  # 1/m of curvature per m below that range
SONAR_TIMEOUT = 0.5  # s without a valid reading from one sonar, after which the robot stops


class SonarController(Controller):
    """Steers away from the nearer wall. It needs a front sonar; the side ones are optional."""

    uses_camera = False
    uses_sonar = True
    reverse_clearance: ReverseClearance

    def __init__(
        self, config: PolicyConfig, *, context: ComponentContext = DEFAULT_CONTEXT
    ) -> None:
        super().__init__(config)
        if not config.sonar.front:
            raise UserError(
                "The sonar driver needs a front sonar; fit one and set sonar.front in the parameter"
                " file, or choose another driver."
            )
        self.reverse_clearance = ReverseClearance()
        names = [name for name in config.sonar.fitted if name in FORWARD_SONARS]
        self._recent_ranges = {name: deque[float](maxlen=MEDIAN_WINDOW_SIZE) for name in names}
        self._age_estimators = {
            name: MessageAgeEstimator(get_clock_skew=context.get_clock_skew) for name in names
        }
        self._last_valid_times = dict.fromkeys(names, -math.inf)
        self._turn_controller = TurnController()

    def compute_velocity_command(
        self, sensor_data: SensorData, now: float
    ) -> VelocityStamped | None:
        if not isinstance(sensor_data, RangeReading) or sensor_data.name not in self._recent_ranges:
            return None
        reading, turn_controller = sensor_data, self._turn_controller
        if not self._age_estimators[reading.name].is_fresh(reading.stamp, now):
            return None
        if not math.isnan(reading.distance):
            self._recent_ranges[reading.name].append(max(0.0, min(MAX_RANGE, reading.distance)))
            self._last_valid_times[reading.name] = now
        if fault := self._detect_fault(now):
            turn_controller.stop(fault)
        else:
            free_space = self._estimate_free_space()
            turn_controller.update(
                free_space, self.config, self.reverse_clearance.get_distance(now)
            )
        self.stop_reason = turn_controller.stop_reason
        return VelocityStamped(reading.stamp, turn_controller.velocity)

    def render_debug_image(self) -> Image:
        beams = []
        for name in self._recent_ranges:
            heading, distance = self.config.get_sonar_pose(name).heading, self._get_range(name)
            beams.append(SonarBeam(heading, distance, has_echo=distance < MAX_RANGE))
        joystick = self.config.chassis.velocity_to_joystick(self._turn_controller.velocity)
        return render_sonar_beams(beams, joystick)

    def _detect_fault(self, now: float) -> StopReason | None:
        for name, last_valid_time in self._last_valid_times.items():
            if now - last_valid_time > SONAR_TIMEOUT:
                return StopReason(PolicyReason.SONAR_FAULT, f"the {name} sonar gives no readings")
        return None

    def _get_range(self, name: str) -> float:
        """Return the median-filtered range in m, or MAX_RANGE for a sonar with no readings."""
        return median_high(self._recent_ranges.get(name) or [MAX_RANGE])

    def _estimate_free_space(self) -> FreeSpaceEstimate:
        front, left, right = map(self._get_range, FORWARD_SONARS)
        range_difference = min(WALL_AVOIDANCE_RANGE, left) - min(WALL_AVOIDANCE_RANGE, right)
        return FreeSpaceEstimate(
            curvature=WALL_AVOIDANCE_GAIN * range_difference,
            path_clearance=front,
            front_clearance=front,
            left_bias=left - right,
        )
