"""Turns the tracks of one recording into sounds and spectrograms that a page can hold."""

import base64
import io
from typing import NamedTuple

import av
import matplotlib.image
import numpy as np
import scipy.signal
import soxr

from voxsieve.streaming.arrays import Floats

HIGHEST_RATE = 48_000  # More would only fill the page with ultrasound.
PEAK = 0.8
RANGE_DB = 80
WINDOW_SECONDS = 0.032
COLUMNS, ROWS = 900, 192


class Media(NamedTuple):
    """Data URLs."""

    sound: str
    picture: str


def embed(tracks: Floats, sample_rate: int) -> tuple[list[Media], int]:
    """Also return their rate. They share one gain and one colour scale, so levels compare."""
    rate = min(sample_rate, HIGHEST_RATE)
    tracks = soxr.resample(tracks.T, sample_rate, rate).T
    tracks = tracks * (PEAK / max(float(np.abs(tracks).max()), 1e-12))
    levels_db = _spectrograms(tracks, rate)
    media = [
        Media(_sound(track, rate), _picture(own_db - levels_db.max()))
        for track, own_db in zip(tracks, levels_db, strict=True)
    ]
    return media, rate


def _spectrograms(tracks: Floats, sample_rate: int) -> Floats:
    """Rows are spaced by the square root of frequency, which gives speech most of the picture."""
    window = scipy.signal.get_window("hann", int(WINDOW_SECONDS * sample_rate))
    hop = max(tracks.shape[1] // COLUMNS, 1)
    transform = scipy.signal.ShortTimeFFT(window, hop, sample_rate, mfft=2 * len(window))
    power = transform.spectrogram(tracks, p0=0, p1=tracks.shape[1] // hop)
    edges = (np.linspace(0, 1, ROWS, endpoint=False) ** 2 * power.shape[1]).astype(int)
    return np.asarray(10 * np.log10(np.maximum.reduceat(power, edges, axis=1) + 1e-20))


def _picture(levels_db: Floats) -> str:
    file = io.BytesIO()
    matplotlib.image.imsave(
        file, levels_db, vmin=-RANGE_DB, vmax=0, cmap="magma", origin="lower", format="webp"
    )
    return _url("image/webp", file)


def _sound(track: Floats, sample_rate: int) -> str:
    """FLAC, since a lossy codec would hide some faults and add others."""
    samples = np.ascontiguousarray(np.round(track[None] * 32767), np.int16)
    frame = av.AudioFrame.from_ndarray(samples, format="s16", layout="mono")
    frame.sample_rate = sample_rate
    file = io.BytesIO()
    with av.open(file, "w", format="flac") as container:
        stream = container.add_stream("flac", rate=sample_rate, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return _url("audio/flac", file)


def _url(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
