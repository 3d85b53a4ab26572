"""Validates colour names, and extracts them from file names and other text."""

import re
import unicodedata
from collections.abc import Set
from typing import Annotated

from pydantic import AfterValidator

from robot_core.data_types import UNSURE_LABEL

WHITE = "white"
BLACK = "black"
MAX_COLORS = 32
MAX_NAME_LENGTH = 40
WORD_PATTERN = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*")  # splits camelCase too
# These only help to extract the name from text such as "red_garage_2"; any other name is valid.
COMMON_COLORS = {
    "aqua", "beige", "black", "blue", "brown", "cyan", "gold", "gray", "green", "grey", "indigo",
    "lime", "magenta", "maroon", "navy", "olive", "orange", "pink", "purple", "red", "silver",
    "teal", "turquoise", "violet", "white", "yellow",
}  # fmt: skip
COLOR_MODIFIERS = {
    "baby", "bright", "dark", "deep", "hot", "light", "neon", "off", "pale", "pastel", "royal",
    "sky",
}  # fmt: skip


def normalize_color_name(text: str) -> str:
    """Return the form used in files and routes: light_blue for "Light Blue".

    Raise ValueError if `text` is not a valid name.
    """
    name = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower()))
    if not 0 < len(name) <= MAX_NAME_LENGTH or name == UNSURE_LABEL:
        raise ValueError(
            f"{text[: MAX_NAME_LENGTH + 1]!r} cannot name a colour; use 1 to {MAX_NAME_LENGTH}"
            f" letters or digits, other than '{UNSURE_LABEL}'"
        )
    return name


ColorName = Annotated[str, AfterValidator(normalize_color_name)]


def has_common_color(text: str) -> bool:
    return not COMMON_COLORS.isdisjoint(split_words(text))


def split_words(text: str) -> list[str]:
    """Return the words of `text` in lower case."""
    return [word.lower() for word in WORD_PATTERN.findall(text)]


def extract_color_name(text: str, stop_words: Set[str]) -> str:
    """Return the substring of `text` that names a colour, or "" if it has only `stop_words`."""
    text = unicodedata.normalize("NFC", text)
    spans, words = [match.span() for match in WORD_PATTERN.finditer(text)], split_words(text)
    indices = [index for index, word in enumerate(words) if word in COMMON_COLORS]
    indices += [
        index
        for index, word in enumerate(words)
        if word in COLOR_MODIFIERS and {index - 1, index + 1} & set(indices)
    ]
    indices = indices or [index for index, word in enumerate(words) if word not in stop_words]
    return text[spans[min(indices)][0] : spans[max(indices)][1]] if indices else ""
