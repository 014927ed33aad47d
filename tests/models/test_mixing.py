import numpy as np
import pytest
import signals
import soundfile
from rich.progress import Progress

from voxsieve.models.corpus import Corpus
from voxsieve.models.material import read_material
from voxsieve.models.mixing import Mixer, active_power
from voxsieve.models.pairs import mix_pairs


def corpus(make):
    return Corpus.of([[(make(s, 16_000, s) * 32767).astype(np.int16) for s in (1, 4)]])


@pytest.fixture(scope="module")
def scenes():
    mixer = Mixer(corpus(signals.speech), corpus(signals.noise), None, np.random.default_rng(0))
    return [mixer.scene(32_000) for _ in range(300)]


def test_scenes_are_finite_with_speech_at_unit_power(scenes):
    assert all(s.mixture.shape == s.speech.shape == (32_000,) for s in scenes)
    assert all(np.isfinite(s.mixture).all() and s.mixture.dtype == np.float32 for s in scenes)
    assert np.median([active_power(s.speech) for s in scenes]) == pytest.approx(1, abs=0.15)


def test_scenes_range_from_drowned_to_clean_and_from_telephone_to_wide_band(scenes):
    low, middle, high = np.percentile(
        [signals.snr_db(s.speech, s.mixture) for s in scenes], [8, 50, 96]
    )
    assert low < 2 < middle < 15 < 30 < high
    assert {4000, 8000} <= {scene.top_hz for scene in scenes}


def test_a_test_mixture_has_the_ratio_asked_for():
    steady = np.sin(np.arange(16_000, dtype=np.float32))
    noise = Corpus.of([[np.random.default_rng(0).integers(-999, 999, 20_000, np.int16)]])
    pairs = mix_pairs([("tone", steady)], noise, [-5, 12], np.random.default_rng(0))
    assert [signals.snr_db(p.clean, p.noisy) for p in pairs] == pytest.approx([-5, 12], abs=0.01)


def test_held_out_audio_is_never_trained_on(tmp_path):
    for name, seconds in [("speech", 10), ("fan", 6), ("street", 3)]:
        soundfile.write(tmp_path / f"{name}.wav", signals.noise(seconds, 16_000, seconds), 16_000)
    speech, fan, street = (tmp_path / f"{name}.wav" for name in ("speech", "fan", "street"))
    material = read_material([speech], [fan, street], [], [street], Progress(disable=True))
    assert [part.seconds for part in material[:4]] == [8, 2, 4, 5]
    for kept, spared in [material[:2], material[2:4]]:
        for clip in spared.clips:
            assert not any(clip[:99].tobytes() in other.tobytes() for other in kept.clips)
