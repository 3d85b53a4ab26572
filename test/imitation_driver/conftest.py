import sys

import pytest

from imitation_driver.datasets.episode_reader import load_dataset
from imitation_driver.training.recipes import DEFAULT_RECIPE
from robot_bringup.cli import main
from support.drives import create_slalom_actions, write_episode_bag


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """A function that runs `rovuno` in this process, to avoid importing TensorFlow again.

    It asserts the exit `status`, and returns stdout on success or stderr on failure.
    """
    monkeypatch.chdir(tmp_path)

    def run_main(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["rovuno", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main.main()
        captured = capsys.readouterr()
        assert exit_info.value.code == status, captured.err
        return captured.err if status else captured.out

    return run_main


@pytest.fixture(scope="session")
def slalom_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("episode") / "slalom"
    return write_episode_bag(path, create_slalom_actions(300), simulated=True)


@pytest.fixture(scope="session")
def slalom_dataset(slalom_bag):
    return load_dataset([slalom_bag], DEFAULT_RECIPE.input)


@pytest.fixture(scope="session")
def train_policy():
    """The training function. A test that uses it is skipped if TensorFlow is not installed."""
    pytest.importorskip("tensorflow", reason="needs TensorFlow: pip install '.[train]'")
    from imitation_driver.training.train import train_policy

    return train_policy


@pytest.fixture(scope="session")
def slalom_policy_path(train_policy, slalom_dataset, tmp_path_factory):
    """The path of a policy that steers towards the slalom pole, trained on simulated frames."""
    path = tmp_path_factory.mktemp("model") / "post.tflite"
    train_policy(slalom_dataset, DEFAULT_RECIPE.with_overrides({"epochs": 4})).model.save(path)
    return path
