"""Parses the blog's weights from pasted text: rows of {bias, r, g, b, c}, each near its name."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from color_sensing.color_names import (
    MAX_COLORS,
    extract_color_name,
    normalize_color_name,
    split_words,
)
from color_sensing.exposure import Exposure, create_sensor_config
from color_sensing.importers.delimited_layout import SUMMARY_WORDS
from color_sensing.importers.tokenizer import ANSI_ESCAPE
from robot_core.errors import UserError

NUMBER_PATTERN = r"[-+]?(?:\d{1,20}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,2})?"
SEPARATOR_PATTERN = r"[fF]?(?:[ \t]{0,40},\s{0,80}|[ \t;|]{1,80})"
ROW_PATTERN = re.compile(
    rf"(?<![\w.]){NUMBER_PATTERN}(?:{SEPARATOR_PATTERN}{NUMBER_PATTERN}){{2,}}[fF]?"
)
NAME_STOP_WORDS = {
    "array", "b", "bias", "c", "classifier", "coef", "coefficients", "coeffs", "color", "colour",
    "const", "double", "f", "float", "for", "g", "is", "model", "of", "params", "progmem", "r",
    "static", "the", "theta", "thetas", "w", "weight", "weights",
}  # fmt: skip
TERMS = ("bias", "r", "g", "b", "c")
TERM_ALIASES = {"intercept": "bias", "red": "r", "green": "g", "blue": "b", "clear": "c"}
DASH_PATTERN = re.compile("[\\u2010-\\u2015\\u2212]")  # hyphens, dashes and the minus sign
DECIMAL_PATTERN = re.compile(r"\d\.\d{3}")
INTEGRATION_PATTERN = re.compile(r"(?<![\d.])(\d{1,3}(?:[._]\d)?) ?ms", re.IGNORECASE)
GAIN_PATTERN = re.compile(r"(?<![\d.])(1|4|16|60) ?x\b", re.IGNORECASE)


def parse_weight_rows(text: str, path: Path, names: Sequence[str]) -> dict[str, tuple[float, ...]]:
    """Return each colour's weights. `names` override those in `text`; `path` is for messages."""
    text = unicodedata.normalize("NFKC", ANSI_ESCAPE.sub("", text)).replace('"', "")
    text = DASH_PATTERN.sub("-", text)
    matches = list(ROW_PATTERN.finditer(text))
    if not 2 <= len(matches) <= MAX_COLORS:
        raise UserError(
            f"{path} is neither a colour model nor 2 to {MAX_COLORS} rows of {{bias, r, g, b, c}};"
            " make a model with `rovuno color train`."
        )
    if names and len(names) != len(matches):
        raise UserError(f"{path} has {len(matches)} rows of weights; give as many --names.")
    _check_for_malformed_rows(text, path)
    order = _find_column_order(text[: matches[0].start()])
    rows: dict[str, tuple[float, ...]] = {}
    for index, match in enumerate(matches):
        try:
            name = normalize_color_name(
                names[index] if names else _find_row_name(text, matches, index)
            )
            weights = tuple(map(float, re.findall(NUMBER_PATTERN, match[0])))
            if len(weights) != 5:
                raise ValueError(
                    f"{len(weights)} numbers are not {{bias, r, g, b, c}}; paste the whole row,"
                    " with decimal points"
                )
            if name in SUMMARY_WORDS:
                raise ValueError(f"a {name} is not a colour; delete this row")
            if name in rows:
                raise ValueError(f"these are the second weights of {name}; delete or rename one")
        except ValueError as error:
            line_number = text.count("\n", 0, match.start()) + 1
            raise UserError(f"{path}, line {line_number}: {error}.") from None
        rows[name] = tuple(weights[column] for column in order)
    return rows


def _check_for_malformed_rows(text: str, path: Path) -> None:
    """Raise UserError for a row with a typo, which would otherwise be dropped silently."""
    unmatched_text = ROW_PATTERN.sub(lambda row: "\n" * row[0].count("\n"), text)
    for line_number, line in enumerate(unmatched_text.split("\n"), 1):
        if len(DECIMAL_PATTERN.findall(line)) >= len(TERMS) - 1:
            raise UserError(
                f"{path}, line {line_number}: these are not {{bias, r, g, b, c}};"
                " paste the row again."
            )


def _find_column_order(preamble: str) -> list[int]:
    """Return the column index of each of TERMS, from a header line in `preamble` if it has one."""
    for line in preamble.split("\n"):
        words = [TERM_ALIASES.get(word, word) for word in split_words(line)]
        titles = [word for word in words if word not in ("color", "colour", "name")]
        if sorted(titles) == sorted(TERMS):
            return [titles.index(term) for term in TERMS]
    return list(range(len(TERMS)))


def parse_exposure(text: str) -> Exposure | None:
    """Parse settings such as "154 ms, 1x" or TCS34725_INTEGRATIONTIME_154MS, if unambiguous."""
    times, gains = set(INTEGRATION_PATTERN.findall(text)), set(GAIN_PATTERN.findall(text))
    if len(times) != 1 or len(gains) != 1:
        return None
    return Exposure.from_config(
        create_sensor_config(float(times.pop().replace("_", ".")), int(gains.pop()))
    )


def _find_row_name(text: str, matches: list[re.Match[str]], index: int) -> str:
    """Return the name before row `index` on its line, or after it, or on the two lines above."""
    match = matches[index]
    before = text[matches[index - 1].end() if index else 0 : match.start()].split("\n")
    after = text[match.end() :].partition("\n")[0]
    above = before[bool(index) : -1][::-1][:2]
    for candidate in (before[-1], "" if ROW_PATTERN.search(after) else after, *above):
        if name := extract_color_name(candidate, NAME_STOP_WORDS):
            return name
    raise ValueError(
        "these weights have no name; write the colour before them, or use"
        " `rovuno color import` with --names"
    )
