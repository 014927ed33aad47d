"""Cleaning a whole recording in one call."""

import os

from voxsieve.models.bundled import load
from voxsieve.streaming.aligned import separate_whole
from voxsieve.streaming.model import Model
from voxsieve.streaming.samples import Audio


def separate(
    audio: Audio,
    sample_rate: int,
    *,
    model: Model | str | os.PathLike[str] = "default",
    max_reduction_db: float | None = None,
) -> tuple[Audio, Audio]:
    """Split a recording into `(speech, rest)`, which are aligned with it and add up to it.

    Args:
        audio: Float in ±1 or int16, shaped `(samples,)` or `(samples, channels)`.
        sample_rate: From 8,000 to 192,000 Hz.
        model: A bundled name, a path or a loaded model.
        max_reduction_db: The most that any sound is turned down. Zero returns the input,
            `math.inf` sets no limit, and None takes the model's default.
    """
    loaded = model if isinstance(model, Model) else load(model)
    return separate_whole(loaded.stream(sample_rate, max_reduction_db=max_reduction_db), audio)


def denoise(
    audio: Audio,
    sample_rate: int,
    *,
    model: Model | str | os.PathLike[str] = "default",
    max_reduction_db: float | None = None,
) -> Audio:
    """Return the speech in a recording, with its shape, dtype and alignment. See `separate`."""
    return separate(audio, sample_rate, model=model, max_reduction_db=max_reduction_db)[0]
