"""The paper's training and test mixtures, from the stand-in corpus."""

from itertools import islice

import numpy as np

from voxsieve.models.corpus import SAMPLE_RATE, list_recordings, read_mono
from voxsieve.models.svm.examples import mix, praat_periods

NOISES = {"matched": "test", "unseen": "unseen"}
# The corpus does not say who is a woman, so unseen talkers are grouped by their median pitch.
PITCH_GROUPS_HZ = {"women": (190, 300), "men": (80, 130)}
EXCERPT_SAMPLES = 3 * SAMPLE_RATE


def sentences(corpus, talker, part):
    if talker in PITCH_GROUPS_HZ:
        return list(islice(_strangers(corpus, *PITCH_GROUPS_HZ[talker]), 10))
    return [read_mono(file) for file in list_recordings(corpus / "papers/talkers" / talker / part)]


def _strangers(corpus, low_hz, high_hz):
    for file in list_recordings(corpus / "train/speech/librispeech"):
        excerpt = read_mono(file)[:EXCERPT_SAMPLES]
        periods = praat_periods(excerpt)
        pitched = periods[periods > 0]
        if (
            len(pitched) > 0.3 * len(periods)
            and low_hz < SAMPLE_RATE / np.median(pitched) < high_hz
        ):
            yield excerpt


def mixtures(corpus, speech, noise_part, snr_db=0):
    """Each sentence in a random stretch of each noise."""
    noises = [read_mono(file) for file in list_recordings(corpus / "papers/noise" / noise_part)]
    random = np.random.default_rng(0)
    for sentence in speech:
        for noise in noises:
            start = random.integers(len(noise) - len(sentence))
            yield mix(sentence, noise[start : start + len(sentence)], snr_db)
