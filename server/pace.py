"""Tells a live stream from one that runs faster than real time."""

LIVE_LEAD_SECONDS = 0.5  # The burst that follows a hiccup in the network is still live.
LONGEST_LEAD_SECONDS = 1.0  # So a client that slows down is soon live again.
LIVE_SPEED = 1.25  # No two clocks agree, and reading messages is charged too.


class Pace:
    """A leaky bucket, which fills with the audio that a stream is served."""

    def __init__(self) -> None:
        self._empty_at = 0.0

    def charge(self, seconds: float, now: float) -> None:
        lead = self._empty_at - now if self._empty_at > now else 0.0
        lead += seconds / LIVE_SPEED
        self._empty_at = now + (lead if lead < LONGEST_LEAD_SECONDS else LONGEST_LEAD_SECONDS)

    def is_live(self, now: float) -> bool:
        return self._empty_at - now < LIVE_LEAD_SECONDS
