"""Notices a client that is gone, or has stopped reading."""

import math

from voxsieve.server.refusals import Cause, Refusal

PINGS_BEFORE_DROP = 3


class Liveness:
    """Judges by counters that are polled, so that it costs a message nothing."""

    def __init__(self, patience_seconds: float, now: float) -> None:
        self._patience_seconds = patience_seconds
        self._heard_at = self._read_at = self._pinged_at = now
        self._input_count = self._sent_bytes = self._unsent_bytes = 0

    def hurry(self, patience_seconds: float, now: float) -> None:
        """Wait less from now on. No more pings: a pong after the socket closes would reset it."""
        self._patience_seconds = min(self._patience_seconds, patience_seconds)
        self._heard_at, self._pinged_at = now, math.inf

    def note_input(self, now: float, count: int) -> None:
        """`count` grows as input arrives, and as a backlog of it is worked through."""
        if count != self._input_count:
            self._input_count, self._heard_at = count, now

    def needs_ping(self, now: float, sent_bytes: int, unsent_bytes: int) -> bool:
        """Raise a Refusal once patience runs out."""
        # Working through a backlog is a sign of life, and a ping would only wait behind it.
        if self._unsent_bytes and sent_bytes > self._sent_bytes:
            self._heard_at = self._read_at = now
        if not unsent_bytes:
            self._read_at = now
        self._sent_bytes, self._unsent_bytes = sent_bytes, unsent_bytes
        patience = self._patience_seconds
        if now - self._read_at > patience:
            raise Refusal(Cause.NOT_READING, f"the client read nothing for {patience:g} s.")
        if now - self._heard_at > patience and not unsent_bytes:
            raise Refusal(Cause.IDLE, f"the client was idle for {patience:g} s, even to pings.")
        if now - max(self._heard_at, self._pinged_at) < patience / (PINGS_BEFORE_DROP + 1):
            return False
        self._pinged_at = now
        return True
