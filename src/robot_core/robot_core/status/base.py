"""The base class of typed status records, and their conversion to and from DiagnosticStatus."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from robot_core.data_types import DiagnosticStatus, Level


class NodeStatus(BaseModel):
    """A node's state. Each field of a subclass is one key of the DiagnosticStatus.

    `message` is for display only; logic reads the other fields. The keys are public and are stored
    in bags, so a field that is added later needs a default.
    """

    model_config = ConfigDict(frozen=True, extra="ignore")

    NODE_NAME: ClassVar[str]

    level: Level
    message: str

    def to_diagnostic(self) -> DiagnosticStatus:
        fields = self.model_dump(exclude={"level", "message"})
        values = {key: _format_value(value) for key, value in fields.items()}
        return DiagnosticStatus(self.NODE_NAME, self.level, self.message, values)

    @classmethod
    def from_diagnostic(cls, status: DiagnosticStatus) -> Self:
        """Parse `status`. Raise ValueError if a required key is missing or a value is malformed."""
        values = {
            key: None if value == "" and cls._is_optional(key) else value
            for key, value in status.values.items()
        }
        return cls.model_validate({**values, "level": status.level, "message": status.message})

    @classmethod
    def _is_optional(cls, key: str) -> bool:
        return key in cls.model_fields and cls.model_fields[key].default is None


def _format_value(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return f"{value:g}"
    return str(value)
