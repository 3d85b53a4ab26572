"""Reads logs in which a key precedes each value, as in "Red period = 12" or JSON."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from color_sensing.color_names import WORD_PATTERN
from color_sensing.importers.column_titles import (
    CHANNEL_BY_WORD,
    METADATA_FIELD_BY_TITLE,
    RGB,
    TITLE_STOP_WORDS,
    has_rgb_titles,
    parse_title,
)
from color_sensing.importers.table import LineError, Row, SkipReason, Table
from color_sensing.importers.tokenizer import BRACKET, DIGITS, INVALID_BYTE, Line
from color_sensing.samples import CHANNELS

METADATA_KEYS = "|".join(METADATA_FIELD_BY_TITLE)
VALUE = re.compile(
    rf"""
    (?P<number>
      (?:(?<![\w.#])(?<!\d[-/:,'])(?<!\w\+)|(?<=[^\W\d]\d:))  # not inside a word or a time
      (?:(?<![\w-])-)?(?:\d++(?:[.,'\u00a0\u202f]\d++)*+|\.\d++)(?:e[-+]?\d++)?+
    )
    (?:[mu\u00b5]s|k?hz|k|lu?x|x|%|/\d++)?+(?:(?=[RGBC][:=])|(?!\w))(?![-/:]\d)
    | (?<=[:=])\s*+"(?P<quoted>(?![-+]?[\d.]+")[^"]*+)"(?!\s*[:=\d])
    | \b(?P<key>{METADATA_KEYS})["']?\s*[:=]\s*+'?(?P<word>[^\W\d][\w \#-]{{0,40}}?)'?
      (?=\s*(?:[,;|/]|$)|\s+\w+\s*[:=])
    """,
    re.VERBOSE | re.IGNORECASE,
)
JOINED_KEY = re.compile(r"(?<![^\W\d])[RGBC](?=\d)", re.IGNORECASE)  # as in R55G88B45
MIN_KIND_FRACTION = 0.2  # min fraction of records with a title for it to count as a line format
PUNCTUATION = f" \t\"',;:=|/<>-{BRACKET}"
MAX_VALUES_PER_PARTIAL_LINE = 2
UNKEYED = "?"  # the name of a number without a key


@dataclass(frozen=True, slots=True)
class Key:
    name: str  # the field, or else the last word
    title: str
    prefix: str  # the text before the title, which may be a label


@dataclass(slots=True)
class Record:
    line_number: int
    pairs: list[tuple[Key, str]]
    suffix: str = ""  # the text after the last value

    def get_signature(self) -> tuple[str, ...]:
        """Return the names that must be equal in all readings."""
        return tuple(key.name for key, _ in self.pairs if key.name in (*CHANNELS, UNKEYED))

    def get_title(self) -> str:
        """Return the second RGB title without digits. The first may include a colour label."""
        titles = [key.title for key, _ in self.pairs if key.name in RGB]
        return DIGITS.sub("", titles[1]) if len(titles) > 1 else ""


def count_keyed_lines(lines: Sequence[Line]) -> int:
    """Return how many readings with red, green and blue keys `lines` hold."""
    return sum(map(_is_complete, _parse_records(lines)))


def parse_keyed_lines(lines: Sequence[Line], header: Row | None) -> Table:
    """Return a row per reading: the text before it, its values, and the text after it."""
    table, records = Table(" ", header), _parse_records(lines)
    complete_records = list(filter(_is_complete, records))
    if not complete_records:
        return table
    excluded_titles = _find_excluded_titles(complete_records)
    complete_records = [r for r in complete_records if r.get_title() not in excluded_titles]
    signature = Counter(map(Record.get_signature, complete_records)).most_common(1)[0][0]
    first = next(record for record in complete_records if record.get_signature() == signature)
    _check_one_number_per_key(first)
    slots = list(_index_values(first))
    titles = [key.title for key, _ in first.pairs]
    if signature[0] == "clear":  # its title may start with the text before the reading
        index = [key.name for key, _ in first.pairs].index("clear")
        if "temp" not in (prefix := first.pairs[index][0].prefix).lower():
            titles[index] = titles[index].removeprefix(prefix)
    table.header = header or Row(first.line_number, ["", *titles, ""])
    for record in records:
        if excluded_titles and record.get_title() in excluded_titles:
            table.skip_reasons[record.line_number] = SkipReason.NOT_A_READING
        elif record.get_signature() == signature:
            values, prefix = _index_values(record), record.pairs[0][0].prefix
            cells = [prefix, *(values.get(slot, "") for slot in slots), record.suffix]
            table.rows.append(Row(record.line_number, cells))
        elif set(record.get_signature()) & set(RGB):
            found, expected = ", ".join(record.get_signature()), ", ".join(signature)
            table.line_errors[record.line_number] = f"it has {found} and most have {expected}"
        else:
            table.skip_reasons[record.line_number] = SkipReason.NOT_A_READING
    return table


def _find_excluded_titles(records: Sequence[Record]) -> set[str]:
    """Return the titles of derived lines, such as "g_norm" where lines with "g" alternate.

    Raise LineError if the titles do not show which kind of line holds the raw counts.
    """
    frequencies = Counter(map(Record.get_title, records))
    titles = [title for title, n in frequencies.items() if n >= MIN_KIND_FRACTION * len(records)]
    plain_titles = [t for t in titles if parse_title(t).qualifiers <= TITLE_STOP_WORDS]
    if len(titles) > 1 and len(plain_titles) != 1:
        raise LineError(
            next(record.line_number for record in records if record.get_title() == titles[1]),
            f"it has the key '{titles[1]}' where others have '{titles[0]}'; keep one kind of line",
        )
    return set(titles) - set(plain_titles) if len(titles) > 1 else set()


def _parse_records(lines: Sequence[Line]) -> list[Record]:
    """Return a record per line, or per group of lines if most lines hold part of a reading."""
    records = [_parse_line(*line) for line in lines]
    red_records = [record for record in records if "red" in record.get_signature()]
    if 2 * sum(map(_is_complete, red_records)) >= len(red_records):
        return records
    return _join_partial_records(records, len(red_records))


def _parse_line(line_number: int, text: str) -> Record:
    if INVALID_BYTE in text:
        return Record(line_number, [], text)
    if is_unpunctuated := ":" not in text and "=" not in text:
        text = JOINED_KEY.sub(r" \g<0>=", text)
    pairs, position = [], 0
    for match in VALUE.finditer(text):
        key_text = match["key"] or text[position : match.start()]
        pairs.append(
            (_parse_key(key_text), match["number"] or match["quoted"] or match["word"] or "")
        )
        position = match.end()
    record = Record(line_number, pairs, text[position:].strip(PUNCTUATION))
    if is_unpunctuated and pairs and pairs[0][0].name not in CHANNELS:
        last_field = parse_title(record.suffix).field
        if last_field in CHANNELS and last_field not in record.get_signature():
            return Record(line_number, [], text)  # each name follows its value, as in "55 red"
    return record


@functools.lru_cache(maxsize=4096)
def _parse_key(text: str) -> Key:
    """Parse the text between two values. A channel's title starts at the last channel word."""
    text = text.strip(PUNCTUATION)
    words, field = list(WORD_PATTERN.finditer(text)), parse_title(text).field
    if field not in CHANNELS:
        return Key(
            field or (words[-1][0].lower() if words else UNKEYED), text, "" if field else text
        )
    *earlier, last = (word for word in words if word[0].lower() in CHANNEL_BY_WORD)
    prefix = text[: last.start()]
    if earlier and prefix.endswith(f"{BRACKET} "):  # a bracket repeats the title, as in "Red (R)"
        prefix = text[: earlier[-1].start()]
    return Key(field, text, prefix.strip(PUNCTUATION))


def _is_complete(record: Record) -> bool:
    return has_rgb_titles(record.get_signature())


def _join_partial_records(records: Sequence[Record], reading_count: int) -> list[Record]:
    """Join the lines of each reading. Lines whose key does not recur stay as they are."""

    def get_line_key(record: Record) -> str:
        is_partial = 0 < len(record.pairs) <= MAX_VALUES_PER_PARTIAL_LINE
        is_keyed = is_partial and UNKEYED not in record.get_signature()
        return record.pairs[0][0].title if is_keyed else ""

    frequencies = Counter(map(get_line_key, records))
    recurring_keys = {key for key, n in frequencies.items() if key and 2 * n > reading_count}
    parts = [record for record in records if get_line_key(record) in recurring_keys]
    joined = [record for record in records if get_line_key(record) not in recurring_keys]
    # A reading starts with the key that follows blank or other lines. Without such lines, it starts
    # with the log's first key, or with the red key if the log begins at a green or blue line.
    start_keys = Counter(
        get_line_key(record)
        for previous, record in itertools.pairwise(parts)
        if record.line_number > previous.line_number + 1
    )
    if start_keys.total() * 2 < reading_count or len(start_keys) == len(recurring_keys):
        keys = [key for key in map(get_line_key, parts) if parse_title(key).field not in RGB[1:]]
        is_cut = bool(keys) and keys[0] != get_line_key(parts[0])
        start_keys = Counter([k for k in keys if not is_cut or parse_title(k).field == "red"][:1])
    start_key = max(start_keys, key=start_keys.__getitem__, default="")
    for index, part in enumerate(parts):
        if index == 0 or get_line_key(part) == start_key:
            joined.append(Record(part.line_number, []))
        joined[-1].pairs += part.pairs
    return sorted(joined, key=lambda record: record.line_number)


def _index_values(record: Record) -> dict[tuple[str, int], str]:
    """Return the values by their key's name and its occurrence within the record."""
    values: dict[tuple[str, int], str] = {}
    for key, value in record.pairs:
        occurrence = 0
        while (key.name, occurrence) in values:
            occurrence += 1
        values[key.name, occurrence] = value
    return values


def _check_one_number_per_key(record: Record) -> None:
    """Raise LineError if a space may be a thousands separator, as in "R: 6 349 G: 1 349"."""
    channel_pairs = [(k, value) for k, value in record.pairs if k.name in (*CHANNELS, UNKEYED)]
    for (key, _), (next_key, value) in itertools.pairwise(channel_pairs[:-1]):
        if key.name in CHANNELS and next_key.name == UNKEYED and re.fullmatch(r"\d{3}", value):
            raise LineError(
                record.line_number,
                f"several numbers follow '{key.title}'; print one plain number after each key",
            )
