"""The result of one diagnostic check, which `rovuno doctor` prints as one line."""

from dataclasses import dataclass
from enum import Enum


class Severity(Enum):
    OK = "ok"
    NOTE = "note"  # a warning that does not prevent driving
    FAULT = "FAULT"


@dataclass(frozen=True)
class CheckResult:
    severity: Severity
    subject: str  # the component that was checked
    message: str

    def __str__(self) -> str:
        return f"{self.severity.value:<6}{self.subject:<17}{self.message}"
