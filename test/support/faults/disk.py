"""A small private file system that a test can fill."""

import contextlib
import errno
import subprocess
from pathlib import Path


class SmallDisk:
    """A tmpfs in a private mount namespace, accessed through the process that owns it."""

    def __init__(self, mount_point, size_mb):
        self._size_mb = size_mb
        mount_point.mkdir()
        mount_script = f'mount -t tmpfs -o size={size_mb}m disk "$0" && echo up && exec cat'
        command = [
            "unshare",
            "--user",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            mount_script,
            mount_point,
        ]
        self._owner_process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._owner_process.stdout.readline(), "this system does not allow user namespaces"
        self.path = Path(f"/proc/{self._owner_process.pid}/root{mount_point}")

    @contextlib.contextmanager
    def fill(self):
        filler_path = self.path / "filler"
        with filler_path.open("wb", buffering=0) as file:
            try:
                for _ in range(self._size_mb + 1):
                    file.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        yield
        filler_path.unlink()

    def close(self):
        self._owner_process.communicate()
