"""The pairs of sources, and their test mixtures."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.fft
import scipy.io
import scipy.signal

from voxsieve.models.corpus import SAMPLE_RATE, list_recordings, read_mono
from voxsieve.models.forest.scenes import level

PINK = "pink"
# male1 with female2 is left out, because the features were chosen on it.
GROUPS = {
    "male-female": [("male1", "female1"), ("male2", "female1"), ("male3", "female1"),
                    ("male2", "female2"), ("male3", "female2")],
    "male-male": [("male1", "male2"), ("male1", "male3"), ("male2", "male3")],
    "male-noise": [("male1", PINK), ("male2", PINK), ("male3", PINK)],
}  # fmt: skip
CONDITIONS = ("plain", "levelled")
TEST_SAMPLES = 30 * SAMPLE_RATE  # The shortest talker has 31.5 s.
TEST_RMS = 0.03
NOISE_SECONDS = 140
# The paper's transform, for the baselines and for scoring. It is not the engine's code.
TRANSFORM = scipy.signal.ShortTimeFFT(scipy.signal.windows.hann(1024, sym=False), 256, SAMPLE_RATE)


class Trial(NamedTuple):
    corpus: Path
    work: Path
    first: str
    second: str

    @property
    def name(self):
        return f"{self.first}-{self.second}"

    def training_path(self, source):
        if source != PINK:
            return self.corpus / "talkers" / source / "train"
        path = self.work / "pink.wav"
        if not path.exists():
            scipy.io.wavfile.write(path, SAMPLE_RATE, TEST_RMS * pink(NOISE_SECONDS, seed=0))
        return path

    def training_audio(self, source):
        clips = map(read_mono, list_recordings(self.training_path(source)))
        return np.concatenate([clip / clip.std() for clip in clips])

    def test_sources(self, condition):
        """Each source's sentences end to end, at 0 dB over the whole."""
        # Talkers read the same sentences, so the second one reads them in the opposite order.
        sources = [self._test_audio(self.first, 1), self._test_audio(self.second, -1)]
        if condition == "levelled":
            sources = map(level, sources)
        return [(source * TEST_RMS / source.std()).astype(np.float32) for source in sources]

    def _test_audio(self, source, order):
        if source == PINK:
            return pink(TEST_SAMPLES // SAMPLE_RATE, seed=1)
        files = sorted(list_recordings(self.corpus / "talkers" / source / "test"))[::order]
        audio = np.concatenate([read_mono(file) for file in files])[:TEST_SAMPLES]
        return audio - audio.mean()


def pink(seconds, seed):
    """Equal power in each octave from 20 to 8,000 Hz, and none below."""
    samples = seconds * SAMPLE_RATE
    hz = scipy.fft.rfftfreq(samples, 1 / SAMPLE_RATE)
    white = scipy.fft.rfft(np.random.default_rng(seed).standard_normal(samples))
    noise = scipy.fft.irfft(white * (hz >= 20) / np.sqrt(np.maximum(hz, 20)))
    return (noise / noise.std()).astype(np.float32)


def spectrogram(samples):
    """`(frames, bins)`."""
    return TRANSFORM.stft(samples).T.astype(np.complex64)


def masked(mixture, mask):
    return TRANSFORM.istft((spectrogram(mixture) * mask).T, k1=len(mixture)).astype(np.float32)
