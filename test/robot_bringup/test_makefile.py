"""`make` chooses a supported Python, or says which to install."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
UNSUPPORTED_PYTHON = "#!/bin/sh\nexit 1\n"  # as an interpreter answers the version check


@pytest.fixture
def run_make(tmp_path):
    """Return a function that runs make with only the programs of `tmp_path/bin` on the PATH."""
    for name in ("Makefile", ".python-version", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "bin").mkdir()
    for name in ("cat", "make", "rm", "touch", "uname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    write_script(tmp_path / "bin/python3", UNSUPPORTED_PYTHON)

    def run():
        command = ["make", "install", "PIP=:"]  # creates the environment, and installs nothing
        environment = {"PATH": str(tmp_path / "bin")}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_without_a_supported_python_one_line_says_what_to_install(run_make, tmp_path):
    result = run_make()
    (line,) = (result.stdout + result.stderr).splitlines()
    assert result.returncode != 0
    assert "install Python 3.14" in line
    assert not (tmp_path / ".venv").exists()


def test_an_environment_of_an_unsupported_python_is_replaced(run_make, tmp_path):
    write_script(tmp_path / ".venv/bin/python", UNSUPPORTED_PYTHON)
    (tmp_path / ".venv/pyvenv.cfg").touch()
    (tmp_path / "bin/python3.14").symlink_to(Path(sys.executable).resolve())
    assert run_make().returncode == 0
    assert subprocess.run([tmp_path / ".venv/bin/python", "-c", ""]).returncode == 0
