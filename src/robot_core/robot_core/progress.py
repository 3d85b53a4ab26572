"""Progress output. It goes to stderr, so that stdout holds only results."""

import sys
import time
from collections.abc import Iterable, Iterator

LOG_PERIOD = 10.0  # s between progress lines when stderr is not a terminal


def log_progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def track_progress[T](
    items: Iterable[T], description: str, total: int | None = None
) -> Iterator[T]:
    """Yield `items`, with a progress bar on a terminal and a periodic log line elsewhere."""
    if sys.stderr.isatty():
        from rich import console, markup, progress

        terminal = console.Console(stderr=True)
        yield from progress.track(items, markup.escape(description), total, console=terminal)
        return
    next_log_time = time.monotonic() + LOG_PERIOD
    for count, item in enumerate(items, 1):
        yield item
        if time.monotonic() > next_log_time:
            next_log_time += LOG_PERIOD
            log_progress(f"{description}: {count}" + (f" of {total}" if total else ""))
