"""The environment that restricts DDS to this machine."""

import pytest

from robot_core.errors import UserError
from robot_core.ros import discovery


@pytest.mark.parametrize("implementation", ["rmw_cyclonedds_cpp", "rmw_zenoh_cpp"])
def test_a_middleware_that_cannot_be_restricted_needs_network(monkeypatch, implementation):
    monkeypatch.setenv("RMW_IMPLEMENTATION", implementation)
    with pytest.raises(UserError, match=f"RMW_IMPLEMENTATION is {implementation}.*--network"):
        discovery.get_environment(network=False)
    assert discovery.get_environment(network=True)[discovery.DISCOVERY_RANGE_VARIABLE] == "SUBNET"
    client_environment = discovery.get_environment(network=False, is_client=True)
    assert client_environment[discovery.DISCOVERY_RANGE_VARIABLE] == "LOCALHOST"


def test_both_major_versions_of_fast_dds_get_the_loopback_profile():
    environment = discovery.get_environment(network=False)
    for name in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
        assert environment[name] == discovery.LOOPBACK_PROFILE


def test_network_overrides_the_deprecated_localhost_variable():
    assert discovery.get_environment(network=True)["ROS_LOCALHOST_ONLY"] == ""
