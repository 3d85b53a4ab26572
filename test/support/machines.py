"""Two simulated machines: network namespaces joined by a veth pair, with no other network."""

import contextlib
import json
import subprocess
import sys
import time
from dataclasses import dataclass

import pytest

from support.processes import get_support_environment, start_process
from support.system_packages import require_packages

ROBOT_ADDRESS, LAPTOP_ADDRESS = "10.77.0.1", "10.77.0.2"
INTERFACE_NAME = "eth0"
UNUSED_MAC_ADDRESS = "02:00:00:00:00:99"
# Each machine has its own /dev/shm, or Fast DDS could bypass the veth pair through shared memory.
# `cat` keeps the namespaces alive until its stdin is closed.
INIT_SCRIPT = "mount -t tmpfs shm /dev/shm && ip link set lo up && echo up && exec cat"


@dataclass(frozen=True)
class Machine:
    pid: int  # of a process in the machine's namespaces

    @property
    def command_prefix(self):
        """The arguments to put before a command to run it on this machine."""
        options = ["--user", "--preserve-credentials", "--net", "--mount", "--wd=."]
        return ["nsenter", f"--target={self.pid}", *options]

    def run_ip_command(self, arguments):
        return subprocess.check_output([*self.command_prefix, "ip", *arguments.split()])

    def get_sent_byte_count(self):
        (link,) = json.loads(self.run_ip_command(f"-json -stats link show {INTERFACE_NAME}"))
        return link["stats64"]["tx"]["bytes"]


@contextlib.contextmanager
def drop_all_packets(robot, laptop):
    """Drop every packet between the machines with no error at either end, as a Wi-Fi outage does.

    Yield the steady time just before the outage starts.
    """
    peers = ((laptop, ROBOT_ADDRESS), (robot, LAPTOP_ADDRESS))
    start_time = time.monotonic()
    for machine, peer_address in peers:
        machine.run_ip_command(
            f"neighbour replace {peer_address} lladdr {UNUSED_MAC_ADDRESS}"
            f" dev {INTERFACE_NAME} nud permanent"
        )
    yield start_time
    for machine, peer_address in peers:
        machine.run_ip_command(f"neighbour delete {peer_address} dev {INTERFACE_NAME}")


@contextlib.contextmanager
def _create_machine(*unshare_command):
    command = [*unshare_command, "--net", "--mount", "sh", "-c", INIT_SCRIPT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            pytest.skip("this system does not allow user namespaces; try as root")
        yield Machine(process.pid)


@contextlib.contextmanager
def create_robot_and_laptop():
    """Yield two connected machines, at ROBOT_ADDRESS and LAPTOP_ADDRESS."""
    require_packages("ip", "unshare", "nsenter", "mount")
    with (
        _create_machine("unshare", "--user", "--map-root-user") as robot,
        _create_machine(*robot.command_prefix, "unshare") as laptop,
    ):
        robot.run_ip_command(
            f"link add name {INTERFACE_NAME} type veth"
            f" peer name {INTERFACE_NAME} netns {laptop.pid}"
        )
        for machine, address in ((robot, ROBOT_ADDRESS), (laptop, LAPTOP_ADDRESS)):
            machine.run_ip_command(f"address add {address}/24 dev {INTERFACE_NAME}")
            machine.run_ip_command(f"link set {INTERFACE_NAME} up")
            machine.run_ip_command(f"route add default dev {INTERFACE_NAME}")
        yield robot, laptop


def get_client_command(machine, url):
    """Return the command that runs, on `machine`, a cockpit client that turns left."""
    return [*machine.command_prefix, sys.executable, "-m", "support.cockpit", url]


@contextlib.contextmanager
def start_left_turn_client(machine, url, output_directory):
    """Run the left-turn client, and yield a function that returns its received telemetry."""
    path = output_directory / "telemetry.jsonl"
    command = get_client_command(machine, url)
    with (
        path.open("w") as output_file,
        start_process(command, env=get_support_environment(), stdout=output_file),
    ):
        yield lambda: [json.loads(line) for line in path.read_text().split("\n")[:-1]]
