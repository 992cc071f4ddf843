"""How many rows the next kernel call takes, and whether helper threads join it. Neither changes any result.

Whether helpers pay cannot be known beforehand. It depends on how far apart the cores are and on what
else is running, and on a virtual machine both change from second to second. So both ways are timed.
"""

import functools
from collections.abc import Hashable

_CALL_SECONDS = 0.04  # short enough for Ctrl-C and progress bars
_TRIAL_SECONDS = {False: 0.002, True: 0.006}  # helpers need a moment to wake
_REGRET = 0.005  # the share of time that may go to trying the slower way


class Pace:
    """Dictionaries here are keyed by `together`."""

    def __init__(self, can_share: bool, guess_seconds_per_row: float) -> None:
        self._can_share = self._best = can_share
        self._seconds_per_row = dict.fromkeys((True, False), guess_seconds_per_row)
        self._last = guess_seconds_per_row
        self._until_trial = self._interval = _CALL_SECONDS

    def next_call(self) -> tuple[int, bool]:
        """(rows, together)."""
        trial = self._can_share and self._until_trial < 0
        together = self._best != trial
        seconds = _TRIAL_SECONDS[together] if trial else _CALL_SECONDS
        return 1 + int(seconds / max(self._seconds_per_row[together], self._last)), together

    def record(self, rows: int, together: bool, seconds: float) -> None:
        pace, latest = self._seconds_per_row, max(seconds, 1e-6) / rows
        if together == self._best:
            pace[together], self._last = min(latest, self._last), latest  # one slow call is only a hiccup
            self._until_trial -= seconds
        else:
            pace[together] = latest
            lost = seconds * max(0.1, 1 - pace[self._best] / latest)
            self._until_trial = self._interval = min(2 * self._interval, lost / _REGRET)
        if self._can_share and pace[not self._best] < pace[self._best]:
            self._best = not self._best
            self._last = pace[self._best]
            self._until_trial = self._interval = _CALL_SECONDS / 2  # look again soon, in case that was luck


@functools.lru_cache(maxsize=256)
def pace_for(kind_of_work: Hashable, can_share: bool, guess_seconds_per_row: float) -> Pace:
    """One for each kind of work, so that many short fits learn as one long one does."""
    return Pace(can_share, guess_seconds_per_row)
