"""The banner in Chromium, for fixed statuses whose message texts carry no information."""

import contextlib

import pytest

pytest.importorskip("playwright", reason="needs Playwright: pip install '.[test]'")

from playwright.sync_api import expect

from robot_cockpit.auth import AccessPolicy
from robot_cockpit.config import CockpitConfig
from robot_cockpit.server import ServerThread
from robot_cockpit.server_address import create_listener
from robot_cockpit.telemetry import create_robot_telemetry
from robot_core import topics
from robot_core.data_types import STOP, Level, VelocityStamped
from robot_core.status.arbiter import ArbiterReason, ArbiterStatus, CommandSource, Mode
from robot_core.status.bridge import BridgeReason, BridgeStatus
from support.browser import launch_chromium
from support.cockpit import FakeRobot
from support.waiting import DEFAULT_TIMEOUT

pytestmark = pytest.mark.browser
expect.set_options(timeout=1000 * DEFAULT_TIMEOUT)

ARBITER_STATUS = ArbiterStatus(
    level=Level.OK,
    message="Arbiter text",
    armed=True,
    estop=False,
    suspended=False,
    driver=CommandSource.NONE,
    mode=Mode.LINE,
    top_speed=0.5,
)
BRIDGE_STATUS = BridgeStatus(
    level=Level.OK, message="Bridge text", connected=True, armed=True, estop=False
)


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as chromium:
        yield chromium


@contextlib.contextmanager
def open_page(browser, arbiter_status=ARBITER_STATUS, bridge_status=BRIDGE_STATUS):
    """Yield a page that is connected to a fake robot with these statuses."""
    messages = {
        topics.CMD_SAFE: VelocityStamped(0.0, STOP),
        topics.ARBITER_STATE: arbiter_status,
        topics.BRIDGE_STATE: bridge_status,
    }
    robot = FakeRobot()
    robot.telemetry = {
        "namespace": "/",
        "image_streams": [],
        "available_actions": [],
        **create_robot_telemetry(lambda topic, since=0.0: messages.get(topic), {}, 0.0),
    }
    listener = create_listener(CockpitConfig(port=0))
    with (
        contextlib.closing(ServerThread(listener, AccessPolicy(), robot)),
        browser.new_page() as page,
    ):
        page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        yield page


@pytest.mark.parametrize(
    ("reason_code", "driver", "mode", "expected_reason"),
    [
        (ArbiterReason.DRIVING, CommandSource.TELEOP, Mode.LINE, "Letting go stops the robot."),
        (ArbiterReason.DRIVING, CommandSource.LINE, Mode.LINE, "Move the joystick to take over."),
        (ArbiterReason.COMMAND_TIMEOUT, CommandSource.NONE, Mode.TELEOP, "Drive by joystick"),
        (ArbiterReason.COMMAND_TIMEOUT, CommandSource.NONE, Mode.LINE, "Arbiter text"),
        (ArbiterReason.BLOCKED, CommandSource.LINE, Mode.LINE, "Arbiter text"),
        (None, CommandSource.LINE, Mode.LINE, "Arbiter text"),
    ],
)
def test_the_arbiters_reason_code_selects_the_hint(
    browser, reason_code, driver, mode, expected_reason
):
    fields = {"reason_code": reason_code, "driver": driver, "mode": mode}
    with open_page(browser, arbiter_status=ARBITER_STATUS.model_copy(update=fields)) as page:
        expect(page.locator("#reason")).to_contain_text(expected_reason)


@pytest.mark.parametrize(
    ("reason_code", "detail", "expected_reason"),
    [
        (BridgeReason.DISARMED, "", "Press Arm to start."),
        (BridgeReason.DISARMED, "The Uno restarted.", "The Uno restarted. Press Arm to start."),
        (BridgeReason.MOTOR_SHIELD_FAULT, "", "Bridge text"),
    ],
)
def test_a_disarmed_robot_prompts_to_arm_only_if_no_fault_prevents_it(
    browser, reason_code, detail, expected_reason
):
    fields = {"armed": False, "reason_code": reason_code, "detail": detail}
    with open_page(browser, bridge_status=BRIDGE_STATUS.model_copy(update=fields)) as page:
        expect(page.locator("#headline")).to_have_text("Disarmed")
        expect(page.locator("#reason")).to_have_text(expected_reason)
