"""The status on `recorder/state`."""

from dataclasses import replace
from typing import Any, Self

from robot_core.data_types import DiagnosticStatus
from robot_core.sectors import Sector
from robot_core.status.base import NodeStatus

SECTOR_KEYS = tuple(f"sector{sector.value}" for sector in Sector)


class RecorderStatus(NodeStatus):
    NODE_NAME = "recorder"

    recording: bool
    path: str  # of the current or last bag
    frames: int
    sector_counts: tuple[int, ...]  # labelled frames per sector; on the wire, one key each

    def to_diagnostic(self) -> DiagnosticStatus:
        status = super().to_diagnostic()
        values = {key: value for key, value in status.values.items() if key != "sector_counts"}
        values.update(zip(SECTOR_KEYS, map(str, self.sector_counts), strict=True))
        return replace(status, values=values)

    @classmethod
    def from_diagnostic(cls, status: DiagnosticStatus) -> Self:
        counts: Any = [status.values.get(key) for key in SECTOR_KEYS]
        values = {**status.values, "sector_counts": counts}
        return super().from_diagnostic(replace(status, values=values))
