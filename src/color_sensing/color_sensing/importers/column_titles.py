"""Maps column titles and keys, such as "Red period" or "b_raw", to fields."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from color_sensing.color_names import split_words
from color_sensing.importers.table import LineError, Row, find_numeric_columns, get_column
from color_sensing.importers.tokenizer import is_number
from color_sensing.samples import CHANNELS

ColumnMap = dict[str, int]  # from a field to a column index

RGB = CHANNELS[:3]
LABEL_FIELD = "color"
WORDS_BY_CHANNEL = {
    "red": ("r", "red", "rojo", "rood", "rosso", "rot", "rouge", "vermelho"),
    "green": ("g", "green", "groen", "gruen", "grün", "verde", "vert"),
    "blue": ("b", "blue", "azul", "blau", "blauw", "bleu", "blu"),
    "clear": ("c", "clear", "clr", "w", "white"),
}
TITLES_BY_METADATA_FIELD = {
    LABEL_FIELD: ("label", "class", "target", "color", "colour", "category", "surface", "name"),
    "sensor": ("sensor",),
    "integration_ms": ("integration ms",),
    "gain": ("gain",),
    "simulated": ("simulated",),
    "rovuno_format": ("rovuno format",),
}
CHANNEL_BY_WORD = {word: channel for channel, words in WORDS_BY_CHANNEL.items() for word in words}
METADATA_FIELD_BY_TITLE = {
    title: field for field, titles in TITLES_BY_METADATA_FIELD.items() for title in titles
}
NON_CHANNEL_WORDS = {"distance", "h", "hue", "ir", "lux", "nir", "temp", "temperature", "time", "x"}
TITLE_STOP_WORDS = {
    "adc", "avg", "ch", "channel", "color", "colour", "count", "counts", "data", "freq",
    "frequency", "hz", "id", "intensity", "level", "light", "name", "period", "pw", "raw",
    "reading", "rgb", "sensor", "tcs", "true", "us", "val", "value", "values",
}  # fmt: skip


@dataclass(frozen=True)
class Title:
    field: str  # empty if the title is unknown
    qualifiers: frozenset[str] = frozenset()  # its other words, such as "raw" or "left"


@functools.lru_cache(maxsize=4096)
def parse_title(text: str) -> Title:
    """Return the metadata field that `text` names, or else the channel of its last channel word."""
    words = split_words(text)
    keywords = [word for word in words if word not in TITLE_STOP_WORDS] or words[:1]
    for phrase in (words, keywords):
        if field := METADATA_FIELD_BY_TITLE.get(" ".join(phrase)):
            return Title(field, frozenset(words) - set(phrase))
    channels = [CHANNEL_BY_WORD[word] for word in words if word in CHANNEL_BY_WORD]
    if not channels:
        return Title("")
    qualifiers = (word for word in words if CHANNEL_BY_WORD.get(word) != channels[-1])
    return Title(channels[-1], frozenset(qualifiers))


def has_rgb_titles(cells: Sequence[str]) -> bool:
    return {parse_title(cell).field for cell in cells} >= set(RGB)


def has_matching_columns(titles: Sequence[str], rows: Sequence[Row], delimiter: str) -> bool:
    """Return whether each of `titles` stands over its own cell of the equally long `rows`."""
    numeric_indices = find_numeric_columns(rows)
    if not numeric_indices or (delimiter == " " and len(titles) != len(rows[0].cells)):
        return False
    numeric_titles = [titles[index] for index in numeric_indices if index < len(titles)]
    clear_indices = [i for i, title in enumerate(titles) if parse_title(title) == Title("clear")]
    return (
        len(numeric_titles) == len(numeric_indices)
        and has_rgb_titles(numeric_titles)
        and set(clear_indices) <= set(numeric_indices)
    )


def align_titles(titles: Sequence[str], rows: Sequence[Row], delimiter: str) -> list[str]:
    """Return one title per cell of the equally long `rows`.

    `titles` stand for the cells or, if they do not match those, for the numbers only.
    """
    cell_count, numeric_indices = len(rows[0].cells), find_numeric_columns(rows)
    if len(titles) == cell_count or has_matching_columns(titles, rows, delimiter):
        return [*titles, *[""] * cell_count][:cell_count]
    if len(titles) != len(numeric_indices):
        raise LineError(
            rows[0].line_number,
            f"it has {len(numeric_indices)} numbers in {cell_count} cells under {len(titles)}"
            " titles; give every column a title, in the header or with --columns",
        )
    titles_by_index = dict(zip(numeric_indices, titles, strict=True))
    return [titles_by_index.get(index, "") for index in range(cell_count)]


def map_metadata_columns(header: Row, rows: Sequence[Row]) -> ColumnMap:
    """Return the columns of the fields other than channels. `rows` resolve ties."""
    ranks_by_field: dict[str, dict[int, int]] = {}  # by column index; the lowest is the best
    for index, text in enumerate(header.cells):
        title = parse_title(text)
        if title.field == LABEL_FIELD:
            is_numeric = all(map(is_number, get_column(rows, index)))
            rank = 2 * is_numeric + (text.lower() == "name")
        else:
            rank = bool(title.qualifiers)
        if title.field in TITLES_BY_METADATA_FIELD:
            ranks_by_field.setdefault(title.field, {})[index] = rank
    return {
        field: _select_unique(
            [index for index, rank in ranks.items() if rank == min(ranks.values())], header, rows
        )
        for field, ranks in ranks_by_field.items()
    }


def map_channel_columns(header: Row, rows: Sequence[Row]) -> ColumnMap:
    """Return the channels' columns. If a channel repeats, all come from one group of titles."""
    titles = {i: t for i, t in enumerate(map(parse_title, header.cells)) if t.field in CHANNELS}
    # A C with other words than those of R, G and B is a unit, as in "Temp C".
    rgb_words = TITLE_STOP_WORDS.union(*(t.qualifiers for t in titles.values() if t.field in RGB))
    titles = {i: title for i, title in titles.items() if title.qualifiers <= rgb_words}
    if len({title.field for title in titles.values()}) < len(titles):
        titles = _select_title_group(titles)
    return {
        channel: _select_unique(indices, header, rows)
        for channel in CHANNELS
        if (indices := [index for index, title in titles.items() if title.field == channel])
    }


