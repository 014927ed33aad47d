"""Clean and noisy recordings to score on: matched from two folders, or mixed at set ratios."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxsieve.models.corpus import SAMPLE_RATE, Corpus, list_recordings
from voxsieve.models.mixing import TINY, active_power
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.reader import read_audio

LENGTH_TOLERANCE_SECONDS = 0.1  # Codecs pad the end. Any more is another recording.
SHORTEST_UNPAIRED_SECONDS = 0.5


@dataclass(frozen=True)
class Pair:
    """One channel of speech, and the same speech in noise."""

    name: str
    clean: Floats
    noisy: Floats
    sample_rate: int


@dataclass(frozen=True)
class Unpaired:
    """One channel of noisy speech that has no clean twin."""

    name: str
    noisy: Floats
    sample_rate: int


def match_files(clean: Path, noisy: Path) -> dict[str, tuple[Path, Path]]:
    """Pair two files, or the files of two folders by name, whatever their extensions."""
    if clean.is_file() and noisy.is_file():
        return {noisy.name: (clean, noisy)}
    references, mixtures = _by_name(clean), _by_name(noisy)
    if lonely := [path for name, path in mixtures.items() if name not in references]:
        raise InputError(
            f"{lonely[0]} has no clean file of the same name in {clean} "
            f"({len(lonely)} of {len(mixtures)} noisy files have none)."
        )
    return {name: (references[name], path) for name, path in mixtures.items()}


def read_pairs(name: str, clean: Path, noisy: Path) -> list[Pair]:
    """Return a pair for each channel that has speech."""
    (speech, clean_rate), (mixture, sample_rate) = read_audio(clean), read_audio(noisy)
    if clean_rate != sample_rate:
        raise InputError(f"{clean} is at {clean_rate} Hz, but {noisy} is at {sample_rate} Hz.")
    if abs(len(speech) - len(mixture)) > LENGTH_TOLERANCE_SECONDS * sample_rate:
        raise InputError(f"{clean} has {len(speech)} samples, but {noisy} has {len(mixture)}.")
    if speech.shape[1] != mixture.shape[1]:
        raise InputError(f"{clean} and {noisy} have different numbers of channels.")
    if not speech.any():
        raise InputError(f"{clean} is silent.")
    length, channels = min(len(speech), len(mixture)), speech.shape[1]
    return [
        Pair(
            _channel_name(name, channel, channels),
            speech[:length, channel],
            mixture[:length, channel],
            sample_rate,
        )
        for channel in np.flatnonzero(speech.any(axis=0)).tolist()
    ]


def read_unpaired(name: str, noisy: Path) -> list[Unpaired]:
    """Return each channel that has sound."""
    audio, sample_rate = read_audio(noisy)
    if len(audio) < SHORTEST_UNPAIRED_SECONDS * sample_rate:
        raise InputError(f"{noisy} is too short to score: under {SHORTEST_UNPAIRED_SECONDS} s.")
    if not audio.any():
        raise InputError(f"{noisy} is silent.")
    return [
        Unpaired(_channel_name(name, channel, audio.shape[1]), audio[:, channel], sample_rate)
        for channel in np.flatnonzero(audio.any(axis=0)).tolist()
    ]


def mix_pairs(
    sentences: Iterable[tuple[str, Floats]],
    noise: Corpus,
    snrs_db: Sequence[float],
    random: np.random.Generator,
) -> Iterator[Pair]:
    """Mix each named sentence with a stretch of noise at each ratio of active levels."""
    for name, speech in sentences:
        for snr_db in snrs_db:
            rest = noise.excerpt(len(speech), random)
            gain = (active_power(speech) / (active_power(rest) + TINY) / 10 ** (snr_db / 10)) ** 0.5
            mixture = speech + rest * gain
            scale = 0.5 / (float(np.abs(mixture).max()) + TINY)
            yield Pair(f"{name} at {snr_db:g} dB", speech * scale, mixture * scale, SAMPLE_RATE)


def _channel_name(name: str, channel: int, channels: int) -> str:
    return name if channels == 1 else f"{name}, channel {channel + 1}"


def _by_name(folder: Path) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in list_recordings(folder):
        name = path.relative_to(folder).with_suffix("").as_posix() if path != folder else path.stem
        if named.setdefault(name, path) != path:
            raise InputError(f"{named[name]} and {path} have the same name. Keep one.")
    return named
