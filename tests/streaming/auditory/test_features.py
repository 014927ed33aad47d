"""Each feature against its formula on whole signals, in SciPy, or against a known answer."""

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.signal
import signals

from voxsieve.models import units
from voxsieve.streaming.auditory.features import KINDS, AuditoryFeatures
from voxsieve.streaming.auditory.gammatone import CENTRES_HZ, unpack

TIME = np.arange(8_000) / 16_000
HZ = np.arange(257) * 16_000 / 512
AUDIO = signals.noisy(0.5, 16_000)
FRAME, CHANNEL = 30, 32
END = 160 * (FRAME + 1)


def describe(audio, names, periods=None):
    features = AuditoryFeatures(64, names)
    return np.concatenate(list(units.describe(audio.astype(np.float32), features, periods)))


def responses_of(audio):
    responses, samples = unpack(np.concatenate(list(units.analyze(audio)))[:, 0])
    return responses.reshape(-1, 64).astype(float), samples.ravel().astype(float)


@pytest.fixture(params=["", "frame-"])
def source(request):
    """The prefix of a feature's name, and the signal that it describes, at a level of one."""
    responses, samples = responses_of(AUDIO)
    signal = samples if request.param else responses[:, CHANNEL]
    return request.param, signal / np.sqrt(np.mean(samples[:END] ** 2))


def spectrum(signal, end=END):
    return abs(np.fft.rfft(signal[end - 320 : end] * np.hamming(320), 512)) ** 2


def bark_bands(power):
    bands = []
    for centre in np.linspace(0, 6 * np.arcsinh(8000 / 600), 20):
        apart = 6 * np.arcsinh(HZ / 600) - centre
        conditions = [apart < -2.5, apart < -0.5, apart < 0.5, apart <= 1.3]
        shapes = [0, 10 ** (apart + 0.5), 1, 10 ** (-2.5 * (apart - 0.5))]
        bands.append(power @ np.select(conditions, shapes) + 1e-7)
    return np.array(bands)


def plp_cepstra(bands):
    """By another way: solve the normal equations, and transform the model's log spectrum."""
    square = (600 * np.sinh(np.linspace(0, np.arcsinh(8000 / 600), 20))) ** 2
    loud = (
        bands * (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)
    ) ** 0.33
    loud[0], loud[-1] = loud[1], loud[-2]
    correlation = np.fft.irfft(loud)[:13]
    weights = scipy.linalg.solve_toeplitz(correlation[:12], correlation[1:])
    error = correlation[0] - weights @ correlation[1:]
    return np.fft.irfft(np.log(error / abs(np.fft.rfft([1, *-weights], 4096)) ** 2))[:13]


def test_the_sets_have_the_papers_dimensions():
    sizes = {
        name: KINDS[name].size for name in ["ams", "plp", "rasta-plp", "gfcc", "mfcc", "pitch"]
    }
    assert list(sizes.values()) == [15, 13, 13, 31, 31, 6]
    assert describe(AUDIO, "ams,rasta-plp+d,mfcc,pitch+dd").shape == (50, 90, 64)


def test_mfcc(source):
    prefix, signal = source
    power = spectrum(scipy.signal.lfilter([1, -0.97], 1, signal))
    edges = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + 8000 / 700), 66) / 2595) - 1)
    mels = [power @ np.interp(HZ, edges[i : i + 3], [0, 1, 0]) for i in range(64)]
    expected = scipy.fft.dct(np.log(np.array(mels) + 1e-7), norm="ortho")[:31]
    ours = describe(AUDIO, f"{prefix}mfcc")[FRAME, :, CHANNEL]
    np.testing.assert_allclose(ours, expected, atol=0.01)


def test_plp(source):
    prefix, signal = source
    ours = describe(AUDIO, f"{prefix}plp")[FRAME, :, CHANNEL]
    np.testing.assert_allclose(ours, plp_cepstra(bark_bands(spectrum(signal))), atol=0.01)


def test_rasta_plp():
    signal = np.pad(responses_of(AUDIO)[1], (160, 0))
    logs = np.log([bark_bands(spectrum(signal * 100, end)) for end in range(320, END + 161, 160)])
    filtered = scipy.signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.94], logs - logs[0], axis=0)
    ours = describe(AUDIO, "frame-rasta-plp")[FRAME, :, 0]
    np.testing.assert_allclose(ours, plp_cepstra(np.exp(filtered[-1])), atol=0.01)


