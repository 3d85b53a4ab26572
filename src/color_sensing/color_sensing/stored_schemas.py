"""The JSON formats of colour models and calibrations. docs/color.md describes their keys."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, NonNegativeFloat, PositiveFloat, ValidationError, model_validator

from robot_core.errors import UserError
from robot_core.file_io import atomic_write, read_bytes
from robot_core.output_files import FileType, has_prefix
from robot_core.stored_schema import StoredSchema

MAX_FILE_SIZE_MB = 1
JSON_FORMAT_VERSION = 1


class _FiniteSchema(StoredSchema):
    model_config = ConfigDict(allow_inf_nan=False)


class ExposureV1(_FiniteSchema):
    integration: PositiveFloat  # s
    gain: PositiveFloat


class ColorModelV1(_FiniteSchema):
    version: Literal[1] = 1
    names: tuple[str, ...]
    weights: tuple[tuple[float, ...], ...]
    exposure: ExposureV1 | None = None
    simulated: bool = False
    recipe: Literal["default", "blog"]
    # Only the default recipe has the remaining keys.
    pedestal: PositiveFloat | None = None  # log offset
    palette: tuple[tuple[NonNegativeFloat, ...], ...] | None = None  # class means
    spreads: tuple[tuple[tuple[float, ...], ...], ...] | None = None  # class covariances
    white: str | None = None
    black: str | None = None

    @model_validator(mode="after")
    def _check_required_keys(self) -> Self:
        if self.recipe == "default" and None in (self.pedestal, self.palette, self.spreads):
            raise ValueError("the default recipe needs the keys pedestal, palette and spreads")
        return self


class CalibrationV1(_FiniteSchema):
    version: Literal[1] = 1
    white: tuple[tuple[float, float, float, float], ...]
    black: tuple[tuple[float, float, float, float], ...]
    exposure: ExposureV1
    simulated: bool = False


def _matches_schema(path: Path, schema: type[StoredSchema], identifying_key: str) -> bool:
    """Return whether `path` holds `schema`, possibly damaged, and not another type of file.

    `identifying_key` is a key of `schema` whose value is a list in no other format.
    """
    try:
        content = json.loads(read_bytes(path, MAX_FILE_SIZE_MB))
    except UserError:
        return False
    except (ValueError, RecursionError):
        return path.suffix == ".json" or has_prefix(path, b"\0" * 16, b'{\n "version"')
    return isinstance(content, dict) and (
        isinstance(content.get(identifying_key), list)
        or content.keys() <= schema.model_fields.keys()
    )


MODEL_FILE_TYPE = FileType(
    "a colour model", lambda path: _matches_schema(path, ColorModelV1, "weights")
)
CALIBRATION_FILE_TYPE = FileType(
    "a colour calibration", lambda path: _matches_schema(path, CalibrationV1, "white")
)


def write_json(stored: ColorModelV1 | CalibrationV1, path: Path) -> None:
    """Write `version` and the explicitly set fields of `stored` to `path`, atomically."""
    keys = stored.model_fields_set | {"version"}
    with atomic_write(path) as temporary_path:
        text = stored.model_dump_json(indent=1, include=keys)
        temporary_path.write_text(text + "\n", encoding="utf-8")


@contextmanager
def convert_validation_error(path: Path, file_type: str, hint: str) -> Iterator[None]:
    """Raise a ValidationError as a UserError that names `path` and the first invalid key."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise UserError(f"{path} is not a {file_type} of format 1 ({cause}); {hint}.") from None
