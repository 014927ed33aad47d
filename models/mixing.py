"""Makes noisy scenes from speech and noise, a different one every time."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from voxsieve.models import instruments
from voxsieve.models.corpus import SAMPLE_RATE, Corpus
from voxsieve.streaming.arrays import Floats

Spectrum = NDArray[np.complex64]

BLOCK_SAMPLES = SAMPLE_RATE // 100
ROOM_TONES = 200
LOWEST_HZ = 15
TINY = 1e-12


@dataclass(frozen=True)
class Scene:
    """A mixture and the speech in it, scaled so that active speech has unit power."""

    mixture: Floats
    speech: Floats
    top_hz: float  # Half the sample rate of the stream that the scene stands for.


class Style(NamedTuple):
    """How far a background strays from the recorded noise."""

    made_up_chance: float  # Of each layer.
    variety: float  # Scales the changes of speed, colour and room, and the chance of more layers.


ANY_NOISE = Style(made_up_chance=0.42, variety=1)


class Mixer:
    """Draws scenes. Speed, colour and room are all applied to one spectrum of the whole scene."""

    def __init__(
        self,
        speech: Corpus,
        noise: Corpus,
        rooms: Corpus | None,
        random: np.random.Generator,
        style: Style = ANY_NOISE,
    ) -> None:
        self._style = style
        self.speech, self.noise, self.rooms, self.random = speech, noise, rooms, random
        spectra = [self._coloured(2 * SAMPLE_RATE) for _ in range(ROOM_TONES)]
        tones = scipy.fft.irfft(np.array(spectra) * (_frequencies(2 * SAMPLE_RATE) > LOWEST_HZ))
        self._room_tones = tones / tones.std(axis=1, keepdims=True)
        self._last_parts: dict[int, tuple[Spectrum, Spectrum]] = {}

    def scene(self, samples: int) -> Scene:
        """Mix a scene. `samples` is a multiple of 10 ms."""
        speech, noise = (part.copy() for part in self._parts(samples))
        top_hz = SAMPLE_RATE / 2
        if self._chance(0.15):
            # Telephones and codecs cut the band.
            top_hz = 4000 if self._chance(0.5) else self.random.uniform(3400, 7800)
            bottom_hz = self.random.uniform(100, 350) if self._chance(0.4) else 0
            for spectrum in (speech, noise):
                spectrum[int(top_hz * samples / SAMPLE_RATE) :] = 0
                spectrum[: int(bottom_hz * samples / SAMPLE_RATE)] *= 0.03
        voice = scipy.fft.irfft(speech, samples)
        voice /= np.sqrt(active_power(voice)) + TINY
        rest = self._vary_level(scipy.fft.irfft(noise, samples))
        rest *= 10 ** (-self._snr_db() / 20) / (np.sqrt(active_power(rest)) + TINY)
        voice = self._pause(voice) + self._room_tone(samples)
        mixture, voice = self._record(voice + rest, voice)
        return Scene(mixture, voice, top_hz if self._chance(0.6) else SAMPLE_RATE / 2)

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def _parts(self, samples: int) -> tuple[Spectrum, Spectrum]:
        """A talker and a background. One is kept from an earlier scene, which halves the work."""
        speech, noise = self._last_parts.get(samples, (None, None))
        new_talker = self._chance(0.5)
        self._last_parts[samples] = (
            self._talker(samples) if speech is None or new_talker else speech,
            self._background(samples) if noise is None or not new_talker else noise,
        )
        return self._last_parts[samples]

    def _snr_db(self) -> float:
        if self._chance(0.12):  # Clean speech must pass unharmed.
            return self.random.uniform(25, 40) if self._chance(0.3) else 80
        return self.random.triangular(-7, 9, 28)

    def _talker(self, samples: int) -> Spectrum:
        spectrum = self._respeed(self.speech, samples, 0.15) * self._colour(samples, 4)
        if self._chance(0.3):  # A close microphone lifts the bass.
            corner_hz, lift = self.random.uniform(80, 300), self.random.uniform(0, 4)
            spectrum *= 1 + lift / (1 + (_frequencies(samples) / corner_hz) ** 2)
        return spectrum * self._room(samples, 0.15) if self._chance(0.2) else spectrum

    def _background(self, samples: int) -> Spectrum:
        variety = self._style.variety
        total = np.zeros(samples // 2 + 1, np.complex64)
        for _ in range(1 + self.random.binomial(2, 0.35 * variety)):
            made_up = self._chance(self._style.made_up_chance)
            layer = self._made_up(samples) if made_up else self._recorded(samples)
            level = 10 ** (self.random.uniform(-15, 0) / 20)
            total += layer * (level / (float(np.linalg.norm(layer.view(np.float32))) + TINY))
        if self._chance(0.3 * variety):  # Traffic, engines and ventilation are mostly rumble.
            corner_hz, lift = self.random.uniform(30, 400), 10 ** self.random.uniform(0, 1.5)
            total *= 1 + lift / (1 + (_frequencies(samples) / corner_hz) ** 2)
        if self._chance(0.25 * variety):
            total *= self._room(samples, 1)
        lowest = LOWEST_HZ * samples // SAMPLE_RATE
        total[:lowest] = 0
        if self._chance(0.08 * variety):  # Draughts and doors move the air too slowly to be heard.
            swell = self.random.standard_normal(2 * lowest, np.float32).view(np.complex64)
            swell /= np.arange(2, lowest + 2) ** self.random.uniform(0, 1.5)
            size = np.linalg.norm(total) / np.linalg.norm(swell)
            total[:lowest] = swell * size * 10 ** self.random.uniform(-1, 0.5)
        return total

    def _recorded(self, samples: int) -> Spectrum:
        variety = self._style.variety
        spectrum = self._respeed(self.noise, samples, 0.35 * variety)
        spectrum = spectrum * self._colour(samples, 6 * variety)
        return spectrum.conj() if self._chance(0.1 * variety) else spectrum  # Played backwards.

    def _made_up(self, samples: int) -> Spectrum:
        kinds = [self._coloured, self._babble, self._hum, self._knocks, self._tune]
        return kinds[self.random.choice(5, p=[0.32, 0.3, 0.18, 0.12, 0.08])](samples)

    def _knocks(self, samples: int) -> Spectrum:
        """Keys, dishes, steps and drums: a few short sounds, each struck many times."""
        total = np.zeros(samples, np.float32)
        for _ in range(self.random.integers(1, 5)):
            length = SAMPLE_RATE // 2
            if self._chance(0.5):
                sound = self.noise.excerpt(length, self.random)
            else:
                sound = instruments.ringing(length, self.random)
            instruments.strike(sound, total, self.random)
        return np.asarray(scipy.fft.rfft(total) * self._colour(samples, 8))

    def _tune(self, samples: int) -> Spectrum:
        tune = instruments.tune(samples, self.random)
        return np.asarray(scipy.fft.rfft(tune) * self._colour(samples, 6))

    def _coloured(self, samples: int) -> Spectrum:
        white = self.random.standard_normal(samples + 2, np.float32).view(np.complex64)
        slope = (_frequencies(samples) + 50) ** self.random.uniform(-1.3, 0.2)
        return white * slope * self._colour(samples, 6)

    def _babble(self, samples: int) -> Spectrum:
        crowd = np.zeros(samples, np.float32)
        for _ in range(self.random.integers(4, 14)):
            talker = self.speech.excerpt(samples, self.random)
            crowd += talker * (self.random.uniform(0.4, 1) / (float(talker.std()) + TINY))
        return np.asarray(scipy.fft.rfft(crowd) * self._colour(samples, 5) * self._room(samples, 2))

    def _hum(self, samples: int) -> Spectrum:
        """Steady lines: mains hum, a motor's harmonics, or a lone whine."""
        pitch_hz, count = float(self.random.choice([50, 60, 100, 120])), self.random.integers(1, 40)
        if self._chance(0.3):
            pitch_hz = 40 * 50 ** self.random.random()
        elif self._chance(0.5):
            pitch_hz, count = self.random.uniform(200, 7900), self.random.integers(1, 3)
        lines = np.arange(pitch_hz, SAMPLE_RATE / 2, pitch_hz)[:count]
        spectrum = np.zeros(samples // 2 + 1, np.complex64)
        levels = self.random.standard_normal(2 * len(lines)).view(np.complex128)
        falling = np.arange(1, len(lines) + 1) ** -self.random.uniform(0, 1.5)
        spectrum[(lines * samples / SAMPLE_RATE).astype(int)] = levels * falling
        return spectrum

    def _respeed(self, corpus: Corpus, samples: int, spread: float) -> Spectrum:
        """The spectrum of an excerpt played faster or slower, which makes a new voice or thing."""
        speed = np.exp(self.random.triangular(-spread, 0, spread))
        length = scipy.fft.next_fast_len(int(samples * speed), real=True)
        source = scipy.fft.rfft(corpus.excerpt(length, self.random))
        missing = samples // 2 + 1 - len(source)
        if missing <= 0:
            return np.asarray(source[: samples // 2 + 1])
        # Slowing down empties the top of the band, so it is refilled from just below.
        top = len(source) * 19 // 20
        return np.concatenate([source[:top], source[2 * top - samples // 2 - 1 : top]])

    def _colour(self, samples: int, spread_db: float) -> Floats:
        """A smooth random frequency response."""
        count = self.random.integers(3, 16)
        knots_hz = 40 * (SAMPLE_RATE / 2 / 40) ** (np.arange(count) / (count - 1))
        gains_db = self.random.normal(0, spread_db * self.random.random() ** 0.5, len(knots_hz))
        step = 16  # About 5 Hz, finer than any frame can see.
        curve = np.interp(_frequencies(samples)[::step], knots_hz, 10 ** (gains_db / 20))
        return np.repeat(curve.astype(np.float32), step)[: samples // 2 + 1]

    def _room(self, samples: int, decay_seconds: float) -> Spectrum:
        """A room's response, damped further so that one room gives many."""
        if self.rooms is None:
            response = self.random.standard_normal(SAMPLE_RATE // 2, np.float32) * 0.05
            response *= np.geomspace(1, 1e-3, len(response), dtype=np.float32)
            response[0] = 1
        else:
            response = self.rooms.clip(self.random)
            response = response[max(int(np.argmax(np.abs(response))) - 16, 0) :][:SAMPLE_RATE]
        decay_samples = decay_seconds * SAMPLE_RATE * self.random.uniform(0.1, 1)
        damping = np.exp(-np.arange(len(response), dtype=np.float32) / decay_samples)
        return np.asarray(scipy.fft.rfft(response * damping, samples))

    def _vary_level(self, noise: Floats) -> Floats:
        blocks = len(noise) // BLOCK_SAMPLES
        gains_db = np.zeros(blocks)
        if self._chance(0.3):
            gains_db += self._wander_db(len(noise), 4, 20 if self._chance(0.7) else 4)
        if self._chance(0.12):  # Something is switched on, or off.
            moment = self.random.integers(blocks)
            off = slice(moment) if self._chance(0.7) else slice(moment, None)
            gains_db[off] -= self.random.uniform(10, 50)
        return _apply_gains(noise, 10 ** (gains_db / 20)) if gains_db.any() else noise

    def _wander_db(self, samples: int, spread_db: float, least_blocks: int) -> NDArray[np.float64]:
        """A gain for each block, which changes course at most every `least_blocks`."""
        blocks = samples // BLOCK_SAMPLES
        knots = self.random.normal(
            0, spread_db, self.random.integers(2, blocks // least_blocks + 3)
        )
        return np.interp(np.arange(blocks), np.linspace(0, blocks, len(knots)), knots)

    def _pause(self, voice: Floats) -> Floats:
        """Read speech has few pauses, but calls are half silence and seldom start in mid-word."""
        blocks = len(voice) // BLOCK_SAMPLES
        if self._chance(0.04):
            return np.zeros_like(voice)
        if self._chance(0.4):
            return voice
        level = block_powers(voice)
        wanted = 0 if self._chance(0.4) else self.random.integers(blocks)
        length = int(self.random.triangular(0.03, 0.1, 0.6) * blocks)
        # The pause begins and ends at dips in the level, so no word is cut in half.
        start = wanted and wanted + int(np.argmin(level[wanted : wanted + 30]))
        end = min(start + length, blocks - 1)
        end += int(np.argmin(level[end : end + 30]))
        gains = np.ones(blocks)
        gains[start:end] = 0
        return _apply_gains(voice, gains)

    def _room_tone(self, samples: int) -> Floats:
        """No clean recording is silent. A model that aims for silence gates breaths and endings."""
        tone = self._room_tones[self.random.integers(len(self._room_tones))]
        return np.resize(tone, samples) * np.float32(10 ** (self.random.uniform(-60, -35) / 20))

    def _record(self, mixture: Floats, voice: Floats) -> tuple[Floats, Floats]:
        """The faults of real recordings: clipping, coarse samples and muting."""
        if self._chance(0.05):
            limit = float(np.abs(mixture).max()) * self.random.uniform(0.1, 0.8)
            # The clipping is not noise to remove, so the speech gets the same gain.
            gain = np.minimum(1, limit / (np.abs(mixture) + TINY))
            mixture, voice = mixture * gain, voice * gain
        if self._chance(0.1):
            step = 10 ** self.random.uniform(-3.5, -1.3)
            mixture = (np.round(mixture / step) * step).astype(np.float32)
        elif self._chance(0.05):
            mixture = _mu_law(mixture, self.random.uniform(1, 10))
        if self._chance(0.04):
            start = 0 if self._chance(0.5) else self.random.integers(len(mixture))
            muted = slice(start, start + self.random.integers(SAMPLE_RATE))
            mixture[muted] = voice[muted] = 0
        return mixture.astype(np.float32, copy=False), voice.astype(np.float32, copy=False)


def active_power(samples: Floats) -> float:
    """Mean power of the 10 ms blocks that are within 20 dB of the mean, so pauses do not count."""
    powers = block_powers(samples)
    return float(powers[powers >= powers.mean() / 100].mean())


def block_powers(samples: Floats) -> Floats:
    blocks = samples[: len(samples) - len(samples) % BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES)
    return np.asarray(np.einsum("bi,bi->b", blocks, blocks) / BLOCK_SAMPLES)


def _apply_gains(samples: Floats, block_gains: NDArray[Any]) -> Floats:
    """Scale each 10 ms block, gliding from the gain of the block before."""
    gains = block_gains.astype(np.float32)[:, None]
    before = np.concatenate([gains[:1], gains[:-1]])
    glide = before + (gains - before) * np.linspace(0, 1, BLOCK_SAMPLES, dtype=np.float32)
    return np.asarray(samples * glide.ravel())


def _mu_law(samples: Floats, headroom: float) -> Floats:
    """Round as a telephone does, with full scale `headroom` times the peak."""
    step, unit = np.log(256) / 127, float(np.abs(samples).max()) * headroom / 255 + TINY
    codes = np.round(np.log1p(np.abs(samples) / unit) / float(step))
    return np.asarray(np.copysign(np.expm1(codes * float(step)) * unit, samples))


@lru_cache(16)
def _frequencies(samples: int) -> Floats:
    return np.arange(samples // 2 + 1, dtype=np.float32) * np.float32(SAMPLE_RATE / samples)
