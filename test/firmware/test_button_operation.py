"""Operation by button and LED alone, with the compiled firmware, the bridge and the classifier."""

import pytest

from color_sensing.classifier_component import ClassifierComponent
from color_sensing.config import ClassifierConfig
from robot_bridge.protocol.messages import ButtonEvent
from robot_bridge.status_led import CALIBRATION_PATTERNS, DRIVING_PATTERN, READY_PATTERN
from robot_core import topics
from robot_core.component_graph import ComponentGraph
from robot_core.data_types import ColorReading, MotorDuty, Velocity
from robot_core.status.classifier import CalibrationState
from robot_sim.builtin.line_backend import LineBackend
from support.uno.course import create_short_course
from support.uno.hosts import H_BRIDGE_CONFIG, BridgeHost, create_emulated_uno

pytestmark = pytest.mark.firmware


class ClassifierHost(BridgeHost):
    """Connects the bridge to a classifier component, as the bridge's node does."""

    def __init__(self):
        backend = LineBackend(1, H_BRIDGE_CONFIG.color, create_short_course())
        super().__init__(create_emulated_uno(H_BRIDGE_CONFIG, backend), H_BRIDGE_CONFIG)
        self.velocity, self.on_event = Velocity(0.8), self._publish_event
        self.classifier = ClassifierComponent(ClassifierConfig())
        self._robot_info = None
        self._graph = ComponentGraph([self.classifier], self._set_bridge_parameters)
        self._graph.subscribe(topics.COLOR_STATE, self.bridge.handle_classifier_status)
        self._graph.start(self.now)

    def process_step(self, data):
        super().process_step(data)
        self._graph.run_timers(self.now)

    def wait_for_led_pattern(self, pattern, timeout):
        """Return whether the Uno reports the LED pattern `pattern` within `timeout` seconds."""
        return self.run(timeout, lambda: self.uno_status and self.uno_status.led_pattern == pattern)

    def _publish_event(self, event):
        if (robot_info := self.bridge.get_robot_info()) and robot_info != self._robot_info:
            self._robot_info = robot_info
            self._graph.publish(topics.ROBOT_INFO, robot_info, self.now)
        if isinstance(event, ButtonEvent):
            gesture = "hold" if event is ButtonEvent.HOLD else "press"
            self._graph.publish(topics.BUTTON, gesture, self.now)
        elif isinstance(event, ColorReading):
            self._graph.publish(topics.COLOR_RAW, event, self.now)

    def _set_bridge_parameters(self, request, now):
        self.bridge.set_color_sensors(H_BRIDGE_CONFIG.with_overrides(request.values).color, now)


def test_button_calibrates_starts_and_stops_the_robot():
    host = ClassifierHost()
    host.run(0.1)
    assert host.wait_for_led_pattern(READY_PATTERN, 1)
    host.uno.backend.set_calibration_target({"white": 1.0})
    host.uno.press_button(hold=True)
    assert host.wait_for_led_pattern(CALIBRATION_PATTERNS[CalibrationState.WHITE], 1.7)
    assert host.wait_for_led_pattern(CALIBRATION_PATTERNS[CalibrationState.AWAIT_BLACK], 4)
    host.uno.backend.set_calibration_target({"black": 1.0})
    host.uno.press_button()  # a short press during calibration must not arm the robot
    host.run(0.3)
    host.uno.press_button(hold=True)
    assert host.wait_for_led_pattern(CALIBRATION_PATTERNS[CalibrationState.BLACK], 1.7)
    assert host.wait_for_led_pattern(READY_PATTERN, 2)
    assert host.classifier.get_status(host.now).calibrated
    assert not host.uno.history

    for pattern, duty in [(DRIVING_PATTERN, MotorDuty(1, 1)), (READY_PATTERN, MotorDuty())] * 2:
        host.uno.press_button()
        assert host.wait_for_led_pattern(pattern, 0.2)
        host.run(0.2)
        assert host.uno.duty == duty
