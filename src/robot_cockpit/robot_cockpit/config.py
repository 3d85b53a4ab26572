"""The cockpit's parameters. It reads the robot's configuration from `robot_info`."""

from robot_core.config.base import Config, define_parameter

DEFAULT_PORT = 8750


class CockpitConfig(Config):
    network: bool = define_parameter(
        False, "Serve the page on every network interface, with a random token printed at start-up."
    )
    port: int = define_parameter(
        DEFAULT_PORT,
        "The page's TCP port. If the default is in use, the next free port is used; 0 selects any.",
        ge=0, le=65535,
    )  # fmt: skip
    alias: str = define_parameter(
        "", "An additional host name or address to accept, such as that of a forwarding router."
    )
