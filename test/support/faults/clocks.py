"""A fake system clock for selected processes, using libfaketime. The real clock is never set."""

from pathlib import Path

FAKETIME_LIBRARY = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


class FakeClock:
    def __init__(self, offset_path):
        self._offset_path = offset_path
        self._offset = 0.0
        self.step(0.0)

    @property
    def environment(self):
        return {
            "LD_PRELOAD": str(FAKETIME_LIBRARY),
            "FAKETIME_TIMESTAMP_FILE": str(self._offset_path),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }

    def step(self, step_size):
        """Add `step_size` seconds to the clock."""
        self._offset += step_size
        temporary_path = self._offset_path.with_suffix(".new")
        temporary_path.write_text(f"{self._offset:+f}\n")
        temporary_path.replace(self._offset_path)
