"""The camera and link latencies of the corridor robot: an onboard computer, or a laptop."""

from dataclasses import dataclass

from robot_sim.link_model import BLE, USB, LinkProfile


@dataclass(frozen=True)
class LatencyProfile:
    camera_delay: float  # s from exposure to delivery
    camera_jitter: float  # s; the maximum additional delay
    stall_period: float  # s; the mean time between stalls of the camera stream, or 0 for none
    link: LinkProfile
    three_position_steering: bool  # a car steers only full left, straight or full right


ONBOARD = LatencyProfile(0.06, 0.0, 0.0, USB, three_position_steering=False)
LAPTOP = LatencyProfile(0.2, 0.05, 10.0, BLE, three_position_steering=True)
