"""`speech_probability` beside Silero VAD and WebRTC's: as a gate, and to end a turn."""

from importlib.metadata import distribution
from typing import NamedTuple

import numpy as np
from peers import session
from scipy.ndimage import binary_closing, maximum_filter1d
from sounds import EVERYDAY, mix

from voxsieve.models.corpus import SAMPLE_RATE

HOP = SAMPLE_RATE // 100  # Everything below counts frames of 10 ms.
PAUSE_FRAMES = 200
BRIDGED_FRAMES = 20  # A shorter gap is part of the speech around it.
COLLAR_FRAMES = 20  # A detector may stay on this long after speech without a false alarm.
SILENCE_FRAMES = 50  # An agent ends the turn after this long with no speech.
SPEECH_RANGE_DB = 30  # Under the sentence's loud frames.
THRESHOLD = 0.5


class Call(NamedTuple):
    audio: np.ndarray
    speaking: np.ndarray
    turns: list[tuple[int, int]]  # The first and last frame of speech in each sentence.


class Outcome(NamedTuple):
    missed: float  # The share of speech frames.
    false_alarms: float  # The share of frames in pauses.
    balanced: float  # The larger of those two, at the threshold that makes it least.
    onset_ms: float  # Medians over the sentences.
    release_ms: float
    turns_ended: float  # The share that end within a second of the last word, and not before it.


def build(sounds, snr_db):
    """Two calls in each noise: one talker's sentences, with two seconds around each."""
    calls = []
    for turn in range(2 * len(EVERYDAY)):
        talker = turn % len(sounds.sentences)
        parts, labels, turns = [], [], []
        for sentence in sounds.sentences[talker]:
            frames = sentence[: len(sentence) // HOP * HOP].reshape(-1, HOP)
            spoken = np.pad(_label(frames), (PAUSE_FRAMES, 0))
            turns.append(tuple(sum(map(len, labels)) + np.flatnonzero(spoken)[[0, -1]]))
            parts.append(np.pad(frames.ravel(), (PAUSE_FRAMES * HOP, 0)))
            labels.append(spoken)
        speech = np.pad(np.concatenate(parts), (0, PAUSE_FRAMES * HOP))
        noise = sounds.everyday(turn, talker, len(speech), np.random.default_rng(turn))
        clean, noisy = mix(speech, noise, snr_db or 0)
        speaking = np.pad(np.concatenate(labels), (0, PAUSE_FRAMES))
        calls.append(Call(clean if snr_db is None else noisy, speaking, turns))
    return calls


def _label(frames):
    power = frames.var(axis=1)
    loud = power > np.quantile(power, 0.95) * 10 ** (-SPEECH_RANGE_DB / 10)
    return loud | binary_closing(loud, np.ones(BRIDGED_FRAMES))


def judge(detector, calls):
    """`detector` gives, for each frame, the answer that a live caller has once it is heard."""
    in_speech, in_pauses, onsets, releases, ended = [], [], [], [], []
    for call in calls:
        answers = detector(call.audio)
        on = answers >= THRESHOLD
        in_speech.extend(answers[call.speaking])
        in_pauses.extend(answers[~_lately(call.speaking, COLLAR_FRAMES + 1)])
        in_turn = _lately(on, SILENCE_FRAMES)
        truly_in_turn = _lately(call.speaking, SILENCE_FRAMES // 2)
        for first, last in call.turns:
            onsets.append(1 + _first(on[first:last]))
            releases.append(1 + _first(~on[last + 1 : last + PAUSE_FRAMES]))
            heard = slice(first + onsets[-1], last)
            cut_off = (truly_in_turn[heard] & ~in_turn[heard]).any() or not on[heard].any()
            ended.append(not cut_off and not in_turn[last : last + 100].all())
    thresholds = np.append(THRESHOLD, in_speech)
    missed = np.searchsorted(np.sort(in_speech), thresholds) / len(in_speech)
    false_alarms = 1 - np.searchsorted(np.sort(in_pauses), thresholds) / len(in_pauses)
    return Outcome(
        missed[0],
        false_alarms[0],
        np.maximum(missed, false_alarms).min(),
        10 * np.median(onsets),
        10 * np.median(releases),
        np.mean(ended),
    )


def _lately(flags, frames):
    """Whether any of the last `frames` is set."""
    return maximum_filter1d(flags, frames, origin=(frames - 1) // 2, mode="constant")


def _first(flags):
    return np.argmax(np.append(flags, True))


def ours(model):
    def detect(audio):
        stream, answers = model.stream(SAMPLE_RATE), []
        for chunk in audio.reshape(-1, HOP):
            stream.process(chunk)
            answers.append(stream.speech_probability)
        return np.array(answers)

    return detect


def silero(audio):
    """Its graph takes 32 ms, behind the 4 ms before them."""
    network = session(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx"))
    padded, state, answers = np.pad(audio, (64, 0)), np.zeros((2, 1, 128), np.float32), [0]
    for start in range(0, len(audio) - 511, 512):
        feed = {"input": padded[None, start : start + 576], "sr": np.array(SAMPLE_RATE)}
        answer, state = network.run(None, {**feed, "state": state})
        answers.append(answer.item())
    return np.array(answers)[np.arange(HOP, len(audio) + 1, HOP) // 512]


def webrtc(audio):
    import webrtcvad

    detector = webrtcvad.Vad(3)  # Its strictest mode.
    frames = (audio * 32767).astype(np.int16).reshape(-1, HOP)
    return np.array([detector.is_speech(frame.tobytes(), SAMPLE_RATE) for frame in frames])


PEERS = {"Silero VAD": silero, "WebRTC VAD": webrtc}
