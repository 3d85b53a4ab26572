"""The base class of file formats."""

from contextlib import suppress

from pydantic import BaseModel, ConfigDict, ValidationError

from robot_core.errors import UserError


class StoredSchema(BaseModel):
    """A file format, separate from the runtime classes. Its field names and defaults never change.

    Unknown keys are ignored, so that a later release can add keys within one version.
    """

    model_config = ConfigDict(frozen=True, extra="ignore")


class _VersionHeader(StoredSchema):
    version: int


def check_format_version(source: object, json_text: str | bytes, latest_version: int) -> None:
    """Raise UserError if the `version` key of a JSON object is above `latest_version`.

    Call it before parsing the rest, whose keys a later version may have changed. `source` names
    the file in the message. Text without a valid version passes, for its parser to reject.
    """
    with suppress(ValidationError):
        if (version := _VersionHeader.model_validate_json(json_text).version) > latest_version:
            raise UserError(f"{source} has format version {version}; upgrade Rovuno to read it.")