def _select_title_group(titles: dict[int, Title]) -> dict[int, Title]:
    """Return the best R, G, B group with equal qualifiers, or all `titles` if there is a tie."""
    groups: dict[frozenset[str], dict[int, Title]] = {}
    for index, title in titles.items():
        groups.setdefault(title.qualifiers, {})[index] = title
    ranks = {}
    for qualifiers, group in groups.items():
        if (channels := {title.field for title in group.values()}) >= set(RGB):
            ranks[qualifiers] = (qualifiers <= TITLE_STOP_WORDS, len(channels), not qualifiers)
    best = [qualifiers for qualifiers, rank in ranks.items() if rank == max(ranks.values())]
    return groups[best[0]] if len(best) == 1 else titles


def _select_unique(indices: Sequence[int], header: Row, rows: Sequence[Row]) -> int:
    """Return the first of `indices`. Raise LineError if another of them has other values."""
    first, *others = indices
    for other in others:
        if any(row.cells[first].lower() != row.cells[other].lower() for row in rows):
            field = parse_title(header.cells[first]).field
            hint = (
                " with a title for each number: r,g,b,x,x,x reads one group, and r,g,b,r,g,b"
                " several sensors"
            )
            raise LineError(
                header.line_number,
                f"both '{header.cells[first]}' and '{header.cells[other]}' could be the {field}"
                f" column; rename one, or give --columns{hint * (field in CHANNELS)}",
            )
    return first
