"""Reading rates in emulated time, which is independent of the machine's speed."""

import pytest

from support.uno.hosts import H_BRIDGE_CONFIG, SHIELD_CONFIG
from support.uno.rates import measure_rates

pytestmark = pytest.mark.firmware


@pytest.mark.parametrize("config", [H_BRIDGE_CONFIG, SHIELD_CONFIG], ids=["direct", "shield"])
@pytest.mark.parametrize(
    ("overrides", "min_rate"), [({}, 80), ({"color.integration": 0.0024}, 190)]
)
def test_three_sensors_reach_their_rate_while_sonars_and_motors_run(config, overrides, min_rate):
    rates = measure_rates(config.with_overrides(overrides), 1.5)
    assert rates.color_rate >= min_rate
    assert rates.repeat_count == 0
    assert rates.range_rate >= 32
    assert rates.motor_update_rate >= min_rate


def test_sensors_with_different_clock_rates_never_repeat_a_sample():
    rates = measure_rates(H_BRIDGE_CONFIG, 1.0, period_scales=(0.95, 1.0, 1.06))
    assert rates.repeat_count == 0
    assert rates.color_rate == pytest.approx(1 / 0.012 / 1.06, abs=1.5)
