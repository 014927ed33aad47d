"""Read the audio of any media file."""

from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from voxsieve.streaming.errors import InputError


def read_audio(path: Path) -> tuple[NDArray[np.float32], int]:
    """Return a whole file's audio, shaped (samples, channels), and its sample rate."""
    try:
        with (
            Path(path).open("rb") as file,
            av.open(file, "r", container_options={"protocol_whitelist": "none"}) as container,
        ):
            if not container.streams.audio:
                raise InputError(f"{path} has no audio track.")
            track = container.streams.audio[0]
            converter = av.AudioResampler(format="flt")
            blocks = [
                block.to_ndarray().reshape(block.samples, -1)
                for frame in container.decode(track)
                for block in converter.resample(frame)
            ]
            if not blocks:
                raise InputError(f"{path} holds no samples.")
            return np.concatenate(blocks, dtype=np.float32), track.sample_rate
    except av.FFmpegError as error:
        raise InputError(f"{path} is not readable as audio: {error.strerror}.") from error
