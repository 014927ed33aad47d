"""The jitter buffer between the cleaner and one output. It is told the time, and does no I/O."""

from collections import deque

import numpy as np

from voxsieve.clients.microphone.pacing import Pacer
from voxsieve.clients.microphone.resampler import Resampler
from voxsieve.streaming.arrays import Floats

FADE = 0.005  # Seconds, as all of these.
RESUME_SPARE = 0.010  # One block says little of how late the next may be.
PAUSE_CUT = 0.005  # Less is left to the resampler.
SPEECH_CUT = 0.020
PATIENCE = 1.0  # For how long a backlog waits for a pause.
LONGEST_PITCH_PERIOD = 0.0125


class Playout:
    """One thread writes and another reads, and neither ever waits.

    Drift is resampled away. A backlog is cut out of pauses, or else at a whole pitch period.

    Attributes:
        dropouts: How often the reader has found too little.
    """

    def __init__(self, input_rate: int, output_rate: int, longest_cushion: float) -> None:
        self.dropouts = 0
        self._rate = output_rate
        self._resampler = Resampler(input_rate, output_rate)
        self._pacer = Pacer(longest_cushion)
        self._arrivals: deque[tuple[Floats, bool, float]] = deque()
        fade = round(FADE * output_rate)
        self._rise = np.sin(np.pi / 2 * (np.arange(fade, dtype=np.float32) + 0.5) / fade) ** 2
        self._held = np.zeros(0, np.float32)
        self._played = np.zeros(fade, np.float32)
        self._speech: deque[tuple[int, int]] = deque()  # Spans, counted as `_received` is.
        self._received = self._asked = 0
        self._read_at: float | None = None
        self._slack = 0.0
        self._playing = False
        self._late_since: float | None = None

    @property
    def delay_seconds(self) -> float:
        """How long the next sample written will wait, after the block that is being played."""
        return len(self._held) / self._rate

    def write(self, samples: Floats, is_speech: bool, now: float) -> None:
        """Add any number of samples."""
        if len(resampled := self._resampler.process(samples, self._pacer.speed)):
            self._arrivals.append((resampled, is_speech, now))

    def read(self, count: int, now: float) -> Floats:
        """Return `count` samples, which fade to silence if there are too few."""
        self._collect(now)
        self._asked += count
        self._read_at = now
        if self._playing:
            self._shed(count, now)
            out = self._take(count) if len(self._held) >= count else self._run_dry(count)
        else:
            out = self._resume(count)
        self._played = out
        return out

    def _collect(self, now: float) -> None:
        parts = [self._held]
        read_at = now if self._read_at is None else self._read_at
        while self._arrivals:
            samples, is_speech, arrived_at = self._arrivals.popleft()
            self._slack = (self._received - self._asked) / self._rate - (arrived_at - read_at)
            self._pacer.observe(self._slack, arrived_at)
            if is_speech:
                self._speech.append((self._received, self._received + len(samples)))
            self._received += len(samples)
            parts.append(samples)
        if len(parts) > 1:
            self._held = np.concatenate(parts)

    def _take(self, count: int) -> Floats:
        out, self._held = self._held[:count], self._held[count:]
        while self._speech and self._speech[0][1] <= self._received - len(self._held):
            self._speech.popleft()
        return out

    def _run_dry(self, count: int) -> Floats:
        """Play what is left, and fade out on its mirror image, which continues it with no step."""
        self.dropouts += 1
        self._playing, self._late_since = False, None
        self._pacer.edit((count - len(self._held)) / self._rate)
        rest = self._take(len(self._held))
        mirror = np.concatenate((self._played, rest))[::-1][: len(self._rise)]
        sound = np.concatenate((rest, mirror))[:count]
        fade = min(len(self._rise), len(sound))
        sound[-fade:] *= self._rise[fade - 1 :: -1]
        return np.pad(sound, (0, count - len(sound)))

    def _resume(self, count: int) -> Floats:
        """Play silence until the slack is back, and then fade in."""
        wait = max(round((self._pacer.shortfall(self._slack) + RESUME_SPARE) * self._rate), 0)
        self._playing = wait < count and len(self._held) >= max(count - wait, len(self._rise))
        if self._playing:
            self._held[: len(self._rise)] *= self._rise
        else:
            wait = count
        self._pacer.edit(wait / self._rate)
        return np.pad(self._take(count - wait), (wait, 0))

    def _shed(self, count: int, now: float) -> None:
        excess = self._pacer.excess
        if excess < SPEECH_CUT:
            self._late_since = None
        elif self._late_since is None:
            self._late_since = now
        if excess < PAUSE_CUT:
            return
        fade = len(self._rise)
        most = min(round(excess * self._rate), len(self._held) - max(count, 2 * fade))
        start = self._received - len(self._held)
        pause = self._speech[0][0] - start if self._speech else len(self._held)
        if self._late_since is not None and now - self._late_since > PATIENCE:
            if most >= LONGEST_PITCH_PERIOD * self._rate + fade:
                self._cut(self._best_splice(most))
        elif (length := min(most, pause - fade)) >= fade:
            self._cut(length)

    def _best_splice(self, most: int) -> int:
        """The length, within a pitch period of `most`, after which the waveform repeats best."""
        least = most - round(LONGEST_PITCH_PERIOD * self._rate)
        model = self._held[: 2 * len(self._rise)]
        candidates = self._held[least : most + len(model)]
        energy = np.correlate(candidates**2, np.ones_like(model))
        return least + int(np.argmax(np.correlate(candidates, model) / np.sqrt(energy + 1e-12)))

    def _cut(self, length: int) -> None:
        fade = len(self._rise)
        leaving = self._take(length)[:fade]
        self._held[:fade] = leaving + self._rise * (self._held[:fade] - leaving)
        self._pacer.edit(-length / self._rate)
