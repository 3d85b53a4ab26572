"""Splits the text of a log or spreadsheet into lines of one record each, and parses numbers."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from color_sensing.samples import FloatArray

Line = tuple[int, str]  # the line number from 1, and the text

FORMAT_DETECTION_LINES = 200
MAX_LINE_LENGTH = 2000  # characters, after a line of many records is split
MAX_NUMBERS_PER_RECORD = 40
MIN_RECORDS_PER_LINE = 3
RECORD_SEPARATORS = ("\\n", "}", "]", ")", ";", "|", "/", "\t", " ", ",")
INVALID_BYTE = "\N{REPLACEMENT CHARACTER}"
ANSI_ESCAPE = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
# Escapes of NUL, of ESC and of characters beyond ASCII. Others could change the line's structure.
JSON_ESCAPES = re.compile(r"(?:\\u(?:0000|001[bB]|(?!00[0-7])[0-9a-fA-F]{4}))+")
JSON_NULL = re.compile(r'":\s*null\b')
MONITOR_TIMESTAMP = re.compile(
    r"^[ \t]*(?:[\d:.]{1,15}[ \t]*->|\[[\d:. -]{0,20}:[\d.]{1,9}\])", re.M
)
TIMESTAMP = re.compile(r"(?<![\d.])(?:\d\d?:[0-5]\d(?!\d)|\d{1,4}([-/.])\d\d?\1\d{1,4})")
BRACKET = "\x1f"  # stands for any bracket; `str.strip` and `str.split` take it for whitespace
CHARACTER_REPLACEMENTS = str.maketrans(
    dict.fromkeys("[](){}", f" {BRACKET} ") | {"\0": "  ", "\N{MINUS SIGN}": "-"}
)
DIGITS = re.compile(r"\d+")
NUMBER = re.compile(
    r"[-+]?(?:(?:\d+|\d{1,3}[^\S\t]\d{3}|\d{1,3}['\u2019]\d{3})(?:[.,]\d*)?|[.,]\d+"
    r"|\d{1,3}(?:,\d{3}\.|\.\d{3},)\d+)(?:[eE][-+]?\d+)?"
)
AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")  # thousands or three decimals


def is_number(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() or NUMBER.fullmatch(cell) is not None


def split_lines(text: str) -> list[Line]:
    """Return the non-empty lines, without monitor timestamps and outer brackets.

    A line that holds many records becomes one entry per record, all with its line number.
    """
    text = JSON_ESCAPES.sub(lambda match: json.loads(f'"{match[0]}"'), text)
    text = ANSI_ESCAPE.sub("", JSON_NULL.sub('": ""', text))
    text = MONITOR_TIMESTAMP.sub("", text) if "->" in text or "]" in text else text
    has_brackets = any(chr(code) in text for code in CHARACTER_REPLACEMENTS)
    is_single_line = "\n" not in text.strip()
    lines = []
    for line_number, line in enumerate(text.split("\n"), 1):
        is_long = len(line) > 2 * MAX_NUMBERS_PER_RECORD
        for record in _split_records(line, is_single_line) if is_long or is_single_line else [line]:
            cleaned = record.translate(CHARACTER_REPLACEMENTS) if has_brackets else record
            if cleaned.strip(f' \t,;"{BRACKET}'):
                lines.append((line_number, cleaned.strip(f" {BRACKET}")))
    return lines


def _split_records(line: str, is_single_line: bool) -> Iterator[str]:
    """Split a line with too many numbers at a separator that leaves equal groups of 3 or more."""
    if is_single_line or len(DIGITS.findall(line)) > MAX_NUMBERS_PER_RECORD:
        for separator in RECORD_SEPARATORS:
            records = line.split(separator)
            sample = records[:FORMAT_DETECTION_LINES]
            sizes = Counter(len(DIGITS.findall(record)) for record in sample)
            size, frequency = sizes.most_common(1)[0]
            if size >= 3 and frequency >= max(MIN_RECORDS_PER_LINE, len(sample) / 2):
                yield from (record.strip(",; ") for record in records)
                return
    yield line


def subsample[T](items: Sequence[T], limit: int = FORMAT_DETECTION_LINES) -> list[T]:
    """Return about `limit` items, in runs of ten so that alternating kinds of line all appear."""
    stride = 10 * (1 + len(items) // limit)
    return [item for start in range(0, len(items), stride) for item in items[start : start + 10]]


def find_ambiguous_number(cells: Sequence[str], delimiter: str) -> str | None:
    """Return a cell such as 10.679 if no other cell shows whether that means thousands."""
    punctuated = [cell for cell in cells if "." in cell or "," in cell]
    if not punctuated or not all(AMBIGUOUS_NUMBER.fullmatch(cell) for cell in punctuated):
        return None
    are_floats = len(punctuated) == len(cells) and delimiter in ", " and "." in punctuated[0]
    return None if are_floats else punctuated[0]


def parse_numbers(cells: Sequence[str]) -> FloatArray:
    are_integers = all(map(str.isdecimal, cells))
    return np.fromiter(map(float if are_integers else parse_number, cells), float, len(cells))


def parse_number(cell: str) -> float:
    """Parse a number with a decimal point or comma and a thousands separator, or return NaN."""
    if cell.replace(".", "", 1).isdecimal():
        return float(cell)
    if not is_number(cell):
        return float("nan")
    cell = re.sub(r"[\s'\u2019]", "", cell)
    for thousands_separator in re.findall(r"[.,]", cell)[:-1]:
        cell = cell.replace(thousands_separator, "")
    return float(cell.replace(",", "."))
