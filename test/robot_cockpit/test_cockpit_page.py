"""The page in Chromium, driving simulated robots that `rovuno run` starts."""

import contextlib
import random
import re
import shlex
import signal
import statistics
import time
from importlib.util import find_spec

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: pip install '.[ros]'")
pytest.importorskip("playwright", reason="needs Playwright: pip install '.[test]'")

from playwright.sync_api import expect

from support.browser import (
    DESKTOP,
    PHONE,
    Touchscreen,
    launch_chromium,
    measure_stop_delay_after_signal,
)
from support.monitored_run import start_simulated_run
from support.waiting import DEFAULT_TIMEOUT, wait_until

pytestmark = pytest.mark.browser
expect.set_options(timeout=1000 * DEFAULT_TIMEOUT)

SEED = 0
MAX_STOP_DELAY = 0.4  # s
OBSERVATION_CYCLES = 6  # telemetry messages, at 20 Hz, over which the robot must stay stopped
FORWARD_LEFT_CELL_INDEX, FORWARD_RIGHT_CELL_INDEX = 5, 7  # in the joystick's document order
HTML_MARKUP = "<marquee>it's"
LANDSCAPE_PHONE = PHONE | {"viewport": {"width": 740, "height": 340}}
SMALL_PHONE = PHONE | {"viewport": {"width": 320, "height": 520}}
# Headless Chromium has no gamepads, and never hides a tab.
FAKE_GAMEPAD_SCRIPT = """
    window.gamepad = {index: 0, axes: [-1, 0], buttons: [{pressed: false}, {pressed: false}]};
    navigator.getGamepads = () => [null, gamepad];
"""
SET_HIDDEN_SCRIPT = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""
# A simulated robot arms itself, but disarms if a busy machine stalls it for a second.
ENSURE_ARMED_SCRIPT = """() => {
    document.querySelector("[data-action=arm]")?.click();
    return document.querySelector("[data-action=disarm]:enabled");
}"""
COUNT_TELEMETRY_SCRIPT = """
    window.telemetryCount = 0;
    window.WebSocket = class extends WebSocket {
        constructor(url) {
            super(url);
            if (url.includes("/control")) this.addEventListener("message", () => telemetryCount++);
        }
    };
"""


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def open_page(browser):
    """A function that opens a run's page. A script error or a foreign request fails the test."""
    errors = []

    def open_armed_page(run, device=DESKTOP):
        url = run.cockpit_url
        context = contexts.enter_context(browser.new_context(**device))
        context.set_default_timeout(1000 * DEFAULT_TIMEOUT)
        context.add_init_script(COUNT_TELEMETRY_SCRIPT)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("request", lambda request: request.url.startswith(url) or errors.append(request))
        page.goto(url)
        expect(page.locator("#record")).to_be_enabled()
        page.wait_for_function(ENSURE_ARMED_SCRIPT, polling=100)
        return page

    with contextlib.ExitStack() as contexts:
        yield open_armed_page
    assert errors == []


def wait_for_telemetry_cycles(page, cycle_count):
    """Wait until `page` has handled `cycle_count` more telemetry messages."""
    target_count = page.evaluate("telemetryCount") + cycle_count
    wait_until(lambda: page.evaluate("telemetryCount") >= target_count)


def start_turning_left(page, run):
    page.keyboard.down("a")
    wait_until(run.is_moving)


def release_estop_and_arm(page):
    page.click("#release")
    page.click("#arm")
    expect(page.locator("#arm")).to_have_text("Disarm")


