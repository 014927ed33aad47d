"""Decides how much audio to hold, and how fast to play it. All times are in seconds.

The *slack* of a block is how much later it could have come and still be played, whatever the phase
between the two devices. Unlike a buffer's level, it does not jump as one clock overtakes the other.
"""

import math
from collections import deque

WINDOW = 0.25  # Holds a whole cycle of the beat between a server's period and ours.
MARGIN = 0.002
MEMORY = 300.0  # For how long a late block is remembered.
HEADROOM = 1.25  # The next late block may be later than the last.
RESPONSE = 1.0  # The time constant of the delay.
DRIFT_RESPONSE = 20.0  # Slow enough not to ring, and not to follow jitter.
DRIFT_ERROR = 0.004  # A larger error is a disturbance, and says nothing of the clocks.
LARGEST_TRIM = 0.005  # Nine cents of pitch, which speech does not show.


class Pacer:
    """Steers the least slack towards `target`.

    Attributes:
        speed: What the resampler should run at.
        target: The margin, plus a cushion if blocks keep coming late.
    """

    def __init__(self, longest_cushion: float) -> None:
        self.speed = 1.0
        self.target = MARGIN
        self._longest_cushion = longest_cushion
        self._edits = 0.0
        self._drift = 0.0
        self._window_end = -math.inf
        self._least = math.inf
        self._minima: deque[float] = deque(maxlen=5)
        self._dips: deque[tuple[float, float]] = deque()

    def observe(self, unedited_slack: float, now: float) -> None:
        """Take the slack that a block would have if nothing had ever been cut or inserted."""
        self._least = min(self._least, unedited_slack)
        if now >= self._window_end:
            self._minima.append(self._least)
            self._least, self._window_end = unedited_slack, now + WINDOW
            if len(self._minima) == self._minima.maxlen:
                self._learn_cushion(now)
                self._steer()

    def edit(self, seconds: float) -> None:
        """Note that silence was inserted, or, if negative, that audio was cut."""
        self._edits += seconds
        self.speed = 1 + self._drift  # The error that it was correcting has changed.

    def shortfall(self, unedited_slack: float) -> float:
        """How far a slack lies below the target."""
        return self.target - unedited_slack - self._edits

    @property
    def excess(self) -> float:
        """The delay that no block of the last two windows has needed."""
        if len(self._minima) < 2:
            return 0.0
        return -self.shortfall(min(self._minima[-2], self._minima[-1], self._least))

    def _learn_cushion(self, now: float) -> None:
        first, second, middle, fourth, fifth = self._minima
        # Slack that stays down is lost audio, and a deep dip is a stall. No cushion helps those.
        dip = min(max(first, second), max(fourth, fifth)) - middle
        if MARGIN / 2 < dip <= self._longest_cushion and middle < second and middle <= fourth:
            self._dips.append((now, dip))
        while self._dips and self._dips[0][0] < now - MEMORY:
            self._dips.popleft()
        # One late block is an accident, which should not cost delay for minutes. Two are a habit.
        habit = sorted([0.0, 0.0, *(depth for _, depth in self._dips)])[-2]
        self.target = max(MARGIN, min(HEADROOM * habit + MARGIN / 2, self._longest_cushion))

    def _steer(self) -> None:
        error = -self.shortfall(sorted(list(self._minima)[-3:])[1])
        if abs(error) < DRIFT_ERROR:
            self._drift = _limited(self._drift + error / RESPONSE * WINDOW / DRIFT_RESPONSE)
        self.speed = 1 + _limited(error / RESPONSE + self._drift)


def _limited(trim: float) -> float:
    return min(max(trim, -LARGEST_TRIM), LARGEST_TRIM)
