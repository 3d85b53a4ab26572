"""Recognizes a policy report, without importing the plotting libraries that write one."""

from pathlib import Path

from robot_core.file_io import MEGABYTE
from robot_core.output_files import FileType

# Every version of the report has these strings within its first megabyte.
REPORT_MARKERS = (b"<!doctype html>", b"<th>Constant steering", b"<h2>Confusion matrix")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        content = file.read(MEGABYTE)
    return all(marker in content for marker in REPORT_MARKERS)


REPORT_FILE_TYPE = FileType("a policy report", _is_report)
