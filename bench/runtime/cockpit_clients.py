"""Measures how connected cockpit clients affect line mode's load and latency."""

import asyncio
import time

import psutil

from bench.report import BenchmarkReport
from bench.runtime.line_mode import measure_line_mode
from bench.runtime.measurement import report_latency
from support.cockpit import connect_client

CLIENT_COUNTS = (1, 10)


def run_benchmark(report: BenchmarkReport) -> None:
    report.add_heading("Line mode with the cockpit open")
    for client_count in CLIENT_COUNTS:
        _report_clients(report, client_count)


def _report_clients(report: BenchmarkReport, client_count: int) -> None:
    telemetry_delays: list[float] = []

    def run_clients(duration: float) -> None:
        telemetry_delays.extend(asyncio.run(_receive_telemetry(client_count, duration)))

    measurement = measure_line_mode(workload=run_clients)
    label = f"{client_count} connected"
    report.add_metric(f"{label}: time to first telemetry", max(telemetry_delays), "s")
    report.add_metric(f"{label}: CPU", measurement.cpu_percent, "% core")
    report_latency(report, label, measurement)


async def _receive_telemetry(client_count: int, duration: float) -> list[float]:
    """Connect clients for `duration` seconds. Return each one's seconds to its first telemetry."""
    (robot_process,) = psutil.Process().children()
    (listening_socket,) = robot_process.net_connections("tcp")
    start_time = time.monotonic()

    async def run_client() -> float:
        async with connect_client(f"http://127.0.0.1:{listening_socket.laddr.port}/") as client:
            await client.wait_for_telemetry()
            delay = time.monotonic() - start_time
            await client.wait_for_telemetry(lambda _: time.monotonic() > start_time + duration)
        return delay

    return await asyncio.gather(*(run_client() for _ in range(client_count)))
