"""Ages of messages whose clock has an offset, drift or steps."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_core.message_age import STALE_AGE, MessageAgeEstimator, ProcessStallDetector

PERIOD = 0.05  # s
EPOCH = 1.7e9  # s


class Sender:
    """Stamps a message every PERIOD by a clock that is `offset` ahead of the steady one."""

    def __init__(self, offset=EPOCH):
        self.now, self.offset, self.skew = 0.0, offset, EPOCH
        self.estimator = MessageAgeEstimator(get_clock_skew=lambda: self.skew)
        self.send_messages(10)

    def send_messages(self, count, delay=0.0):
        ages = []
        for _ in range(count):
            self.now += PERIOD
            ages.append(self.estimator.estimate_age(self.now + self.offset - delay, self.now))
        return ages


@given(st.floats(1, 4e9))
def test_a_constant_offset_adds_no_age(offset):
    assert max(Sender(offset).send_messages(20)) < 0.001


def test_a_clock_that_runs_half_a_percent_slow_stays_fresh():
    estimator = MessageAgeEstimator()
    assert (
        max(
            estimator.estimate_age(1 + 0.995 * index * PERIOD, index * PERIOD)
            for index in range(5000)
        )
        < 0.001
    )


def test_one_old_message_is_stale_and_the_next_is_fresh():
    sender = Sender()
    assert sender.send_messages(1, delay=2) + sender.send_messages(1) == pytest.approx(
        [2, 0], abs=0.01
    )


def test_a_backlog_is_stale_until_it_is_drained():
    sender = Sender()
    send_times = [sender.now + PERIOD * index for index in range(1, 41)]
    ages = [
        sender.estimator.estimate_age(EPOCH + send_time, send_times[-1]) for send_time in send_times
    ]
    assert ages == pytest.approx([send_times[-1] - send_time for send_time in send_times], abs=0.03)


def test_messages_with_a_growing_delay_become_and_stay_stale():
    sender = Sender()
    ages = [sender.send_messages(1, delay=0.02 * index)[0] for index in range(50)]
    assert ages == sorted(ages)
    assert min(sender.send_messages(100, delay=1.0)) > STALE_AGE


def test_a_constant_stamp_becomes_stale():
    estimator = MessageAgeEstimator()
    assert [estimator.is_fresh(EPOCH, index * 0.1) for index in range(30)] == [True] * 3 + [
        False
    ] * 27


@given(st.floats(-1e8, 1e8))
def test_a_local_clock_step_drops_no_message(step):
    sender = Sender()
    sender.skew += step
    in_flight_ages = sender.send_messages(1)
    sender.offset += step
    assert max(in_flight_ages + sender.send_messages(10)) < 0.06


@given(st.floats(-1e8, 1e8))
def test_a_remote_clock_step_is_accepted_before_the_last_command_times_out(step):
    sender = Sender()
    sender.offset += step
    assert max(sender.send_messages(10)[3:]) < 0.06


def test_an_earlier_local_step_does_not_hide_a_remote_delay():
    sender = Sender()
    sender.skew -= 2
    sender.send_messages(30)
    assert sender.send_messages(1, delay=2)[0] > STALE_AGE


@pytest.mark.parametrize("stamp", [math.nan, math.inf, -math.inf])
def test_a_non_finite_stamp_is_stale_and_does_not_affect_later_messages(stamp):
    sender = Sender()
    assert not sender.estimator.is_fresh(stamp, sender.now)
    assert sender.send_messages(1)[0] < 0.001


def test_a_process_stall_ages_only_the_messages_delivered_right_after_it():
    detector = ProcessStallDetector()
    delays = [detector.estimate_queue_delay(now) for now in (0.0, 0.05, 2.05, 2.06, 2.15)]
    assert delays == pytest.approx([0, 0, 2, 2, 0])
