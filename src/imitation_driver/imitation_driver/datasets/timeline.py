"""Nearest-neighbour lookup of values by time, on the recorder's clock."""

import bisect
from collections.abc import Iterable

MAX_RECORDING_DELAY = 1.0  # s from a stamp to its recording; an older stamp is from another clock
MAX_LOOKAHEAD = 0.1  # s by which a value may be later than the time that it is matched to


def estimate_message_time(stamp: float, recording_time: float, clock_offset: float = 0.0) -> float:
    """Return a message's creation time: its stamp if that is plausible, or else `recording_time`.

    Args:
        stamp: The header stamp in s, or 0 if there is none.
        recording_time: When the recorder received the message, in s.
        clock_offset: Seconds by which a second known clock, which the stamp may be on, lags the
            recorder's.
    """
    for time in (stamp, stamp + clock_offset) if stamp else ():
        if -MAX_LOOKAHEAD <= recording_time - time <= MAX_RECORDING_DELAY:
            return time
    return recording_time


class Timeline[T]:
    """(time, value) entries, sorted by time."""

    def __init__(self, entries: Iterable[tuple[float, T]]) -> None:
        self.entries = sorted(entries, key=lambda entry: entry[0])
        self._times = [time for time, _ in self.entries]

    def find_nearest(self, time: float, max_age: float) -> T | None:
        """Return the value nearest to `time`, from `max_age` s before it to MAX_LOOKAHEAD after."""
        next_index = bisect.bisect_right(self._times, time)
        candidates = [
            entry
            for entry in self.entries[max(next_index - 1, 0) : next_index + 1]
            if -MAX_LOOKAHEAD <= time - entry[0] <= max_age
        ]
        return min(candidates, key=lambda entry: abs(time - entry[0]))[1] if candidates else None

    def find_current(self, time: float) -> T | None:
        """Return the last value at or before `time`, or the first value if all are later."""
        index = max(bisect.bisect_right(self._times, time) - 1, 0)
        return self.entries[index][1] if self.entries else None
