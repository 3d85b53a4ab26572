"""A floor model's input and output sizes, its metadata, and the stored schema of that metadata."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import TypeAdapter

from imitation_driver.baselines.ground_projection import STRIP_COUNT
from imitation_driver.policy.metadata import PreprocessingV1
from imitation_driver.policy.model_file import ModelMetadata, StoredModel, load_model_file
from imitation_driver.policy.preprocessing import PreprocessingConfig
from robot_core.stored_schema import StoredSchema

TRAIN_FLOOR_COMMAND = "`rovuno floor train DIRECTORY -o MODEL.tflite`"
BUNDLED_MODEL_PATH = Path(__file__).with_name("floor.tflite")
PREPROCESSING = PreprocessingConfig(
    width=2 * STRIP_COUNT, height=64, channels="color", equalise=False
)
INPUT_SIZE = (PREPROCESSING.width, PREPROCESSING.height)  # px
OUTPUT_SIZE = (STRIP_COUNT, PREPROCESSING.height // 2)  # cells; width and height
MIN_LEVEL_STD = 4.0  # gray levels added to the divisor when an image is standardized
MOBILENET_PREPROCESSING = PreprocessingConfig(
    width=128, height=96, channels="color", equalise=False
)


class FloorModelMetadataV1(StoredSchema):
    """`rovuno_floor_model.json` in format 1."""

    version: Literal[1] = 1
    input: PreprocessingV1
    simulated: bool
    pictures: int
    seed: int


class FloorModelMetadataV2(StoredSchema):
    """Format 2, whose network takes a standardized image and also estimates the camera."""

    version: Literal[2] = 2
    input: PreprocessingV1
    simulated: bool
    pictures: int
    seed: int
    sources: tuple[str, ...]


_STORED_METADATA: TypeAdapter[FloorModelMetadataV1 | FloorModelMetadataV2] = TypeAdapter(
    FloorModelMetadataV1 | FloorModelMetadataV2
)


@dataclass(frozen=True)
class FloorModelMetadata(ModelMetadata):
    """How a floor model was trained."""

    MODEL_TYPE = "floor model"
    ARCHIVE_ENTRY = "rovuno_floor_model.json"
    TRAIN_COMMAND = TRAIN_FLOOR_COMMAND
    LATEST_VERSION = 2

    preprocessing: PreprocessingConfig
    simulated: bool  # whether every training image came from the simulator
    image_count: int
    seed: int
    is_mobilenet: bool = False  # format 2; otherwise it is the U-Net of format 1
    sources: tuple[str, ...] = ()  # credits for the weights and data that it was made from

    def to_json(self) -> str:
        schema = FloorModelMetadataV2 if self.is_mobilenet else FloorModelMetadataV1
        values = {
            "input": PreprocessingV1.from_config(self.preprocessing),
            "simulated": self.simulated,
            "pictures": self.image_count,
            "seed": self.seed,
            "sources": self.sources,
        }
        return schema.model_validate(values).model_dump_json(indent=1)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        stored = _STORED_METADATA.validate_json(text)
        common = stored.input.to_config(), stored.simulated, stored.pictures, stored.seed
        if isinstance(stored, FloorModelMetadataV1):
            return cls(*common)
        return cls(*common, True, stored.sources)


FloorModel = StoredModel[FloorModelMetadata]


def load_floor_model(path: Path) -> FloorModel:
    return load_model_file(path, FloorModelMetadata)
