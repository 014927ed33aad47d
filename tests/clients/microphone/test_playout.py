import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulation import simulate

from voxsieve.clients.microphone.playout import Playout
from voxsieve.clients.microphone.resampler import Resampler

RATE = 48_000


def voice(times):
    return 0.5 * np.sin(2 * np.pi * 170 * times)


def stalled(start, seconds):
    return lambda time: start + seconds - time if start <= time < start + seconds else 0.0


def delay_ms(run, start, end):
    return run.delays_ms[round(100 * start) : round(100 * end)].mean()


def assert_no_click(heard):
    """A click is a step much larger than the voice's own."""
    assert np.abs(np.diff(heard[RATE // 2 :])).max() < 1.5 * 0.5 * 2 * np.pi * 170 / RATE


@pytest.mark.parametrize(
    ("rates", "speed"),
    [((48_000, 48_000), 1.005), ((22_050, 48_000), 1), ((48_000, 44_100), 0.9998),
     ((96_000, 16_000), 1), ((8_000, 44_100), 1)],
)  # fmt: skip
def test_resampling_matches_the_closed_form_however_it_is_cut(rates, speed):
    resampler, hz = Resampler(*rates), 0.35 * min(rates)
    audio = np.sin(2 * np.pi * hz * np.arange(rates[0]) / rates[0]).astype(np.float32)
    cuts = np.sort(np.random.default_rng(0).integers(0, len(audio), 300))
    out = np.concatenate([resampler.process(chunk, speed) for chunk in np.split(audio, cuts)])
    assert abs(len(out) - rates[1] / speed) <= 1
    times = np.arange(len(out)) * speed / rates[1] - resampler.delay_samples / rates[0]
    assert np.abs(out - np.sin(2 * np.pi * hz * times))[500:].max() < 1e-3


def test_what_the_lower_rate_cannot_hold_does_not_alias():
    audio = np.sin(2 * np.pi * 8_500 * np.arange(RATE) / RATE).astype(np.float32)
    assert np.abs(Resampler(RATE, 16_000).process(audio)[100:]).max() < 1e-3


@pytest.mark.parametrize(
    ("ppm", "rates", "block"),
    [(200, (48_000, 48_000), 480), (-200, (44_100, 48_000), 441), (-1000, (22_050, 44_100), 352)],
)
def test_drifting_clocks_cause_no_dropout_and_no_growth(ppm, rates, block):
    random = np.random.default_rng(1)
    run = simulate(
        160, ppm=ppm, rates=rates, block=block, lateness=lambda _: random.uniform(0, 0.002)
    )
    assert run.playout.dropouts == 0
    assert np.abs(run.heard[rates[1] :] - 0.5).max() < 1e-3
    # Left alone, 200 ppm would move it by 20 ms between these.
    assert abs(delay_ms(run, 140, 160) - delay_ms(run, 40, 60)) < 1
    assert delay_ms(run, 140, 160) < 1000 * block / rates[0] + 5


@pytest.mark.parametrize("reader_stops", [True, False])
@pytest.mark.parametrize("seconds", [0.05, 0.3, 2])
def test_after_a_stall_the_delay_returns_even_if_nobody_pauses(seconds, reader_stops):
    end = 8 + seconds
    stall = (8, end) if reader_stops else (0, 0)
    run = simulate(end + 8, source=voice, lateness=stalled(8, seconds), reader_stall=stall)
    floor = delay_ms(run, 7, 8)
    assert delay_ms(run, end + 0.1, end + 0.2) > floor + 900 * seconds - 15
    assert abs(delay_ms(run, end + 2.5, end + 3) - floor) < 10
    assert abs(delay_ms(run, end + 7, end + 8) - floor) < 2
    assert run.playout.dropouts <= 1
    if not reader_stops:
        assert_no_click(run.heard)
    # A cut out of phase would make a hole in the voice.
    peaks = np.abs(run.heard[round((end + 0.2) * RATE) :][: 3 * RATE]).reshape(-1, 144).max(axis=1)
    assert peaks.min() > 0.48


def test_a_backlog_is_taken_from_pauses_and_no_speech_is_lost():
    def talks(time):
        return time % 0.5 < 0.3

    def source(times):
        return np.where((times % 0.5 > 0.01) & (times % 0.5 < 0.29), 0.5, 0.01)

    run = simulate(12, source=source, is_speech=talks, lateness=stalled(6.35, 0.25))
    assert abs(delay_ms(run, 9, 10) - delay_ms(run, 5, 6)) < 5
    edges = np.flatnonzero(np.diff(run.heard > 0.25))
    words = np.diff(edges)[::2] / RATE
    assert len(words) == 24
    np.testing.assert_allclose(words, 0.28, atol=0.002)


def test_blocks_that_keep_coming_late_earn_a_cushion_which_is_given_back():
    def lateness(time):
        return max(0.03 - time % 3, 0) if time < 40 else 0

    run = simulate(360, rates=(8_000, 8_000), lateness=lateness, keep=False)
    assert 1 <= run.playout.dropouts <= 3  # Of 13 late spells.
    assert delay_ms(run, 30, 40) > delay_ms(run, 355, 360) + 25
    assert delay_ms(run, 355, 360) < 13


def test_audio_that_is_lost_for_good_earns_no_cushion():
    playout, block = Playout(RATE, RATE, 0.08), np.ones(480, np.float32)
    for turn in range(3000):
        if turn > 2000 or turn % 300 > 3:
            playout.write(block, True, turn / 100)
        playout.read(480, turn / 100 + 0.005)
    assert playout.dropouts == 6
    assert playout.delay_seconds < 0.01


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 9000), st.integers(1, 2000), st.booleans()), max_size=150))
def test_any_traffic_gives_whole_blocks_within_range(turns):
    playout, now = Playout(16_000, 8_000, 0.08), 0.0
    for written, count, is_speech in turns:
        playout.write(np.full(written if written % 3 else 0, 0.5, np.float32), is_speech, now)
        out = playout.read(count, now := now + count / 8_000)
        assert (out.shape, out.dtype) == ((count,), np.float32)
        assert np.abs(out).max() < 0.6
