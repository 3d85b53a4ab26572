"""The firmware's sonar schedule, and what an HC-SR04 module does after a ping with no echo."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

SLOT_PERIOD = 0.03  # s; one sonar fires in each time slot
MIN_CYCLE_SLOTS = 2  # the data sheet requires 60 ms between two pings of one module
FALSE_ECHO_DISTANCES = (0.06, 0.04, 0.08, 0.05, 0.07)  # m, the range that users report


@dataclass(frozen=True)
class SonarModule:
    """The behaviour of a module after a ping with no echo.

    Attributes:
        hold_time: Seconds for which its echo pin stays high, during which it cannot be triggered.
        has_false_echo: Its next ping measures 4-8 cm, whatever is in front of it.
    """

    hold_time: float = 0.038
    has_false_echo: bool = False


NOMINAL_MODULE = SonarModule()


class SonarScheduler:
    """Gives each slot to the front sonar if it is ready, or else to the longest-waiting ready one.

    firmware/rovuno/sonar.cpp has the same rule.
    """

    def __init__(self, names: Sequence[str], module: SonarModule = NOMINAL_MODULE) -> None:
        self.module = module
        self._slot_index = 0
        self._last_slots = dict.fromkeys(names, -MIN_CYCLE_SLOTS)
        self._had_echo = dict.fromkeys(names, True)
        self._false_distances = cycle(FALSE_ECHO_DISTANCES)

    def run_slot(self, measure_distance: Callable[[str], float]) -> tuple[str, float] | None:
        """Return the name and the reading in m of the sonar that fires, if one is ready."""
        self._slot_index += 1
        if not (ready_names := [name for name in self._last_slots if self._is_ready(name)]):
            return None
        name = (
            "front"
            if "front" in ready_names
            else min(ready_names, key=self._last_slots.__getitem__)
        )
        if self.module.has_false_echo and not self._had_echo[name]:
            distance = next(self._false_distances)
        else:
            distance = measure_distance(name)
        self._last_slots[name], self._had_echo[name] = self._slot_index, distance != math.inf
        return name, distance

    def _is_ready(self, name: str) -> bool:
        idle_slots = self._slot_index - self._last_slots[name]
        return idle_slots >= MIN_CYCLE_SLOTS and (
            self._had_echo[name] or idle_slots * SLOT_PERIOD > self.module.hold_time
        )
