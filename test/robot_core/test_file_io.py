import errno
import os

import pytest

from robot_core.errors import UserError
from robot_core.file_io import atomic_write, read_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.json", "old")]


def test_a_directory_at_the_path_is_kept_and_named(tmp_path):
    (tmp_path / "drive").mkdir()
    (tmp_path / "drive/kept").touch()
    with (
        pytest.raises(UserError, match="drive"),
        atomic_write(tmp_path / "drive") as temporary_path,
    ):
        temporary_path.write_text("model")
    assert (tmp_path / "drive/kept").exists()


@pytest.mark.parametrize(
    ("data", "cause"),
    [("é".encode("utf-16"), "not UTF-8"), (b"x" * 1_000_001, "limit of 1 MB")],
    ids=["utf-16", "large"],
)
def test_an_unreadable_text_file_is_rejected_with_the_cause(tmp_path, data, cause):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(UserError, match=cause):
        read_text(tmp_path / "file", limit_mb=1)


def test_a_pipe_or_device_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (
        pytest.raises(UserError, match="a pipe"),
        atomic_write(tmp_path / "pipe") as temporary_path,
    ):
        temporary_path.write_text("model")
    assert (tmp_path / "pipe").is_fifo()


def test_a_full_disk_is_a_user_error(tmp_path):
    with pytest.raises(UserError, match="No space"), atomic_write(tmp_path / "model"):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_the_data_is_synced_before_the_rename_and_the_directory_after_it(tmp_path, monkeypatch):
    path, synced = tmp_path / "model.json", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    with atomic_write(path) as temporary_path:
        temporary_path.write_text("model")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