class TestTeleop:
    """The differential robot turns in place, so that only the cockpit stops it, and no wall."""

    @pytest.fixture(scope="class")
    @classmethod
    def run(cls, tmp_path_factory):
        directory = tmp_path_factory.mktemp("run")
        with start_simulated_run(directory, "teleop --params sim_differential") as run:
            yield run

    @pytest.mark.realtime
    @pytest.mark.parametrize(
        "signal_number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"]
    )
    def test_the_motors_stop_within_400_ms_of_a_tab_failure(self, open_page, run, signal_number):
        rng = random.Random(SEED)
        delays = [
            measure_stop_delay_after_signal(open_page(run, device), run, signal_number, rng)
            for device in (DESKTOP, PHONE, DESKTOP)
        ]
        # The median tolerates one scheduling delay on a busy machine.
        assert statistics.median(delays) < MAX_STOP_DELAY, f"delays {delays} with seed {SEED}"

    def test_keys_drive_until_released_and_space_is_an_emergency_stop(self, open_page, run):
        page = open_page(run)
        for key, sign in (("ArrowLeft", 1), ("d", -1)):
            page.keyboard.down(key)
            wait_until(lambda sign=sign: sign * run.get_duty()[0] < 0 < sign * run.get_duty()[1])
            expect(page.locator("#headline")).to_have_text("You are driving")
            page.keyboard.up(key)
            expect(page.locator("#headline")).to_have_text("Stopped")
            assert not run.is_moving()
        start_turning_left(page, run)
        page.keyboard.press("Space")
        expect(page.locator("#headline")).to_have_text("Emergency stop")
        wait_until(lambda: not run.is_moving())
        release_estop_and_arm(page)

    @pytest.mark.parametrize("page_state", ["hidden", "unfocused"])
    def test_a_key_held_while_the_page_is_inactive_does_not_drive_afterward(
        self, open_page, run, page_state
    ):
        page = open_page(run)
        start_turning_left(page, run)
        if page_state == "hidden":
            page.evaluate(SET_HIDDEN_SCRIPT, True)
            wait_until(lambda: not run.is_moving())
            page.evaluate(SET_HIDDEN_SCRIPT, False)
        else:
            page.evaluate("dispatchEvent(new Event('blur'))")
        page.keyboard.down("a")  # an auto-repeat event, as the key is still down
        expect(page.locator("#headline")).to_have_text("Stopped")
        wait_for_telemetry_cycles(page, OBSERVATION_CYCLES)
        assert not run.is_moving()

    def test_one_touch_drives_and_a_second_touch_triggers_the_emergency_stop(self, open_page, run):
        page = open_page(run, PHONE)
        touchscreen, joystick_touch = Touchscreen(page), ("#joystick", 0.7, 0)
        touchscreen.press(joystick_touch)
        wait_until(lambda: run.get_duty()[0] > 0 > run.get_duty()[1])
        touchscreen.release()
        wait_until(lambda: not run.is_moving())
        touchscreen.press(joystick_touch)
        wait_until(run.is_moving)
        touchscreen.press(joystick_touch, ("#estop", 0, 0))
        expect(page.locator("#headline")).to_have_text("Emergency stop")
        wait_until(lambda: not run.is_moving())
        touchscreen.release()
        release_estop_and_arm(page)

    def test_a_gamepad_drives_only_after_its_stick_has_been_centered(self, open_page, run):
        page = open_page(run)
        page.evaluate(FAKE_GAMEPAD_SCRIPT)
        wait_for_telemetry_cycles(page, OBSERVATION_CYCLES)
        assert not run.is_moving()
        # The page resets its inputs while an earlier test's client still owns the control lock.
        expect(page.locator("#joystick")).not_to_have_class(re.compile("locked"))
        page.evaluate("gamepad.axes = [0, 0]")
        wait_for_telemetry_cycles(page, 1)  # the page polls the gamepad once per cycle
        page.evaluate("gamepad.axes = [-1, 0]")
        wait_until(run.is_turning_left)
        page.evaluate("gamepad.buttons[1].pressed = true")
        expect(page.locator("#headline")).to_have_text("Emergency stop")
        release_estop_and_arm(page)

    def test_a_second_page_cannot_steer_but_can_stop(self, open_page, run):
        owner_page, other_page = open_page(run), open_page(run, PHONE)
        start_turning_left(owner_page, run)
        expect(other_page.locator("#headline")).to_have_text("Someone else is driving")
        since = time.monotonic()
        other_page.keyboard.down("d")
        wait_until(lambda: len(run.read_duties(since)) > 10)
        assert all(left <= right for _, left, right in run.read_duties(since))
        other_page.tap("#estop")
        expect(owner_page.locator("#headline")).to_have_text("Emergency stop")
        wait_until(lambda: not run.is_moving())
        release_estop_and_arm(owner_page)

    def test_the_main_controls_and_the_banner_are_visible_in_every_viewport(self, open_page, run):
        page = open_page(run, PHONE)
        for device in (SMALL_PHONE, PHONE, LANDSCAPE_PHONE, DESKTOP):
            page.set_viewport_size(device["viewport"])
            page.locator("#diagnostics").scroll_into_view_if_needed()
            for selector in ("#estop", "#joystick", "#arm", "#record", "#headline"):
                expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
            for selector, min_size in (("#estop", 48), ("#joystick", 150)):  # px
                box = page.locator(selector).bounding_box()
                assert min(box["width"], box["height"]) >= min_size


