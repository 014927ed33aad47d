import math

import numpy as np
import pytest
import signals

from voxsieve.models import units
from voxsieve.models.unit_scores import Tally, Truth

SPEECH, NOISY = signals.speech(2, 16_000), signals.noisy(2, 16_000)


def test_the_rates_are_those_of_their_definitions():
    random = np.random.default_rng(0)
    voiced = random.random(200) < 0.5
    truth = Truth(SPEECH, NOISY, voiced=voiced)
    kept = truth.ideal ^ (random.random(truth.ideal.shape) < 0.1 + 0.2 * voiced[:, None])
    scores = truth.judge_mask(0.3 + 0.4 * kept).scores()
    for prefix, frames in {"": slice(None), "voiced_": voiced, "unvoiced_": ~voiced}.items():
        own, ideal = kept[frames], truth.ideal[frames]
        hit, fa = 100 * own[ideal].mean(), 100 * own[~ideal].mean()
        rates = [scores[prefix + name] for name in ("hit", "fa", "hit_minus_fa")]
        assert rates == pytest.approx([hit, fa, hit - fa])
    assert scores["accuracy"] == pytest.approx(100 * np.mean(kept == truth.ideal))
    best, ours = (units.resynthesize(NOISY, mask) for mask in (truth.ideal, kept))
    assert scores["ideal_mask_snr_db"] == pytest.approx(signals.snr_db(best, ours), abs=0.01)


def test_from_the_audio_the_speech_scores_100_and_the_mixture_0():
    truth = Truth(SPEECH, NOISY)
    assert truth.judge_audio(SPEECH).scores()["hit_minus_fa"] == 100
    scores = truth.judge_audio(NOISY).scores()
    assert (scores["hit"], scores["fa"]) == (100, 100)


def test_units_are_pooled_and_a_rate_of_no_units_is_no_number():
    few, many = np.zeros((2, 2, 2, 2), int)
    few[1, 1], many[1, 1] = [0, 10], [30, 0]
    scores = Tally.total([Tally(few, (1,)), Tally(many, (3,))]).scores()
    assert (scores["hit"], scores["ideal_mask_snr_db"]) == (25, 2)
    assert math.isnan(scores["unvoiced_hit"])
