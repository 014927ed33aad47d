"""The paper's four scores and its figures by band, all taken from the audio of any method."""

import numpy as np
from trials import PINK, spectrogram

from voxsieve.models.corpus import SAMPLE_RATE
from voxsieve.models.pairs import Pair
from voxsieve.models.scoring import score


def snr_db(sources, estimate):
    """The mean over both sources. The second's estimate is the rest, so it has the same error."""
    error = np.sum((estimate - sources[0]).astype(np.float64) ** 2)
    return float(np.mean([10 * np.log10(np.sum(source**2.0) / error) for source in sources]))


def measure(trial, sources, estimate):
    """A unit counts as given to the source whose estimate is stronger there."""
    mixture = sum(sources)
    estimates = [estimate, mixture - estimate]
    talkers = 1 if trial.second == PINK else 2
    heard = [
        score(Pair(trial.name, source, mixture, SAMPLE_RATE), own)
        for source, own in zip(sources[:talkers], estimates, strict=False)
    ]
    first, second, found, rest = (abs(spectrogram(own)) for own in (*sources, *estimates))
    ideal, given = first >= second, found >= rest
    powers = [(own**2).sum(axis=0) for own in (first, second)]
    return {
        "snr": snr_db(sources, estimate),
        "accuracy": 100 * float((ideal == given).mean()),
        "pesq": float(np.mean([own.pesq for own in heard])),
        "stoi": float(np.mean([own.stoi for own in heard])),
        "recall": ((ideal & given).sum(axis=0) / np.maximum(ideal.sum(axis=0), 1)).tolist(),
        "error": (((found - first) ** 2).sum(axis=0) / powers[0]).tolist(),
        "power_fraction": (powers[0] / sum(powers)).tolist(),
    }
