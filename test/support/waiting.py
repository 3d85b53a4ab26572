"""Polls for a condition, so that no test depends on a fixed delay."""

import time

DEFAULT_TIMEOUT = 60.0  # s
POLL_PERIOD = 0.02  # s


def wait_until(condition, timeout=DEFAULT_TIMEOUT, description="the condition"):
    """Return the first true result of `condition()`. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout} s waiting for {description}"
        time.sleep(POLL_PERIOD)
    return result