def test_rasta_plp_forgets_a_colouring_that_plp_keeps():
    audio = signals.noisy(1.5, 16_000)
    coloured = scipy.signal.lfilter([1, -0.8], 1, audio)
    change = abs(
        describe(audio, "frame-plp,frame-rasta-plp")
        - describe(coloured, "frame-plp,frame-rasta-plp")
    )[100:]
    assert change[:, 13:].mean() < 0.2 * change[:, :13].mean()


def test_gfcc(source):
    prefix, signal = source
    sizes = []
    for centre in CENTRES_HZ:
        taps, _ = scipy.signal.gammatone(min(centre, 7999), "fir", numtaps=2000, fs=16_000)
        taps /= abs(scipy.signal.freqz(taps, worN=[centre], fs=16_000)[1])
        sizes.append(abs(np.convolve(signal, taps)[END - 320 : END]).mean())
    expected = scipy.fft.dct(np.cbrt(sizes), norm="ortho")[:31]
    assert signals.snr_db(expected, describe(AUDIO, f"{prefix}gfcc")[FRAME, :, CHANNEL]) > 35


@pytest.mark.parametrize("band", [5, 9, 13])
def test_ams_peaks_at_the_rate_of_modulation(band):
    rate_hz = np.linspace(15.6, 400, 15)[band]
    audio = np.sin(2 * np.pi * CENTRES_HZ[55] * TIME) * (1 + np.cos(2 * np.pi * rate_hz * TIME))
    for name in ("ams", "frame-ams"):
        assert 4 + describe(audio, name)[FRAME, 4:, 55].argmax() == band


def test_the_first_pitch_feature_is_the_normalised_autocorrelation():
    responses, _ = responses_of(AUDIO)
    now, then = responses[END - 320 : END], responses[END - 420 : END - 100]
    expected = (now * then).sum(0) / np.sqrt((now**2).sum(0) * (then**2).sum(0))
    ours = describe(AUDIO, "pitch", np.full(50, 100.0))[FRAME, 0]
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_pitch_features_name_the_harmonic_that_a_channel_holds():
    buzz = sum(np.cos(2 * np.pi * 200 * number * TIME) for number in range(1, 30))
    features = describe(buzz, "pitch")[FRAME]
    for number in (1, 2, 3, 4):
        channel = abs(CENTRES_HZ - 200 * number).argmin()
        assert features[:3, channel] == pytest.approx([1, number, 0], abs=0.05)
    assert features[3:, 50] == pytest.approx([1, 1, 0], abs=0.1)  # High harmonics beat at 200 Hz.


def test_pitch_features_are_zeros_in_unpitched_frames():
    hiss = np.random.default_rng(0).standard_normal(16_000)
    assert describe(hiss, "pitch").any(axis=(1, 2)).mean() < 0.05


def test_deltas_are_differences_from_the_frame_before_and_the_channel_below():
    plain, across_time, across_channels = np.split(describe(AUDIO, "ams+dd"), 3, axis=1)
    np.testing.assert_array_equal(across_time, np.diff(plain, axis=0, prepend=plain[:1]))
    np.testing.assert_array_equal(across_channels[..., 1:], np.diff(plain))


def test_no_feature_depends_on_the_level():
    loud, quiet = (describe(AUDIO * gain, ",".join(KINDS)) for gain in (4, 2**-10))
    np.testing.assert_allclose(loud, quiet, atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_features_stay_finite_through_silence_clicks_and_jumps(seed):
    random = np.random.default_rng(seed)
    parts = [np.zeros(480), np.eye(1, 480, 200)[0], np.ones(480), np.resize([1.0, -1], 480)]
    parts += [random.standard_normal(480), np.sin(np.arange(480))]
    audio = [parts[i] * 10 ** random.uniform(-11, 1.4) for i in random.integers(6, size=25)]
    features = describe(np.concatenate(audio), ",".join(KINDS))
    assert abs(features).max() < 1000


@pytest.mark.parametrize(
    ("names", "cause"),
    [("lpc", "no feature named 'lpc'"), ("", "no feature"), ("ams+ddd", "no feature"),
     ("ams,ams+d", "named twice")],
)  # fmt: skip
def test_a_bad_list_of_features_is_refused(names, cause):
    with pytest.raises(ValueError, match=cause):
        AuditoryFeatures(64, names)
