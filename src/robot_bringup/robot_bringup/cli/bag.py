"""The `rovuno bag` commands. Each imports bag_tools when it runs, because that loads rclpy."""

from pathlib import Path
from typing import Annotated

import typer

from robot_bringup.cli.data_options import BagArgument
from robot_bringup.cli.options import NamespaceOption, NetworkOption
from robot_bringup.optional_dependencies import is_ros_installed
from robot_bringup.run_options import OPTION_HELP, RunOptions

app = typer.Typer(
    name="bag",
    help="Record and play standard rosbag2 bags.",
    epilog="Example: rovuno bag record -o runs/hall",
    no_args_is_help=True,
)


@app.command("record", epilog="Example: rovuno bag record -o runs/hall --duration 60")
def record_bag(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new bag directory. By default, under runs/."),
    ] = None,
    duration: Annotated[
        float | None, typer.Option(min=0, help="Seconds to record. By default, until Ctrl-C.")
    ] = None,
    namespace: NamespaceOption = "",
    network: NetworkOption = False,
) -> None:
    """Record a running robot's topics as MCAP."""
    from robot_bringup import bag_tools

    print(bag_tools.record_bag(output, duration, namespace, network))


@app.command("play", epilog="Example: rovuno bag play runs/hall")
def play_bag(
    bag: BagArgument,
    rate: Annotated[float, typer.Option(help="Playback speed, as a multiple of real time.")] = 1.0,
    network: NetworkOption = False,
) -> None:
    """Publish every topic of a bag. Any robot that these topics could drive is disarmed."""
    from robot_bringup import bag_tools

    print(f"Played {bag_tools.play_bag(bag, rate, network)} messages.")


@app.command("replay", epilog="Example: rovuno bag replay runs/hall --record runs/hall-again")
def replay_bag(
    bag: BagArgument,
    params: Annotated[str, typer.Option(help=OPTION_HELP["params"])] = "",
    model: Annotated[str, typer.Option(help=OPTION_HELP["model"])] = "",
    route: Annotated[str, typer.Option(help=OPTION_HELP["route"])] = "",
    driver: Annotated[str, typer.Option(help=OPTION_HELP["driver"])] = "",
    record: Annotated[str, typer.Option(help=OPTION_HELP["record"])] = "",
) -> None:
    """Run a bag's inputs through the behaviour and the arbiter, with no bridge.

    With --record, or without ROS, it runs offline and is deterministic. Otherwise it publishes
    under /replay in real time.
    """
    options = RunOptions(params=params, model=model, route=route, driver=driver, record=record)
    if record or not is_ros_installed():
        from robot_bringup.offline_replay import replay_bag_offline

        message_count = replay_bag_offline(bag, options)
    else:
        from robot_bringup import bag_tools

        message_count = bag_tools.replay_bag(bag, options)
    print(f"Replayed {message_count} messages.")
