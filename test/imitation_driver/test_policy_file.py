"""The policy file format, and the modules that inference imports."""

import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from imitation_driver import Policy
from imitation_driver.policy.metadata import PolicyMetadata, load_policy_file
from imitation_driver.training.recipes import RECIPES
from robot_core.errors import UserError
from robot_core.sectors import Sector

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released/0.1"
POLICY_PATH = RELEASED_DIRECTORY / "policy.tflite"
CORRUPTIONS = {
    "empty": lambda _: b"",
    "truncated": lambda content: content[:-100],
    "one bit flipped": lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
    "plain TFLite": lambda content: content[: content.index(b"PK\x03\x04")],
}


def read_stored_metadata(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("rovuno_policy.json"))


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_a_corrupt_or_plain_tflite_file_is_rejected(tmp_path, corruption):
    (tmp_path / "m.tflite").write_bytes(CORRUPTIONS[corruption](POLICY_PATH.read_bytes()))
    with pytest.raises(UserError, match="not a complete Rovuno policy"):
        Policy(tmp_path / "m.tflite")


def test_a_policy_of_a_later_format_is_rejected(tmp_path, monkeypatch):
    later_metadata = json.dumps({**read_stored_metadata(POLICY_PATH), "version": 3})
    monkeypatch.setattr(PolicyMetadata, "to_json", lambda _: later_metadata)
    load_policy_file(POLICY_PATH).save(tmp_path / "m.tflite")
    assert read_stored_metadata(tmp_path / "m.tflite")["version"] == 3
    with pytest.raises(UserError, match="format version 3; upgrade Rovuno"):
        Policy(tmp_path / "m.tflite")


def test_a_saved_policy_has_the_keys_and_values_of_the_released_format(tmp_path):
    load_policy_file(POLICY_PATH).save(tmp_path / "m.tflite")
    saved, expected = read_stored_metadata(tmp_path / "m.tflite"), read_stored_metadata(POLICY_PATH)
    assert set(saved.pop("drives")) == set(expected.pop("drives"))
    assert saved == expected
    assert saved["sectors"] == [sector.label for sector in Sector]


@pytest.mark.parametrize("name", RECIPES)
def test_the_stored_schema_holds_every_training_parameter(name):
    metadata = replace(load_policy_file(POLICY_PATH).metadata, training_config=RECIPES[name])
    assert json.loads(metadata.to_json())["recipe"] == RECIPES[name].model_dump()
    assert PolicyMetadata.from_json(metadata.to_json()) == metadata


def test_version_1_uses_schema_defaults_instead_of_recipe_defaults():
    config = load_policy_file(RELEASED_DIRECTORY / "policy_v1.tflite").metadata.training_config
    assert (config.memory, config.optimiser, config.decay) == (False, "adam", 0.0)


def test_unknown_keys_are_ignored():
    stored = read_stored_metadata(POLICY_PATH)
    for group in (stored, stored["recipe"], stored["recipe"]["input"], stored["chassis"]):
        group["later_key"] = 1
    assert PolicyMetadata.from_json(json.dumps(stored)) == load_policy_file(POLICY_PATH).metadata


def test_inference_imports_no_dataset_or_training_code():
    script = (
        "import sys, numpy; from imitation_driver import Policy;"
        "Policy(sys.argv[1]).decide(numpy.zeros((120, 160, 3), 'uint8')); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, POLICY_PATH], text=True)
    forbidden = {"imitation_driver.datasets", "imitation_driver.training", "keras", "tensorflow"}
    assert not forbidden & set(modules.split())
