"""Reads logs whose readings are runs of delimited numbers, in a table or inside other text."""

import csv
import itertools
import re
from collections.abc import Callable, Sequence

from color_sensing.importers.column_titles import has_matching_columns, has_rgb_titles, parse_title
from color_sensing.importers.table import LineError, Row, SkipReason, Table, sample_regular_rows
from color_sensing.importers.tokenizer import BRACKET, TIMESTAMP, Line, is_number, subsample

CellSplitter = Callable[[str, str], list[str]]  # (line, delimiter)

DELIMITERS = ("\t", ";", ",", "|", " ")
SUMMARY_WORDS = frozenset({"total", "totals", "sum", "average", "mean", "median", "min", "max"})
COMMENT_LINE = re.compile(r"#(?![0-9a-fA-F]{6}\b)|//")
TRAILING_COMMENT = re.compile(rf"""(?<=[\d,;"|{BRACKET}])[ \t]+#(?:\s.*|$)|[ \t]//.*""")
DATE_TIME_SEPARATOR = re.compile(r"(?<=\d) (?=\d\d?:\d\d)")
LEADING_NUMBER = re.compile(r"([-+]?\d+(?:\.\d+)?)(?![\w.]|[-/,]\d)(.*)")
TRAILING_NUMBER = re.compile(r"(.*?)(?<![\w.#])(?<!\w[-+])(?<!\d[/,])([-+]?\d+(?:\.\d+)?)")


def parse_delimited_lines(lines: Sequence[Line], header: Row | None) -> Table:
    """Classify `lines` as rows, headers or other text. `header` overrides any header line."""
    texts = [text for _, text in subsample(lines)]
    # If nearly every line starts with #, it prefixes a label or a row number, not a comment.
    has_comments = sum(bool(COMMENT_LINE.match(text)) for text in texts[1:]) < 0.9 * len(texts[1:])
    texts = [text for text in texts if not (has_comments and COMMENT_LINE.match(text))]
    table = Table(_detect_delimiter(texts), header)
    titles = header.cells if header else _find_first_titles(lines, table.delimiter)
    split = _select_splitter(texts, titles, table.delimiter)
    is_quote_open = False
    for line_number, text in lines:
        has_odd_quotes = text.count('"') % 2 == 1
        if is_quote_open and has_odd_quotes:
            table.line_errors[line_number], is_quote_open = "a cell has a line break", False
            continue
        is_comment = has_comments and text[0] in "#/" and COMMENT_LINE.match(text)
        cells = [""] if is_comment else split(text, table.delimiter)
        is_quote_open = has_odd_quotes and not _is_data_row(cells)
        if _is_data_row(cells):
            table.rows.append(Row(line_number, cells))
        elif titles := _split_header(text, table.delimiter):
            if not header:
                _set_header(table, Row(line_number, titles))
        elif not is_comment and any(_is_data_row(_split_cells(text, other)) for other in ",;\t"):
            table.line_errors[line_number] = "its delimiter is not that of the other lines"
        elif is_number(cells[0]) and all(is_number(cell) or not cell for cell in cells):
            table.line_errors[line_number] = "it has fewer than three numbers"
        else:
            table.skip_reasons[line_number] = SkipReason.NOT_A_READING
    if table.rows and not table.header:
        table.header = _find_unknown_header(lines, table)
    return table


def count_data_lines(texts: Sequence[str]) -> int:
    """Return how many of `texts` have a run of at least three numbers."""
    delimiter = _detect_delimiter(texts)
    return sum(_measure_longest_run(_split_prose(text, delimiter)) >= 3 for text in texts)


def _detect_delimiter(texts: Sequence[str]) -> str:
    """Return the delimiter that gives the most runs of three numbers, and then the longest."""

    def score_delimiter(delimiter: str) -> tuple[int, int, int]:
        run_lengths = [_measure_longest_run(_split_prose(text, delimiter)) for text in texts]
        data_row_count = sum(_is_data_row(_split_cells(text, delimiter)) for text in texts)
        run_count = sum(length >= 3 for length in run_lengths)
        tie_score = int(delimiter != " ") if run_count else data_row_count  # prose has spaces too
        return run_count, tie_score, sum(run_lengths)

    return max(DELIMITERS, key=score_delimiter)


def _select_splitter(
    texts: Sequence[str], titles: list[str] | None, delimiter: str
) -> CellSplitter:
    """Return `_split_prose`, unless `titles` show that the lines are a plain table."""
    splitters = (_split_prose, _split_cells) if delimiter == " " else (_split_cells, _split_prose)
    for split in splitters if titles else ():
        rows = [Row(0, cells) for text in texts if _is_data_row(cells := split(text, delimiter))]
        if has_matching_columns(titles or (), sample_regular_rows(rows), delimiter):
            return split
    return _split_prose


