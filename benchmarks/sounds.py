"""Talkers, noises and rooms that no bundled model was trained on."""

from functools import cache
from itertools import groupby

import numpy as np
import scipy.signal
import soxr

from voxsieve.models.corpus import SAMPLE_RATE, list_recordings, read_mono
from voxsieve.models.mixing import active_power
from voxsieve.streaming.media.reader import read_audio

SPEECH_RMS = 0.05  # -26 dB of full scale, the usual level of a call.
CONDITIONS = {"Clean": None, "15 dB": 15, "5 dB": 5, "0 dB": 0}
HELD_OUT_FOLD = "5-*"
STEADY = ["vacuum_cleaner", "washing_machine", "rain", "engine", "train", "airplane", "wind"]
EVERYDAY = ["chatter", "vacuum_cleaner", "keyboard_typing", "rain", "music", "engine", "dog",
            "washing_machine"]  # fmt: skip
STREET = ["footsteps", "car_horn", "engine", "door_wood_knock", "coughing", "can_opening"]

read = cache(read_mono)


class Sounds:
    """Draws noises at unit power. Each `random` is seeded by its caller, so sets are fixed."""

    def __init__(self, dev, esc50, music):
        self.dev, self.esc50, self.songs = dev, esc50, list_recordings(music)
        self.sentences = [list(map(read, files)) for files in by_talker(dev / "speech")]
        self.talkers = [unit(np.concatenate(sentences)) for sentences in self.sentences]

    def full_band_talkers(self):
        talkers = by_talker(self.dev / "speech48k")
        return [np.concatenate([read_audio(file)[0][:, 0] for file in own]) for own in talkers]

    def recorded(self, kind, samples, random):
        """Clips of one class of ESC-50, end to end."""
        clips = list_recordings(self.esc50 / kind)
        clips = random.permutation([clip for clip in clips if clip.match(HELD_OUT_FOLD)])
        return unit(np.resize(np.concatenate([unit(read(clip)) for clip in clips]), samples))

    def music(self, samples, random):
        return excerpt(read(self.songs[random.integers(len(self.songs))]), samples, random)

    def other_talker(self, talker, samples, random):
        other = (talker + random.integers(1, len(self.talkers))) % len(self.talkers)
        return excerpt(self.talkers[other], samples, random)

    def chatter(self, talker, samples, random):
        """Ten far voices in a hall, over the sounds of a public place."""
        voices = sum(self.other_talker(talker, samples, random) for _ in range(10))
        things = self.recorded(random.choice(STREET), samples, random)
        return reverberate(unit(voices) + 0.4 * things, random.uniform(0.6, 1.2), -10, random)

    def television(self, talker, samples, random):
        show = self.other_talker(talker, samples, random) + 0.5 * self.music(samples, random)
        loudspeaker = scipy.signal.butter(2, (200, 5000), "band", fs=SAMPLE_RATE, output="sos")
        return reverberate(scipy.signal.sosfilt(loudspeaker, show), 0.5, -3, random)

    def everyday(self, turn, talker, samples, random):
        """One of the common noises, by turns."""
        match EVERYDAY[turn % len(EVERYDAY)]:
            case "chatter":
                return self.chatter(talker, samples, random)
            case "music":
                return self.music(samples, random)
            case kind:
                return self.recorded(kind, samples, random)


def by_talker(folder):
    """LibriSpeech's and TSP's file names both begin with the talker."""
    groups = groupby(list_recordings(folder), lambda file: file.name.split("-")[0][:4])
    return [list(files) for _, files in groups]


def unit(audio):
    return (audio / np.sqrt(active_power(audio))).astype(np.float32)


def excerpt(audio, samples, random):
    return unit(np.resize(np.roll(audio, -random.integers(len(audio))), samples))


def mix(speech, noise, snr_db):
    """Return `(clean, noisy)`. The ratio counts only the time in which each is active."""
    clean = unit(speech) * np.float32(SPEECH_RMS)
    noisy = clean + unit(noise) * np.float32(SPEECH_RMS * 10 ** (-snr_db / 20))
    headroom = np.float32(min(1, 0.99 / np.abs(noisy).max()))
    return clean * headroom, noisy * headroom


def reverberate(audio, rt60_seconds, direct_db, random):
    """A direct sound `direct_db` above a diffuse tail, whose treble dies twice as fast."""
    time = np.arange(int(rt60_seconds * SAMPLE_RATE)) / SAMPLE_RATE
    white = random.standard_normal(len(time)) * (time > 0.004)
    bass = scipy.signal.lfilter(*scipy.signal.butter(1, 2500, fs=SAMPLE_RATE), white)
    decay = 10 ** (-3 * time / rt60_seconds)
    response = bass * decay + (white - bass) * decay**2
    response /= np.linalg.norm(response)
    response[0] = 10 ** (direct_db / 20)
    return unit(scipy.signal.fftconvolve(audio, response)[: len(audio)])


def dishes(samples, random, sample_rate=SAMPLE_RATE):
    """Three knocks a second, each of which rings a few modes of a plate or a spoon."""
    rate = 48_000
    time = np.arange(rate // 2) / rate
    total = np.zeros(samples * rate // sample_rate + len(time))
    for start in random.integers(len(total) - len(time), size=3 * samples // sample_rate):
        hz = np.exp(random.uniform(np.log(900), np.log(14_000), (8, 1)))
        modes = np.sin(2 * np.pi * hz * time) * np.exp(-time / random.uniform(0.01, 0.08, (8, 1)))
        knock = 2 * random.standard_normal(len(time)) * np.exp(-time / 0.003)
        total[start : start + len(time)] += random.uniform(0.2, 1) * (modes.sum(axis=0) + knock)
    return unit(soxr.resample(total, rate, sample_rate)[:samples])
