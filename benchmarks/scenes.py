"""The scoreboard's fixed sets. Each is scored as clips of 9 s, which is DNSMOS's window."""

import zlib
from typing import NamedTuple

import numpy as np
import soxr
from sounds import EVERYDAY, STEADY, Sounds, dishes, excerpt, mix, reverberate

from voxsieve.models import synthesis
from voxsieve.models.corpus import SAMPLE_RATE
from voxsieve.models.pairs import Pair
from voxsieve.streaming.encodings import ENCODINGS

CLIP_SECONDS = 9
SAMPLES = CLIP_SECONDS * SAMPLE_RATE
CLIPS = 8
OPENINGS = 72  # Four clips of half seconds.
SNRS_DB = [0, 5, 10]


class Set(NamedTuple):
    """Each pair is a fresh stream. The `kept` part of each is scored."""

    pairs: list[Pair]
    kept: slice = slice(None)

    def clips(self, recordings):
        joined = np.concatenate([recording[self.kept] for recording in recordings])
        return joined.reshape(-1, CLIP_SECONDS * self.pairs[0].sample_rate)


def build(name, sounds):
    return SETS[name](sounds, np.random.default_rng(zlib.crc32(name.encode())))


def each_clip(scene, sample_rate=SAMPLE_RATE):
    """Make a set from a function that returns one `(clean, noisy)`. The talkers take turns."""

    def make(sounds, random):
        first, pairs = random.integers(len(sounds.talkers)), []
        for turn in range(CLIPS):
            talker = (first + turn) % len(sounds.talkers)
            speech = excerpt(sounds.talkers[talker], SAMPLES, random)
            sides = scene(Take(sounds, random, turn, talker, speech))
            pairs.append(Pair(f"clip {turn}", *sides, sample_rate))
        return Set(pairs)

    return make


class Take(NamedTuple):
    """What one clip is made from."""

    sounds: Sounds
    random: np.random.Generator
    turn: int
    talker: int
    speech: np.ndarray

    def against(self, noise):
        return mix(self.speech, noise, SNRS_DB[self.turn % len(SNRS_DB)])

    def everyday(self):
        return self.sounds.everyday(self.turn, self.talker, SAMPLES, self.random)


def chatter(take):
    return take.against(take.sounds.chatter(take.talker, SAMPLES, take.random))


def clatter(take):
    kind = ["keyboard_typing", "dishes", "dog", "keyboard_typing"][take.turn % 4]
    if kind == "dishes":
        return take.against(dishes(SAMPLES, take.random))
    return take.against(take.sounds.recorded(kind, SAMPLES, take.random))


def music(take):
    return take.against(take.sounds.music(SAMPLES, take.random))


def television(take):
    return mix(take.speech, take.sounds.television(take.talker, SAMPLES, take.random), 10)


def second_talker(take):
    other = take.sounds.other_talker(take.talker, SAMPLES, take.random)
    return mix(take.speech, reverberate(other, 0.4, 0, take.random), 12)


def loud_noise(take):
    return mix(take.speech, take.everyday(), -5)


def reverberant(take):
    """The reference keeps its reverberation, as in the DNS Challenge."""
    rt60_seconds, direct_db = take.random.uniform(0.4, 0.9), take.random.uniform(-3, 6)
    speech = reverberate(take.speech, rt60_seconds, direct_db, take.random)
    return mix(speech, reverberate(take.everyday(), rt60_seconds, -6, take.random), 10)


def telephone(take):
    clean, noisy = (soxr.resample(x, SAMPLE_RATE, 8_000) for x in take.against(take.everyday()))
    mulaw = ENCODINGS["mulaw"]
    return clean, mulaw.decode(mulaw.encode(_int16(noisy))) / np.float32(32768)


def full_band(take):
    talkers = take.sounds.full_band_talkers()
    speech = excerpt(talkers[take.turn % len(talkers)], 3 * SAMPLES, take.random)
    noise = [
        synthesis.noise(CLIP_SECONDS, 48_000, take.turn),
        dishes(3 * SAMPLES, take.random, 48_000),
        take.random.standard_normal(3 * SAMPLES),
        soxr.resample(take.sounds.chatter(take.talker, SAMPLES, take.random), SAMPLE_RATE, 48_000),
    ][take.turn // 2 % 4]
    return take._replace(speech=speech).against(noise)


def clipped(take):
    """One sample in fifty is at full scale. The reference is not clipped."""
    clean, noisy = mix(take.speech, take.everyday(), 10)
    gain = 1 / np.quantile(np.abs(noisy), 0.98)
    return clean * gain, np.clip(noisy * gain, -1, 1)


def very_quiet(take):
    """Speech at -60 dB of full scale, in 16 bits."""
    clean, noisy = take.against(take.everyday())
    return clean / 50, _int16(noisy / 50) / np.float32(32768)


def clean_speech(take):
    clean, _ = mix(take.speech, take.speech, 100)
    return clean, clean


def first_half_second(sounds, random):
    """Streams that open 50 ms before a sentence. Their first half seconds are joined."""
    sentences = [
        (talker, own) for talker, all_own in enumerate(sounds.sentences) for own in all_own
    ]
    half, pairs = SAMPLE_RATE // 2, []
    for turn in range(OPENINGS):
        talker, sentence = sentences[turn % len(sentences)]
        onset = np.argmax(np.abs(sentence) > np.abs(sentence).max() / 10)
        speech = sentence[max(onset - SAMPLE_RATE // 20, 0) :][: half + SAMPLE_RATE // 10]
        noise = sounds.everyday(random.integers(len(EVERYDAY)), talker, SAMPLES, random)
        start = np.argmax(np.abs(noise) > 1)  # Some noises open with silence.
        sides = mix(speech, np.roll(noise, -start)[: len(speech)], random.choice(SNRS_DB))
        pairs.append(Pair(f"stream {turn}", *sides, SAMPLE_RATE))
    return Set(pairs, slice(half))


def after_ten_minutes(sounds, random):
    """One stream: ten minutes beside a faint fan, then a loud new noise in each clip."""
    before = 600 * SAMPLE_RATE
    talk = np.resize(np.concatenate(sounds.talkers), before)
    parts = [mix(talk, np.resize(synthesis.noise(60, SAMPLE_RATE), before), 20)]
    for turn in range(CLIPS):
        speech = excerpt(sounds.talkers[turn % len(sounds.talkers)], SAMPLES, random)
        parts.append(mix(speech, sounds.recorded(STEADY[turn % len(STEADY)], SAMPLES, random), 5))
    return Set([Pair("call", *np.concatenate(parts, axis=1), SAMPLE_RATE)], slice(before, None))


def _int16(audio):
    return np.round(audio * 32768).clip(-32768, 32767).astype(np.int16)


SETS = {
    "Chatter": each_clip(chatter),
    "Keyboards, dishes, dogs": each_clip(clatter),
    "Music": each_clip(music),
    "Television": each_clip(television),
    "Second talker": each_clip(second_talker),
    "-5 dB": each_clip(loud_noise),
    "Reverberant": each_clip(reverberant),
    "8 kHz µ-law": each_clip(telephone, 8_000),
    "48 kHz": each_clip(full_band, 48_000),
    "Clipped": each_clip(clipped),
    "Very quiet": each_clip(very_quiet),
    "Clean": each_clip(clean_speech),
    "First half second": first_half_second,
    "After ten minutes": after_ten_minutes,
}
