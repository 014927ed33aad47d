import numpy as np
import pytest
import signals
import soundfile

from voxsieve.models.material import read_material
from voxsieve.models.runs import make_progress


def test_no_stretch_of_speech_is_all_pause_and_each_long_noise_is_scored(tmp_path):
    hiss = np.random.default_rng(0).normal(0, 2e-4, 8 * 16_000)
    parts = [part for seed in range(4) for part in (signals.speech(2, 16_000, seed), hiss)]
    soundfile.write(tmp_path / "speech.wav", np.concatenate(parts), 16_000)
    (tmp_path / "noise").mkdir()
    for seed in range(3):
        soundfile.write(tmp_path / f"noise/{seed}.wav", signals.noise(12, 16_000, seed), 16_000)
    material = read_material(
        [tmp_path / "speech.wav"], [tmp_path / "noise"], [], [], make_progress()
    )
    random = np.random.default_rng(0)
    for corpus in (material.speech, material.held_out_speech):
        assert min(corpus.excerpt(32_000, random).std() for _ in range(50)) > 100  # The hiss is 20.
    assert material.speech.seconds + material.held_out_speech.seconds > 8
    assert (material.noise.seconds, len(material.held_out_noise.clips)) == (30, 3)


def test_a_second_talkers_silence_is_cut_too(tmp_path):
    soundfile.write(tmp_path / "a.wav", signals.speech(7, 16_000, 1), 16_000)
    soundfile.write(tmp_path / "b.wav", np.pad(signals.speech(7, 16_000), (0, 960_000)), 16_000)
    sources = [tmp_path / "a.wav"], [tmp_path / "b.wav"]
    material = read_material(*sources, [], [], make_progress(), noise_may_talk=True)
    assert material.noise.seconds < 8
    assert material.held_out_noise.clips[0].std() > 300


def test_a_copy_of_the_speech_is_refused_as_noise(tmp_path):
    for name in ("a.wav", "copy.wav"):
        soundfile.write(tmp_path / name, signals.speech(7, 16_000), 16_000)
    with pytest.raises(ValueError, match="copies of the same recording"):
        read_material([tmp_path / "a.wav"], [tmp_path / "copy.wav"], [], [], make_progress())
