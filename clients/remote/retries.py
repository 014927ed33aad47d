"""When to try a server again, and when to give up. No I/O and no clock."""

import random

from voxsieve.clients.remote.endpoint import Endpoint
from voxsieve.clients.remote.errors import ServerError

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 2.0


class Retries:
    """An outage lasts from a failure until the server is of use again, not just connected."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.end_outage()

    def end_outage(self) -> None:
        self._give_up_at: float | None = None
        self._pause_seconds = FIRST_PAUSE_SECONDS

    def pause_after(self, error: ServerError, now: float) -> float:
        """Return the seconds until the next attempt, or raise if there is to be none."""
        limit = self._endpoint.retry_seconds
        if not (error.may_pass and self._endpoint.has_answered and limit):
            raise error
        if self._give_up_at is None:
            self._give_up_at = now + limit
        if now >= self._give_up_at:
            raise ServerError(f"{error} Gave up after {limit:g} s.", error.cause) from error
        pause = self._pause_seconds
        self._pause_seconds = min(2 * pause, LONGEST_PAUSE_SECONDS)
        # The clients of a restarted server must not all come back at once.
        return min(pause * random.uniform(0.5, 1), self._give_up_at - now)