class TestLineMode:
    @pytest.fixture(scope="class")
    @classmethod
    def run(cls, tmp_path_factory):
        directory = tmp_path_factory.mktemp("run")
        with start_simulated_run(directory, f"line --record {HTML_MARKUP}") as run:
            yield run

    def test_resume_mode_top_speed_and_route_reach_the_robot(self, open_page, run):
        page = open_page(run)
        expect(page.locator(".swatch")).to_have_count(3)
        expect(page.get_by_role("button", name="Imitation")).to_be_disabled()
        page.keyboard.down("a")
        expect(page.locator("#headline")).to_have_text("You are driving")
        page.keyboard.up("a")
        page.click("#resume")
        expect(page.locator("#resume")).to_be_hidden()
        page.get_by_role("button", name="Teleop").click()
        expect(page.locator("#headline")).to_have_text("Stopped")
        wait_until(lambda: not run.is_moving())
        page.fill("#top-speed", "0.25")
        expect(page.locator(".diagnostic", has_text="arbiter")).to_contain_text("top_speed: 0.25")
        page.fill("#route", "blue, red")
        page.press("#route", "Enter")
        expect(page.locator("#route-steps .tag")).to_have_text(["blue", "red"])

    def test_user_text_is_not_parsed_as_html_and_discard_is_confirmed(self, open_page, run):
        page = open_page(run)
        expect(page.locator("#bag")).to_contain_text(HTML_MARKUP)
        page.keyboard.press("x")
        expect(page.locator("#notification")).to_contain_text("left out of training")
        page.fill("#route", HTML_MARKUP)
        page.press("#route", "Enter")
        expect(page.locator("#notification, #route-steps")).to_contain_text(["marquee"])
        assert page.locator("marquee").count() == 0

    def test_a_phone_calibrates_and_collects_color_samples(self, open_page, run):
        page = open_page(run, PHONE)
        page.get_by_text("Calibrate and collect").tap()
        for target, expected_message in (("white", "over black"), ("black", "Calibrated")):
            page.select_option("#calibration-target", target)
            page.tap(f"[data-action=calibrate_{target}]")
            expect(page.locator("#color-message")).to_contain_text(expected_message)
        expect(page.locator("#headline")).to_have_text("Disarmed")
        page.select_option("#calibration-target", "red")
        expect(page.locator(".swatch b")).to_have_text(["red"] * 3)
        page.fill("#label", "Red")
        page.tap("#collect")
        expect(page.locator("#stop-collecting")).to_have_text(re.compile(r"\d{3}"))
        page.tap("#stop-collecting")
        expect(page.locator("#color-message")).to_contain_text("Saved")
        assert (run.directory / "color_samples/red-1.csv").read_text().count("\nred,") >= 300
        page.tap("#collect")
        expect(page.locator("#stop-collecting")).to_have_text(re.compile(r"\d{3}"))
        page.close()
        expect(open_page(run, PHONE).locator("#color-warnings")).to_contain_text("client stopped")


@pytest.mark.skipif(not find_spec("tensorflow"), reason="needs TensorFlow: pip install '.[train]'")
def test_a_recording_trains_a_policy_whose_confidences_the_page_displays(
    open_page, rovuno, tmp_path
):
    def wait_for_80_frames(page, cell_index):
        cell_label = page.locator("#joystick text").nth(cell_index)
        expect(cell_label).to_have_text(re.compile(r"^[89]\d|\d{3}"))

    preset_option = "--params sim_differential"
    with start_simulated_run(tmp_path / "teleop", f"teleop {preset_option}") as run:
        phone = open_page(run, PHONE)
        expect(phone.locator("figure.live")).to_have_count(2)
        phone.tap("#record")
        expect(phone.locator("#record")).to_have_text("Finish")
        Touchscreen(phone).press(("#joystick", -0.6, 0.05))
        wait_for_80_frames(phone, FORWARD_LEFT_CELL_INDEX)
        phone.close()
        desktop = open_page(run)
        expect(desktop.locator("#joystick")).not_to_have_class(re.compile("locked"))
        desktop.keyboard.down("d")
        wait_for_80_frames(desktop, FORWARD_RIGHT_CELL_INDEX)
        desktop.keyboard.up("d")
        desktop.keyboard.press("r")
        expect(desktop.locator("#bag")).to_contain_text("rovuno policy train")
        _, *train_arguments = shlex.split(desktop.locator("#bag").inner_text())
        desktop.close()
    (tmp_path / "runs").symlink_to(run.directory / "runs")
    rovuno(*train_arguments, "--set", "epochs=3")
    arguments = f"imitation {preset_option} --model ../mine.tflite"
    with start_simulated_run(tmp_path / "imitation", arguments) as run:
        page = open_page(run)
        expect(page.locator("#confidences")).to_contain_text("%")
        wait_until(lambda: any(any(duty) for _, *duty in run.read_duties()))
