"""Runs the system's Chromium under Playwright, with its background network traffic disabled."""

import contextlib
import os
import shutil
import signal
import time

from support.system_packages import require_packages
from support.waiting import wait_until

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Options of a browser context.
PHONE = {
    "viewport": {"width": 390, "height": 760},
    "device_scale_factor": 2,
    "has_touch": True,
    "is_mobile": True,
}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


@contextlib.contextmanager
def launch_chromium():
    require_packages("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable = shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


class Touchscreen:
    """Sends multi-touch events to `page`, which Playwright's own API cannot do."""

    def __init__(self, page):
        self._page = page
        self._session = page.context.new_cdp_session(page)

    def press(self, *touches):
        """Hold each (selector, x, y). x and y are in -1..1 across the element, right and up."""
        points = []
        for index, (selector, x, y) in enumerate(touches):
            box = self._page.locator(selector).bounding_box()
            x, y = box["x"] + box["width"] * (1 + x) / 2, box["y"] + box["height"] * (1 - y) / 2
            points.append({"id": index, "x": x, "y": y})
        self._dispatch_event("touchStart", points)

    def release(self):
        self._dispatch_event("touchEnd", [])

    def _dispatch_event(self, event_type, points):
        self._session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})


def _signal_renderers(browser, signal_number):
    """Signal the renderer processes of `browser`, and return the steady time just before."""
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    renderer_pids = [process["id"] for process in processes if process["type"] == "renderer"]
    signal_time = time.monotonic()
    for pid in renderer_pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal_number)
    return signal_time


def measure_stop_delay_after_signal(page, run, signal_number, rng):
    """Turn in place from `page`, signal its renderer, and return the seconds until the motors stop.

    `rng` is a seeded random.Random. It picks the signal's phase relative to the page's messages.
    """
    browser = page.context.browser
    if page.evaluate("navigator.maxTouchPoints"):
        Touchscreen(page).press(("#joystick", -0.7, 0))
    else:
        page.keyboard.down("a")
    wait_until(run.is_moving)
    time.sleep(rng.uniform(0.1, 0.2))
    wait_until(run.is_moving)
    try:
        delay = run.measure_stop_delay(_signal_renderers(browser, signal_number))
    finally:
        _signal_renderers(browser, signal.SIGCONT)
    page.close()
    wait_until(lambda: not run.is_moving())
    return delay
