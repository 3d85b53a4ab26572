"""Skips a test whose system packages are not installed."""

import shutil
from pathlib import Path

import pytest


def find_missing_packages(*requirements):
    """Return the program names and absolute paths in `requirements` that are not installed."""
    return [
        name
        for name in requirements
        if not (Path(name).exists() if name[0] == "/" else shutil.which(name))
    ]


def require_packages(*requirements):
    if missing := find_missing_packages(*requirements):
        pytest.skip(f"needs {', '.join(missing)}: run `sudo make system-packages`")
