"""The form to which every layout of log is reduced: rows of cells, with optional titles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from color_sensing.importers.tokenizer import is_number, subsample

COLUMN_INFERENCE_ROWS = 2000
COLUMNS_OPTION_LINE = 0  # the line number of the titles that --columns gives


class SkipReason(StrEnum):
    NOT_A_READING = "not a reading"
    TRUNCATED = "cut short"
    DAMAGED = "damaged"


class LineError(Exception):
    """A log cannot be read. The message gives the cause and the remedy."""

    def __init__(self, line_number: int, message: str) -> None:
        super().__init__(message)
        self.line_number = line_number


@dataclass(slots=True)
class Row:
    line_number: int  # from 1
    cells: list[str]


@dataclass
class Table:
    """Candidate readings, and the lines that are none.

    Attributes:
        header: The titles from --columns, a header line or keys.
        line_errors: The fault of each damaged line, by line number.
    """

    delimiter: str
    header: Row | None = None
    rows: list[Row] = field(default_factory=list)
    skip_reasons: dict[int, SkipReason] = field(default_factory=dict)
    line_errors: dict[int, str] = field(default_factory=dict)


def sample_regular_rows(rows: Sequence[Row]) -> list[Row]:
    """Return a sample of the rows that have the most common length."""
    sample = subsample(rows, COLUMN_INFERENCE_ROWS)
    lengths = Counter(len(row.cells) for row in sample)
    regular_length = max(lengths, key=lengths.__getitem__, default=0)
    return [row for row in sample if len(row.cells) == regular_length]


def get_column(rows: Sequence[Row], index: int) -> list[str]:
    return [row.cells[index] for row in rows if index < len(row.cells)]


def find_numeric_columns(rows: Sequence[Row]) -> list[int]:
    """Return the indices of the columns in which most of the equally long `rows` have a number."""
    columns = zip(*(row.cells for row in rows), strict=True)
    return [i for i, cells in enumerate(columns) if 2 * sum(map(is_number, cells)) > len(rows)]
