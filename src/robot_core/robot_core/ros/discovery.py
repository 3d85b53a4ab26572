"""The DDS discovery range, which is this machine or the subnet, and the DDS transports."""

import os
from pathlib import Path

from robot_core.errors import UserError

DISCOVERY_RANGE_VARIABLE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
# Fast DDS 2 (Jazzy) reads the first, and Fast DDS 3 the second.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
LOOPBACK_PROFILE = str(Path(__file__).with_name("loopback.xml"))
FAST_DDS_PREFIX = "rmw_fastrtps"


def get_environment(network: bool, is_client: bool = False) -> dict[str, str]:
    """Return environment variables for nodes. They override ROS's setup, which opens DDS.

    Args:
        network: Discover nodes on the subnet, and not only on this machine.
        is_client: The process only sends requests, such as a stop. It may use any middleware. It
            uses only UDP, which reaches a node even after systemd-logind has deleted the node's
            shared memory at a logout.
    """
    environment = {"ROS_LOCALHOST_ONLY": ""}  # if set, it takes precedence over the range
    if network:
        environment[DISCOVERY_RANGE_VARIABLE] = "SUBNET"
        return environment | ({"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"} if is_client else {})
    rmw_implementation = os.environ.get("RMW_IMPLEMENTATION")
    if not is_client:
        check_loopback_support(rmw_implementation)
    # LOCALHOST adds the shared memory transport to those of the profile; SYSTEM_DEFAULT adds none.
    uses_profile_alone = is_client and _is_fast_dds(rmw_implementation)
    return environment | {
        DISCOVERY_RANGE_VARIABLE: "SYSTEM_DEFAULT" if uses_profile_alone else "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        **dict.fromkeys(PROFILE_VARIABLES, LOOPBACK_PROFILE),
    }


def apply_environment(network: bool, is_client: bool = False) -> None:
    """Apply `get_environment` to this process. Call it before the first node starts."""
    for name in PROFILE_VARIABLES:
        if os.environ.get(name) == LOOPBACK_PROFILE:
            del os.environ[name]
    os.environ.update(get_environment(network, is_client))


def is_loopback_only() -> bool:
    """Return whether the environment of this process closes DDS to other machines."""
    return all(os.environ.get(name) == LOOPBACK_PROFILE for name in PROFILE_VARIABLES)


def check_loopback_support(rmw_implementation: str | None) -> None:
    """Raise UserError unless the loopback profile applies to this middleware. None is Fast DDS."""
    if not _is_fast_dds(rmw_implementation):
        raise UserError(
            f"RMW_IMPLEMENTATION is {rmw_implementation}, which Rovuno cannot restrict to this"
            " machine; set it to rmw_fastrtps_cpp, or accept an open network with --network"
            " (network:=true)."
        )


def _is_fast_dds(rmw_implementation: str | None) -> bool:
    return not rmw_implementation or rmw_implementation.startswith(FAST_DDS_PREFIX)
