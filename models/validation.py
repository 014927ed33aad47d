"""Fixed mixtures of held-out audio, on which a run chooses its best model."""

import numpy as np

from voxsieve.models.corpus import SAMPLE_RATE, Corpus
from voxsieve.models.pairs import Pair, mix_pairs
from voxsieve.models.scoring import Scores, score, score_model
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model

SECONDS = 5
SNRS_DB = [0, 5, 10, 15]
PAIRS_PER_MINUTE, FEWEST_PAIRS, MOST_PAIRS = 4, 4, 120  # A short run validates on less.


class Validation:
    def __init__(self, speech: Corpus, noise: Corpus, minutes: float) -> None:
        random = np.random.default_rng(0)
        self._pairs: list[Pair] = []
        before = []
        for index in range(int(np.clip(minutes * PAIRS_PER_MINUTE, FEWEST_PAIRS, MOST_PAIRS))):
            sentence = (str(index), speech.excerpt(SECONDS * SAMPLE_RATE, random))
            (pair,) = mix_pairs([sentence], noise, [SNRS_DB[index % len(SNRS_DB)]], random)
            try:
                before.append(score(pair, pair.noisy))
            except InputError:
                continue  # The stretch fell in a pause.
            self._pairs.append(pair)
        if not before:
            raise InputError(
                "the held-out part of --speech has too little speech to validate on. "
                "Trim the silence at its end, or choose other files with --hold-out."
            )
        self.unprocessed = Scores.mean(before)

    def score(self, model: Model) -> Scores:
        return Scores.mean(score_model(pair, model) for pair in self._pairs)
