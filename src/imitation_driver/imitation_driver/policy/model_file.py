"""The model file format: a TFLite flatbuffer with a zip archive appended, which LiteRT ignores.

The archive holds the model's metadata, and its Keras weights for fine-tuning. The archive's comment
is the CRC-32 of the flatbuffer.
"""

import io
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from robot_core.errors import UserError
from robot_core.file_io import MEGABYTE, read_bytes
from robot_core.output_files import FileType, write_output
from robot_core.stored_schema import check_format_version

WEIGHTS_ENTRY = "weights.npz"
MAX_FILE_SIZE_MB = 100
MAX_METADATA_SIZE_MB = 1
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, RuntimeError, EOFError)


class ModelMetadata(ABC):
    """The base class of each model type's metadata."""

    MODEL_TYPE: ClassVar[str]  # for error messages
    ARCHIVE_ENTRY: ClassVar[str]  # the name of the JSON file in the archive
    TRAIN_COMMAND: ClassVar[str]  # the command that trains this type of model, for error messages
    LATEST_VERSION: ClassVar[int] = 1  # of the stored schema

    @classmethod
    def get_file_type(cls) -> FileType:
        """Return the type of the model files that hold this class of metadata, in any version."""

        def has_metadata_entry(path: Path) -> bool:
            with suppress(*ARCHIVE_ERRORS), zipfile.ZipFile(path) as archive:
                return cls.ARCHIVE_ENTRY in archive.namelist()
            return False

        return FileType(f"a Rovuno {cls.MODEL_TYPE}", has_metadata_entry)

    @abstractmethod
    def to_json(self) -> str:
        """Serialize in the latest stored schema."""

    @classmethod
    @abstractmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Parse `text`. Raise pydantic's ValidationError if no supported schema matches."""


@dataclass(frozen=True)
class StoredModel[MetadataT: ModelMetadata]:
    """The contents of a model file."""

    metadata: MetadataT
    flatbuffer: bytes  # the TFLite model
    packed_weights: bytes  # from `pack_weights`

    def unpack_weights(self) -> list[NDArray[np.float32]]:
        """Return the Keras model's weights, which were rounded to half precision."""
        with np.load(io.BytesIO(self.packed_weights), allow_pickle=False) as arrays:
            return [arrays[name].astype(np.float32) for name in arrays.files]

    def save(self, path: Path) -> None:
        """Write the model. An earlier model at `path` is kept, and any other file is refused."""
        with write_output(path, self.metadata.get_file_type()) as temporary_path:
            temporary_path.write_bytes(self.flatbuffer)
            with zipfile.ZipFile(temporary_path, "a") as archive:
                archive.comment = _compute_checksum(self.flatbuffer)
                # A ZipInfo has a fixed date, so that equal models give identical files.
                metadata_entry = zipfile.ZipInfo(self.metadata.ARCHIVE_ENTRY)
                archive.writestr(metadata_entry, self.metadata.to_json())
                archive.writestr(zipfile.ZipInfo(WEIGHTS_ENTRY), self.packed_weights)


def pack_weights(weights: Sequence[NDArray[Any]]) -> bytes:
    """Serialize `weights` as a half-precision .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, *(array.astype(np.float16) for array in weights))
    return buffer.getvalue()


def load_model_file[MetadataT: ModelMetadata](
    path: Path, metadata_class: type[MetadataT]
) -> StoredModel[MetadataT]:
    """Read a model. Raise UserError if it is damaged, or of another type or format version."""
    model_type, train_command = metadata_class.MODEL_TYPE, metadata_class.TRAIN_COMMAND
    invalid_file_error = UserError(
        f"{path} is not a complete Rovuno {model_type}; copy it again or use {train_command}."
    )
    content = read_bytes(path, MAX_FILE_SIZE_MB)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            metadata_entry = archive.getinfo(metadata_class.ARCHIVE_ENTRY)
            if metadata_entry.file_size > MAX_METADATA_SIZE_MB * MEGABYTE:
                raise invalid_file_error
            with archive.open(metadata_entry) as metadata_file:
                metadata_json = metadata_file.read(metadata_entry.file_size + 1)
            check_format_version(path, metadata_json, metadata_class.LATEST_VERSION)
            flatbuffer = content[: metadata_entry.header_offset]
            if _is_compressed(archive) or archive.comment != _compute_checksum(flatbuffer):
                raise invalid_file_error
            packed_weights = archive.read(WEIGHTS_ENTRY)
        with zipfile.ZipFile(io.BytesIO(packed_weights)) as weights_archive:
            if _is_compressed(weights_archive):
                raise invalid_file_error
        return StoredModel(metadata_class.from_json(metadata_json), flatbuffer, packed_weights)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(
            f"{path} has metadata that this version cannot read (key '{key}'); upgrade Rovuno or"
            f" use {train_command}."
        ) from None
    except (*ARCHIVE_ERRORS, OSError):
        raise invalid_file_error from None


def _is_compressed(archive: zipfile.ZipFile) -> bool:
    """Models are stored uncompressed, so that the file size limit also bounds their memory."""
    return any(entry.compress_type for entry in archive.infolist())


def _compute_checksum(flatbuffer: bytes) -> bytes:
    return b"%08x" % zlib.crc32(flatbuffer)
