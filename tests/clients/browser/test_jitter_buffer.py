"""The jitter buffer against simulated networks, with no socket, device or clock."""

import base64

import numpy as np

RATE, BLOCK, CHUNK = 8000, 32, 80
LIMIT = 2400
FADE, MARGIN = 32, 80

SIMULATE = """({ JitterBuffer }, { rate, block, limit, signal, arrivals }) => {
  const input = new Float32Array(Uint8Array.from(atob(signal), (c) => c.charCodeAt(0)).buffer);
  const buffer = Object.assign(new JitterBuffer(rate), { limitSamples: limit });
  const output = new Float32Array(input.length);
  const delays = new Float32Array(input.length / block);
  const due = JSON.parse(arrivals).reverse();
  for (let now = 0; now < input.length; now += block) {
    while (due.at(-1)?.[0] <= now) {
      const [, position, end] = due.pop();
      buffer.write({ position, samples: input.slice(position, end) });
    }
    buffer.read(output.subarray(now, now + block));
    delays[now / block] = buffer.delaySamples;
  }
  const text = (floats) => Array.from(new Uint8Array(floats.buffer), (b) => String.fromCharCode(b));
  return [output, delays].map((floats) => btoa(text(floats).join("")));
}"""


def simulate(call, signal, lags, in_order=True):
    """Each chunk is answered `lags` samples after its end, or never for NaN.

    Returns the output, and the delay after each block.
    """
    ends = np.arange(CHUNK, len(signal) + 1, CHUNK)
    times = np.fmax.accumulate(ends + lags) + 0 * lags if in_order else ends + lags
    arrivals = np.stack([times, ends - CHUNK, ends], 1)[np.argsort(times, kind="stable")]
    argument = {
        "rate": RATE,
        "block": BLOCK,
        "limit": LIMIT,
        "signal": base64.b64encode(signal.astype(np.float32).tobytes()).decode(),
        "arrivals": str(arrivals[~np.isnan(arrivals[:, 0])].tolist()),
    }
    answers = call("voxsieve", SIMULATE, argument)
    return [np.frombuffer(base64.b64decode(answer), np.float32) for answer in answers]


def numbered(seconds):
    """Each sample tells its own position, and none is quiet."""
    return np.arange(seconds * RATE) + 1.0


def steady(seconds, lag):
    return np.full(seconds * RATE // CHUNK, float(lag))


def troubled(random, seconds):
    """Jitter, a drifting lag, stalls and lost stretches."""
    lags = steady(seconds, random.uniform(0, 800))
    lags += np.linspace(0, random.uniform(-500, 3000), len(lags))
    lags += random.exponential(random.uniform(1, 200), len(lags))
    lags[random.integers(len(lags), size=4)] += random.uniform(0, 2 * RATE, 4)
    lost = random.integers(len(lags))
    lags[lost : lost + random.integers(100)] = np.nan
    return np.maximum(lags, 0)


def test_on_any_network_the_delay_is_bounded_true_and_soon_small_again(call):
    for seed in range(12):
        lags = np.concatenate([troubled(np.random.default_rng(seed), 8), steady(10, 200)])
        output, delays = simulate(call, numbered(18), lags)
        assert delays.max() <= LIMIT, seed
        # Outside fades and silence, samples count up by one.
        is_plain = (np.diff(output[:-1]) == 1) & (np.diff(output[1:]) == 1)
        times = np.flatnonzero(is_plain) + 1
        heard_delays = times + 1 - output[times]
        assert heard_delays.max() <= LIMIT, seed
        assert np.all(np.diff(output[times]) > 0), seed
        assert is_plain[-RATE:].all(), seed
        assert heard_delays[-1] == delays[-1] <= 200 + CHUNK + 2 * (BLOCK + MARGIN), seed


def test_a_jittery_network_plays_every_sample_once(call):
    lags = steady(10, 300) + np.random.default_rng(0).uniform(0, 200, 1000)
    lags[0] = 500
    output, _ = simulate(call, numbered(10), lags)
    start = np.flatnonzero(output)[0] + FADE
    np.testing.assert_array_equal(output[start:], numbered(10)[FADE : FADE - start])


def test_a_short_stall_loses_no_speech_and_a_pause_wins_its_time_back(call):
    signal = numbered(12)
    signal[np.arange(len(signal)) % RATE > 0.7 * RATE] = 0
    lags = steady(12, 100)
    lags[220] = 2000
    output, delays = simulate(call, signal, lags)
    assert delays.max() > 2000
    assert delays[-1] < 500
    speech = signal[signal > 0]
    assert len(np.setdiff1d(speech, output)) <= 2 * FADE  # At the start, and after the stall.


def test_gaps_and_skips_do_not_click(call):
    tone = 0.5 * np.sin(2 * np.pi * 97 * np.arange(12 * RATE) / RATE)
    for seed in range(4):
        output, _ = simulate(call, tone, troubled(np.random.default_rng(seed), 12))
        assert np.abs(output).max() > 0.49
        assert np.abs(np.diff(output)).max() < np.abs(np.diff(tone)).max() + 1.01 / FADE


def test_answers_that_overtake_each_other_play_in_order(call):
    lags = steady(2, 400)
    lags[100:103] = 0
    output, _ = simulate(call, numbered(2), lags, in_order=False)
    assert np.all(np.diff(output[RATE // 2 :]) == 1)
