"""The audio of every case: one source, repeated and resampled to fit."""

import numpy as np
import soundfile
import soxr

from voxsieve.models.corpus import list_recordings, read_mono

RATE = 16_000
CLIP_SECONDS = (1, 5)


class Recordings:
    def __init__(self, source):
        audio = np.concatenate([read_mono(file) for file in list_recordings(source)[:20]])
        self._at = {RATE: audio.clip(-1, 1)}

    def take(self, seconds, sample_rate=RATE, channels=1, dtype=np.int16, start=0):
        """Each channel starts somewhere else."""
        if sample_rate not in self._at:
            self._at[sample_rate] = soxr.resample(self._at[RATE], RATE, sample_rate).clip(-1, 1)
        places = round(start * sample_rate) + np.arange(round(seconds * sample_rate))
        if channels > 1:
            places = places[:, None] + 9999 * np.arange(channels)
        audio = self._at[sample_rate].take(places, mode="wrap")
        return (audio * (32767 if dtype == np.int16 else 1)).astype(dtype)

    def write(self, path, seconds, sample_rate=RATE, channels=1, subtype=None):
        block = self.take(min(seconds, 60), sample_rate, channels)
        with soundfile.SoundFile(path, "w", sample_rate, channels, subtype) as file:
            while left := seconds * sample_rate - file.frames:
                file.write(block[:left])
        return path

    def write_clips(self, folder, count):
        """Fill a folder with WAV files of mixed lengths, and return their seconds in all."""
        folder.mkdir()
        lengths = np.random.default_rng(0).uniform(*CLIP_SECONDS, count)
        for index, seconds in enumerate(lengths):
            soundfile.write(folder / f"{index:04}.wav", self.take(seconds, start=index), RATE)
        return float(lengths.sum())
