"""The message on `drivetrain/report`."""

from collections.abc import Sequence
from typing import Literal

from robot_core.stored_schema import StoredSchema


class TuningReportV1(StoredSchema):
    """The outcome of a line robot's tuning.

    Attributes:
        error: Why the measurement was refused, or an empty string.
        times: Of the colour readings, in s.
        left_duties, right_duties, predicted_offsets: At `times`. An offset is the line's, in m.
        edge_times, measured_offsets: Of the readings in which a sensor was on an edge of the tape.
        offset_error: The RMS difference between the measured and the predicted offsets, in m.
    """

    version: Literal[1] = 1
    error: str = ""
    times: Sequence[float] = ()
    left_duties: Sequence[float] = ()
    right_duties: Sequence[float] = ()
    predicted_offsets: Sequence[float] = ()
    edge_times: Sequence[float] = ()
    measured_offsets: Sequence[float] = ()
    offset_error: float | None = None
