"""Parsing of the `route` parameter."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from line_follower.config import FollowerConfig
from line_follower.routing.route import parse_route
from robot_core.errors import UserError

TOKENS = ["prefer", "left", "straight", "red", "light blue", "Grün", ",", ";", " ", "\n", "->", "_"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("black,red", "black,red"),
        (" Black , RED,", "black,red"),
        ("black red\tblue", "black,red,blue"),
        ("black -> red → blue", "black,red,blue"),
        ("['black'; 'red']", "black,red"),
        ("black\r\nred\r\n", "black,red"),
        ("Light Blue, red", "light_blue,red"),
        ("gru\u0308n", "grün"),
        ("Prefer: red > black > red", "prefer red,black"),
        ("LEFT straight Right", "left,straight,right"),
        ("  ", ""),
    ],
)
def test_case_whitespace_and_separators_are_normalized(text, expected):
    assert str(parse_route(text)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("red,left", "not both"),
        ("prefer left", "not both"),
        ("prefer", "needs colours"),
        ("red,red", "one entry per change"),
        ("red,blue," * 501, "at most 1000"),
    ],
    ids=lambda text: text[:12],
)
def test_an_invalid_route_is_rejected_with_the_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        FollowerConfig.from_flat_dict({"route": text})


@given(st.text() | st.lists(st.sampled_from(TOKENS)).map("".join))
def test_any_text_is_rejected_or_round_trips_through_str(text):
    try:
        route = parse_route(text)
    except ValueError:
        return
    assert parse_route(str(route)) == route
