"""Recordings held in memory to draw training and test audio from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.discovery import find_media
from voxsieve.streaming.media.reader import read_audio

SAMPLE_RATE = 16_000
SILENT_PEAK = 1e-4  # -80 dB: the dither of a muted microphone.

Clip = NDArray[np.int16]  # Half the memory of floats. Each clip is scaled to its own peak.


@dataclass(frozen=True)
class Corpus:
    """Clips, and the running sum of the chances of drawing each."""

    clips: list[Clip]
    cumulative_chances: NDArray[np.float64]

    @classmethod
    def of(cls, sources: Sequence[Sequence[Clip]]) -> Corpus:
        """Weigh sources and clips by the root of their duration, so that no one dominates."""
        chances = []
        for clips in filter(len, sources):
            lengths = np.array([len(clip) for clip in clips], np.float64)
            chances.append(np.sqrt(lengths) / np.sqrt(lengths).sum() * np.sqrt(lengths.sum()))
        cumulative = np.cumsum(np.concatenate(chances))
        return cls([clip for clips in sources for clip in clips], cumulative / cumulative[-1])

    @property
    def seconds(self) -> float:
        return sum(map(len, self.clips)) / SAMPLE_RATE

    def clip(self, random: np.random.Generator) -> Floats:
        """One whole clip."""
        return self._draw(random).astype(np.float32)

    def excerpt(self, samples: int, random: np.random.Generator) -> Floats:
        """A stretch from a random place. A short clip repeats, sometimes with gaps."""
        clip = self._draw(random)
        if len(clip) >= samples:
            start = random.integers(len(clip) - samples + 1)
            return clip[start : start + samples].astype(np.float32)
        gap = random.integers(SAMPLE_RATE // 2) * random.integers(2)
        period = np.concatenate([clip, np.zeros(gap, np.int16)])
        return np.resize(np.roll(period, random.integers(len(period))), samples).astype(np.float32)

    def _draw(self, random: np.random.Generator) -> Clip:
        return self.clips[int(np.searchsorted(self.cumulative_chances, random.random()))]


def list_recordings(path: Path) -> list[Path]:
    """The file itself, or all the recordings under a folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    files = find_media(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no audio files.")
    return files


def read_mono(path: Path) -> Floats:
    """A recording's loudest channel, at the corpus rate. A mean could cancel opposite channels."""
    audio, sample_rate = read_audio(path)
    if not np.isfinite(audio).all():
        raise InputError(f"{path} contains NaN or infinity.")
    return resample(audio[:, audio.std(axis=0).argmax()], sample_rate)


def resample(samples: Floats, sample_rate: int) -> Floats:
    if sample_rate == SAMPLE_RATE:
        return np.ascontiguousarray(samples)
    return np.asarray(soxr.resample(samples, sample_rate, SAMPLE_RATE))


def read_clips(files: Sequence[Path], advance: Callable[[], None] = lambda: None) -> list[Clip]:
    """Decode files, leaving out the silent ones."""
    clips = []
    for file in files:
        samples = read_mono(file)
        samples = samples - samples.mean() if len(samples) else samples
        if np.abs(samples).max(initial=0) > SILENT_PEAK:
            clips.append(np.round(samples * (32767 / np.abs(samples).max())).astype(np.int16))
        advance()
    return clips
