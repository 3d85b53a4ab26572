"""`rovuno doctor --camera`: the camera's frame rate and delay, and what the floor model sees."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from time import monotonic, perf_counter

import numpy as np

from imitation_driver.baselines.ground_projection import CameraEstimator
from imitation_driver.baselines.segmentation.inference import FloorSegmenter
from imitation_driver.baselines.visualization import render_boundary, resize_for_display
from imitation_driver.camera.capture import CameraCapture
from imitation_driver.config import CameraConfig
from robot_bridge.self_test.check_result import CheckResult, Severity
from robot_core.data_types import Frame, JoystickCommand
from robot_core.images import save_image
from robot_core.progress import log_progress

FRAME_TIMEOUT = 4.0  # s
SAMPLE_DURATION = 2.0  # s
MIN_FRAME_RATE = 8.0  # Hz
FLASH_COUNT = 5
FLASH_DURATION = 1.0  # s for each of light and dark, and so the longest measurable delay
MIN_FLASH_CONTRAST = 12.0  # gray levels
MAX_DELAY_SPREAD = 0.1  # s between a flash's delay and the median, beyond which it is an outlier
# ANSI: erase the screen in a background colour, and switch to and from the alternate screen.
LIGHT_SCREEN, DARK_SCREEN = "\033[107m\033[2J", "\033[40m\033[2J"
ENTER_SCREEN, LEAVE_SCREEN = "\033[?1049h", "\033[0m\033[?1049l"


def check_camera(config: CameraConfig, image_path: Path) -> Iterator[CheckResult]:
    """Yield the results, and save the last frame beside its floor to `image_path`."""
    with contextlib.closing(CameraCapture(config.with_overrides({"delay": 0.0}))) as capture:
        first_frame = capture.read_frame(FRAME_TIMEOUT)
        frames = _read_frames(capture, SAMPLE_DURATION) if first_frame else []
        if len(frames) < 2:
            problem = capture.error_message or f"{capture.display_name} gives under 1 frame/s"
            yield CheckResult(Severity.FAULT, "camera", f"{problem}.")
            return
        rate = (len(frames) - 1) / (frames[-1].stamp - frames[0].stamp)
        height, width = frames[-1].bgr.shape[:2]
        text = f"{capture.display_name}: {width} x {height} at {rate:.1f} frames/s"
        if rate < MIN_FRAME_RATE:
            yield CheckResult(Severity.FAULT, "camera", f"{text}; add light or lower camera.width.")
        else:
            yield CheckResult(Severity.OK, "camera", text)
        yield _check_floor(frames, image_path)
        yield _check_delay(capture)


def measure_delay(capture: CameraCapture, show_flash: Callable[[bool], None]) -> float | None:
    """Return the median time in s from `show_flash(True)` to a brighter frame's arrival.

    Return None unless most of the flashes are seen, and with like delays.
    """
    delays = []
    for _ in range(FLASH_COUNT):
        show_flash(False)
        dark_frames = _read_frames(capture, FLASH_DURATION)
        show_flash(True)
        flash_time = monotonic()
        light_frames = _read_frames(capture, FLASH_DURATION)
        if not (dark_frames and light_frames):
            return None
        steps = np.array([frame.bgr.mean() for frame in light_frames]) - dark_frames[-1].bgr.mean()
        if steps.max() >= MIN_FLASH_CONTRAST:
            delays.append(light_frames[np.argmax(steps > steps.max() / 2)].stamp - flash_time)
    inliers = [delay for delay in delays if abs(delay - median(delays)) <= MAX_DELAY_SPREAD]
    return median(inliers) if len(inliers) > FLASH_COUNT / 2 else None


def _read_frames(capture: CameraCapture, duration: float) -> list[Frame]:
    frames, deadline = [], monotonic() + duration
    while (remaining := deadline - monotonic()) > 0:
        if frame := capture.read_frame(remaining):
            frames.append(frame)
    return frames


def _check_floor(frames: Sequence[Frame], image_path: Path) -> CheckResult:
    segmenter, estimator, durations = FloorSegmenter(), CameraEstimator(), []
    for frame in frames:
        start = perf_counter()
        boundary = segmenter.detect_boundary(frame.bgr)
        durations.append(perf_counter() - start)
        assert segmenter.camera_geometry
        camera = estimator.update_estimate(segmenter.camera_geometry, boundary)
    overlay = render_boundary(frame.bgr, segmenter, boundary, JoystickCommand(0.0, 0.0))
    save_image(np.hstack([resize_for_display(frame.bgr), overlay]), image_path)
    return CheckResult(
        Severity.OK,
        "floor",
        f"{1 - boundary.mean():.0%} of the frame, in magenta in {image_path}; horizon"
        f" {camera.horizon:.2f}; {1000 * median(durations):.1f} ms a frame",
    )


def _check_delay(capture: CameraCapture) -> CheckResult:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return CheckResult(Severity.NOTE, "delay", "Run this in a terminal to measure it.")
    log_progress(
        f"To measure the delay, this window flashes {FLASH_COUNT} times. Point the camera at it"
        " from close by and press Enter, or type n to skip."
    )
    if sys.stdin.readline() != "\n":
        return CheckResult(Severity.NOTE, "delay", "Skipped.")
    try:
        _write_terminal(ENTER_SCREEN)
        delay = measure_delay(
            capture, lambda is_light: _write_terminal(LIGHT_SCREEN if is_light else DARK_SCREEN)
        )
    finally:
        _write_terminal(LEAVE_SCREEN)
    if delay is None:
        hint = "The camera did not see the flashes; enlarge the window, or move the camera closer."
        return CheckResult(Severity.NOTE, "delay", hint)
    text = f"{delay:.2f} s, including the screen's own; use it as an upper limit for camera.delay."
    return CheckResult(Severity.OK, "delay", text)


def _write_terminal(codes: str) -> None:
    print(codes, end="", file=sys.stderr, flush=True)
