"""The `rovuno` command."""

import errno
import io
import os
import re
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from robot_bringup.optional_dependencies import NO_ROS_ERROR, NO_TENSORFLOW_ERROR, ROS_MODULES
from robot_core.errors import UserError
from robot_core.file_io import DISK_FULL_ERRORS

if TYPE_CHECKING:
    import typer

# Modules of robot_bringup.cli. Each has a Typer `app`; a named one becomes a group.
COMMAND_MODULES = (
    "demo", "run", "control", "tune", "doctor", "trial", "color", "data", "policy", "floor",
    "bag", "firmware", "sim",
)  # fmt: skip
# A shell does not expand ~ in quotes or in --output=~/file.
HOME_PREFIX = re.compile(r"^(--[\w-]+=|)~(?=/)")
TERMINATION_SIGNALS = ("SIGTERM", "SIGHUP")


def create_app() -> "typer.Typer":
    import typer  # a slow import, so it is where `main` handles Ctrl-C

    app = typer.Typer(
        help="Drive, train and simulate a Rovuno robot.",
        epilog="Example: rovuno demo",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in COMMAND_MODULES:
        app.add_typer(import_module(f"robot_bringup.cli.{name}").app)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot encode
    sys.argv[1:] = [
        HOME_PREFIX.sub(lambda match: f"{match[1]}{Path.home()}", argument)
        for argument in sys.argv[1:]
    ]
    for name in TERMINATION_SIGNALS:
        # nohup ignores SIGHUP, and Windows has none.
        if hasattr(signal, name) and signal.getsignal(signal.Signals[name]) == signal.SIG_DFL:
            signal.signal(signal.Signals[name], _exit_on_signal)
    try:
        try:
            create_app()(prog_name="rovuno")
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        _exit_on_signal(signal.SIGINT)
    except UserError as error:
        _exit_with_error(str(error))
    except OSError as error:
        if error.filename:
            _exit_with_error(f"Cannot use {error.filename}: {error.strerror}; check the path.")
        if error.errno not in (*DISK_FULL_ERRORS, errno.EPIPE):
            raise
        # Python flushes stdout again at exit, which would fail with a second message.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:  # the reader, such as `head`, has all that it needs
            sys.exit(1)
        _exit_with_error(f"Cannot write the output: {error.strerror}.")
    except ImportError as error:
        _exit_on_import_error(error)
        raise


def _exit_on_import_error(error: ImportError) -> None:
    """Exit if `error` is from Ctrl-C or a missing optional dependency, and otherwise return."""
    if isinstance(error.__cause__, KeyboardInterrupt):  # as an extension module reports it
        _exit_on_signal(signal.SIGINT)
    package = str(error.name).partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
    if package in ROS_MODULES:
        _exit_with_error(NO_ROS_ERROR)
    if package in ("keras", "tensorflow"):
        _exit_with_error(NO_TENSORFLOW_ERROR)


def _exit_on_signal(signal_number: int, _frame: object = None) -> None:
    """Exit by an exception, so that temporary files are removed."""
    sys.exit(128 + signal_number)


def _exit_with_error(message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(2)
