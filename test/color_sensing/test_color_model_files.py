import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from color_sensing.calibration.correction import Calibration, load_calibration, save_calibration
from color_sensing.exposure import Exposure
from color_sensing.model import load_model, save_model
from robot_core.errors import UserError
from support.colors import BLOG_WEIGHTS

WEIGHT_ROWS = {
    name: row.strip("{}").split(", ")
    for name, row in (line.split(": ") for line in BLOG_WEIGHTS.splitlines())
}


def format_weights(row_format):
    return "".join(
        row_format.format(*cells, name=name) + "\n" for name, cells in WEIGHT_ROWS.items()
    )


@pytest.fixture(scope="module")
def load_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.txt"

    def write_and_load(content):
        path.write_text(content, encoding="utf-8")
        return load_model(path)

    return write_and_load


PASTED_FORMATS = {
    "printed": BLOG_WEIGHTS,
    "sketch": format_weights("const float {name}Weights[5] = {{{}f, {}f, {}f, {}f, {}f}};"),
    "comment after": format_weights("{{{}, {}, {}, {}, {}}}, // {name}"),
    "name above": format_weights("Theta for {name}:\n  {} {} {} {} {}"),
    "web page": BLOG_WEIGHTS.replace("-", "\N{MINUS SIGN}").replace(" ", "\N{NO-BREAK SPACE}"),
    "word processor": BLOG_WEIGHTS.replace("-", "\N{EN DASH}"),
    "terminal colours": format_weights("\x1b[32m{name}\x1b[0m: {}, {}, {}, {}, {}"),
    "markdown": "| | bias | r | g | b | c |\n"
    + format_weights("| {name} | {} | {} | {} | {} | {} |"),
    "quoted": format_weights('"{name}","{}","{}","{}","{}","{}"'),
    "another order": "Clear,B,G,R,Bias,Colour\n" + format_weights("{4},{3},{2},{1},{0},{name}"),
}


@pytest.mark.parametrize("format_name", PASTED_FORMATS)
def test_blog_weights_load_in_any_pasted_format(load_text, format_name):
    model = load_text(PASTED_FORMATS[format_name])
    assert model.names == tuple(WEIGHT_ROWS)
    assert model.weights == tuple(tuple(map(float, cells)) for cells in WEIGHT_ROWS.values())


def test_pasted_weights_can_state_their_exposure(load_text):
    model = load_text("// TCS34725_INTEGRATIONTIME_154MS, TCS34725_GAIN_1X\n" + BLOG_WEIGHTS)
    assert model.exposure == Exposure(integration=0.1536, gain=1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (", 0.005284", "", "line 2: 4 numbers"),
        ("-0.022478", "oops", "line 2: these are not"),
        ("black", "white", "line 2: .*second weights of white"),
        ("black: ", "", "line 2: .*no name"),
        ("green", "Total", "line 5: a total is not a colour"),
    ],
)
def test_malformed_weights_are_rejected_with_the_line_number(load_text, old, new, cause):
    with pytest.raises(UserError, match=cause):
        load_text(BLOG_WEIGHTS.replace(old, new))


def test_saved_model_round_trips(color_model, tmp_path):
    save_model(color_model, tmp_path / "colors.json")
    assert load_model(tmp_path / "colors.json") == color_model


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2, "names": None}, "format version 2; upgrade Rovuno"),
        ({"pedestal": float("nan")}, "pedestal"),
        ({"pedestal": None}, "needs the keys"),
        ({"palette": [[1, 2, 3, 4]]}, "do not match"),
        ({"spreads": [[[-1] * 4] * 4] * 5}, "not a covariance"),
        ({"white": "cream"}, "among the names"),
        ({"remarks": "x" * 2_000_000}, "over the limit"),
    ],
)
def test_corrupt_model_is_rejected_with_the_cause(load_text, color_model, change, cause):
    with pytest.raises(UserError, match=cause):
        load_text(json.dumps(color_model.to_stored().model_dump() | change))


def test_model_files_have_the_documented_keys(load_text, color_model, tmp_path):
    common_keys = ["version", "names", "weights", "exposure", "simulated", "recipe"]
    default_keys = [*common_keys, "pedestal", "palette", "spreads", "white", "black"]
    path = tmp_path / "colors.json"
    for model, expected_keys in (
        (color_model, default_keys),
        (load_text(BLOG_WEIGHTS), common_keys),
    ):
        save_model(model, path)
        stored = json.loads(path.read_text())
        assert list(stored) == expected_keys
        assert load_text(json.dumps(stored | {"later_key": 1})) == model


def test_calibration_file_has_the_documented_keys_and_ignores_others(tmp_path):
    exposure, path = Exposure(integration=0.0096, gain=16), tmp_path / "calibration.json"
    calibration = Calibration(white=[[9, 9, 9, 27]], black=[[1, 1, 1, 3]], exposure=exposure)
    save_calibration(calibration, path)
    stored = json.loads(path.read_text())
    assert list(stored) == ["version", "white", "black", "exposure", "simulated"]
    path.write_text(json.dumps(stored | {"later_key": 1}))
    assert load_calibration(path) == calibration


def test_calibration_of_a_later_version_asks_for_an_upgrade(tmp_path):
    (tmp_path / "calibration.json").write_text('{"version": 2, "points": []}')
    with pytest.raises(UserError, match="format version 2; upgrade Rovuno"):
        load_calibration(tmp_path / "calibration.json")


@settings(deadline=None, max_examples=200, derandomize=True, database=None)
@given(
    st.sampled_from([*PASTED_FORMATS.values()]),
    st.integers(0, 300),
    st.integers(0, 20),
    st.text('{}",;-.e019 \nmsx_é²', max_size=12),
)
def test_any_text_gives_a_model_or_a_user_error(load_text, content, start, length, insertion):
    with contextlib.suppress(UserError):
        assert load_text(content[:start] + insertion + content[start + length :]).channel_count == 4
