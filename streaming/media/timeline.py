"""Keep a run of samples in step with the timestamps of its file."""

# Timestamps are rounded and jitter. Viewers notice sound that is early by about 45 ms.
_TOLERANCE_SECONDS = 0.04
# A longer step back is a clock that starts again, as in recordings joined end to end.
_LONGEST_OVERLAP_SECONDS = 1.0


class Timeline:
    """Says how much silence to add, or audio to leave out, before each decoded frame."""

    def __init__(self, sample_rate: int, *, longest_gap_seconds: float, follows_picture: bool):
        self.start_seconds = 0.0
        self.samples = 0
        self._sample_rate = sample_rate
        self._longest_gap_seconds = longest_gap_seconds
        self._follows_picture = follows_picture
        self._origin_seconds = 0.0

    @property
    def seconds(self) -> float:
        return self.samples / self._sample_rate

    def place(self, time: float | None, samples: int) -> int:
        """Take in a frame. Return the gap before it in samples, which is negative for overlap."""
        gap = 0
        if time is not None:
            if self.samples == 0:
                self.start_seconds = self._origin_seconds = time
            late = time - self._origin_seconds - self.seconds
            if abs(late) > max(_TOLERANCE_SECONDS, samples / self._sample_rate / 2):
                # Sound is only ever left out to stay with a picture.
                earliest = -_LONGEST_OVERLAP_SECONDS if self._follows_picture else 0
                if earliest < late < self._longest_gap_seconds:
                    gap = max(round(late * self._sample_rate), -samples)
                else:
                    self._origin_seconds += late
        self.samples += gap + samples
        return gap
