"""Small inputs in the forms of public colour logs, each trained as a user would."""

from pathlib import Path

import numpy as np
import pytest

from color_sensing import pipelines
from color_sensing.model import load_model
from robot_core.errors import UserError

CASES_DIRECTORY = Path(__file__).with_name("input_cases")
RED_MEAN = (2400, 610, 540, 3450)


@pytest.fixture
def train_case(tmp_path, monkeypatch):
    monkeypatch.setattr("color_sensing.training.plot.plot_samples", lambda _, path: path.touch())

    def train_and_load(case_name, columns=""):
        (samples_path,) = (CASES_DIRECTORY / case_name).glob("samples*")
        options = pipelines.InputOptions.from_flags(None, None, columns)
        pipelines.train_model([str(samples_path)], tmp_path / "m.json", "default", options)
        return load_model(tmp_path / "m.json")

    return train_and_load


@pytest.mark.parametrize(
    ("case_name", "columns", "red_name", "red_mean", "reading_count"),
    [
        ("constant-number-in-prefix", "", "red", (150, 38, 33), 6),
        ("duplicate-keys-raw-and-scaled", "r,g,b,c,x,x,x", "red", RED_MEAN, 6),
        ("label-after-colon", "", "red", RED_MEAN, 6),
        ("multiword-keys", "", "red", (37.3, 147, 166), 6),
        ("multiword-keys", "r,g,b", "red", (37.3, 147, 166), 6),
        ("one-channel-per-line", "", "red", RED_MEAN[:3], 6),
        ("records-on-one-line", "", "red", RED_MEAN[:3], 200),
        ("serial-noise-byte", "", "red", RED_MEAN, 6),
        ("spectral-channels", "x,x,b,x,g,x,r,x,c,x", "red", RED_MEAN, 6),
        ("unknown-label-header", "", "rojo", RED_MEAN, 6),
    ],
)
def test_case_gives_the_expected_model(
    train_case, capsys, case_name, columns, red_name, red_mean, reading_count
):
    model = train_case(case_name, columns)
    assert len(model.names) == 3
    np.testing.assert_allclose(model.class_means[model.names.index(red_name)], red_mean, rtol=0.02)
    log = capsys.readouterr().err
    assert all(f" {reading_count} of {name}" in log for name in model.names)


@pytest.mark.parametrize(
    ("case_name", "cause"),
    [
        ("duplicate-keys-raw-and-scaled", "line 1: both 'counts R' and 'scaled R'.*--columns"),
        ("frozen-sensor-samples", "24 readings of red and white are identical.*frozen"),
        ("spectral-channels", "line 1: .*F1, F2.*only R, G, B and C are supported.*--columns"),
    ],
)
def test_case_is_rejected_with_the_cause(train_case, tmp_path, case_name, cause):
    with pytest.raises(UserError, match=cause):
        train_case(case_name)
    assert not (tmp_path / "m.json").exists()


def test_color_on_the_edge_of_two_others_is_reported(train_case, capsys):
    train_case("edge-read-as-grey")
    assert "grey lies on the edge between black and white" in capsys.readouterr().out
