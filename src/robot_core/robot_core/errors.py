"""Exceptions that are reported without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Invalid input or setup. The message names the file, the location, the value and the remedy.

    Commands and nodes print it without a traceback and exit with status 2.
    """


class InvalidMessageError(ValueError):
    """A received message cannot be decoded. The node logs a warning and drops the message."""


def suggest_name(invalid_name: str, valid_names: Iterable[str]) -> str:
    """Return the clause that ends an error message: the closest valid name, or all of them."""
    names = sorted(valid_names)
    matches = difflib.get_close_matches(invalid_name, names, n=1)
    return f"did you mean '{matches[0]}'?" if matches else f"use one of {', '.join(names)}."
