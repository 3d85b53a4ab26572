import pytest

from color_sensing.training.trainers import train_default_model
from support.colors import generate_samples


@pytest.fixture(scope="session")
def color_model():
    return train_default_model(generate_samples())