def _split_cells(line: str, delimiter: str) -> list[str]:
    """Return the cells of `line`, without a trailing comment, quotes and surrounding whitespace."""
    if "".join(cells := line.split(delimiter)).isdecimal() and delimiter != " ":
        return cells
    if "#" in line or "//" in line:
        line = TRAILING_COMMENT.sub("", line)
    if delimiter == " ":
        line = " ".join(DATE_TIME_SEPARATOR.sub("T", line).split())
    if '"' not in line:
        cells = line.split(delimiter)
    elif len(cells := next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))) == 1:
        cells = cells[0].split(delimiter)  # a spreadsheet quoted the whole line
    return [cell.strip().strip("\"';").strip() for cell in cells]


def _split_prose(line: str, delimiter: str) -> list[str]:
    """As `_split_cells`, but also separate the ends of a run of numbers from adjoining text.

    "in 8 bits: 55, 88, 45 red" gives "in 8 bits:", "55", "88", "45" and "red".
    """
    cells = _split_cells(line.replace(BRACKET, "|") if delimiter == " " else line, delimiter)
    if "".join(cells).isdecimal():
        return cells
    are_numbers = [False, *map(is_number, cells), False]
    pieces: list[str] = []
    for index, cell in enumerate(cells):
        if are_numbers[index + 1] or not cell:
            pieces.append(cell)
        else:
            pieces += _detach_numbers(cell, are_numbers[index], are_numbers[index + 2])
    if delimiter != " ":
        return pieces
    groups = itertools.groupby(pieces, is_number)
    return [cell for numeric, group in groups for cell in (group if numeric else [" ".join(group)])]


def _detach_numbers(cell: str, follows_number: bool, precedes_number: bool) -> list[str]:
    """Split off the number at each end of `cell` that continues a run. Text stays between them."""
    leading, trailing = [], []
    if follows_number and not TIMESTAMP.match(cell) and (match := LEADING_NUMBER.match(cell)):
        leading, cell = [match[1]], match[2].strip()
    if precedes_number and (match := TRAILING_NUMBER.fullmatch(cell)):
        last_word = cell.split()[-1]
        if not TIMESTAMP.search(last_word):
            cell, trailing = match[1].strip(), [match[2]]
    # A remaining number is not part of the run, so it must not look like one.
    return [*leading, f"({cell})" if is_number(cell) else cell, *trailing]


def _measure_longest_run(cells: Sequence[str]) -> int:
    groups = itertools.groupby(map(is_number, cells))
    return max((len(list(group)) for is_numeric, group in groups if is_numeric), default=0)


def _is_data_row(cells: list[str]) -> bool:
    """Return whether `cells` hold at least three numbers, and are not a summary such as a total."""
    integer_count = sum(map(str.isdecimal, cells))
    if integer_count < 3 and sum(map(is_number, cells)) < 3:
        return False
    return integer_count == len(cells) or cells[0].lower().rstrip(":") not in SUMMARY_WORDS


def _split_header(line: str, delimiter: str) -> list[str] | None:
    """Return the titles in `line`, or None if they do not include red, green and blue."""
    for candidate in (delimiter, ","):
        cells = _split_cells(line.lstrip("#/ "), candidate)
        if has_rgb_titles(cells) and not any(map(is_number, cells)):
            return cells
    return None


def _find_first_titles(lines: Sequence[Line], delimiter: str) -> list[str] | None:
    headers = (_split_header(text, delimiter) for _, text in subsample(lines))
    return next(filter(None, headers), None)


def _set_header(table: Table, header: Row) -> None:
    """Set `table.header`. If it has a header and rows, raise LineError if the fields differ."""
    if table.header and table.rows:
        old, new = ([parse_title(c).field for c in row.cells] for row in (table.header, header))
        if old != new:
            raise LineError(header.line_number, "the columns change here; split the file")
    else:
        table.header = header


def _find_unknown_header(lines: Sequence[Line], table: Table) -> Row | None:
    """Return the line above the first row, if it has one title per cell."""
    first_row = table.rows[0]
    preceding = list(itertools.takewhile(lambda line: line[0] < first_row.line_number, lines))
    if not preceding or preceding[-1][0] not in table.skip_reasons:
        return None
    line_number, text = preceding[-1]
    cells = _split_cells(text, table.delimiter)
    if len(cells) != len(first_row.cells) or table.delimiter == " ":
        return None
    del table.skip_reasons[line_number]
    return Row(line_number, cells)
