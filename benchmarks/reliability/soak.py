"""Run one stream through hours of hard audio, and see whether it still scores as it did.

Each round is one minute of noisy speech, which is scored, and then the ordeals. The scored minute
is the same every time, so only the stream's state can change its score.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

import voxsieve
from voxsieve.models import synthesis
from voxsieve.models.corpus import SAMPLE_RATE, list_recordings
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.media.reader import read_audio

MINUTE = 60 * SAMPLE_RATE
SNR_DB = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--cpu-minutes", type=float, default=np.inf, help="stop sooner")
    parser.add_argument("--speech", type=Path, help="16 kHz files (default: a synthesized voice)")
    arguments = parser.parse_args()
    speech, noise = _speech(arguments.speech), synthesis.noise(60, SAMPLE_RATE)
    noisy = speech + noise * (speech.std() / noise.std() / 10 ** (SNR_DB / 20))
    stream = voxsieve.load(arguments.model).stream(SAMPLE_RATE)
    stream.process(noisy[:SAMPLE_RATE])  # Compiles the engine.
    stream.reset()

    random, rounds, samples = np.random.default_rng(0), [], 0
    deadline = time.process_time() + 60 * arguments.cpu_minutes
    while True:
        started = time.process_time()
        out = stream.process(noisy)[stream.delay_samples :]
        seconds, megabytes = time.process_time() - started, psutil.Process().memory_info().rss / 1e6
        rounds.append((_snr_db(speech[: len(out)], out), seconds, megabytes))
        samples += len(noisy)
        if samples >= 60 * arguments.hours * MINUTE or time.process_time() > deadline:
            break
        for audio in _ordeals(noisy, random):
            out = stream.process(audio)
            if not (np.isfinite(out).all() and 0 <= stream.speech_probability <= 1):
                raise SystemExit(f"not finite after {samples / MINUTE:.0f} minutes")
            samples += len(audio)

    scores, seconds, megabytes = np.transpose(rounds)
    print(f"{arguments.model}: {samples / MINUTE / 60:.2f} hours, {len(rounds)} scored minutes")
    print(f"SNR, dB: in {SNR_DB}, first {scores[0]:.2f}, second {scores[1]:.2f}, ", end="")
    print(f"last {scores[-1]:.2f}, lowest {scores.min():.2f}")
    print(f"CPU seconds a minute: first {seconds[0]:.2f}, last {seconds[-1]:.2f}")
    print(f"Memory, MB: second {megabytes[1]:.0f}, last {megabytes[-1]:.0f}")


def _speech(path: Path | None) -> Floats:
    if path is None:
        return synthesis.speech(60, SAMPLE_RATE)
    clips = [read_audio(file) for file in list_recordings(path)]
    if {rate for _, rate in clips} != {SAMPLE_RATE}:
        raise SystemExit(f"error: {path} must hold 16 kHz recordings.")
    return np.resize(np.concatenate([audio[:, 0] for audio, _ in clips]), MINUTE)


def _ordeals(noisy: Floats, random: np.random.Generator) -> Iterator[Floats]:
    """A minute each, in a new order every round."""
    gains = 10 ** (random.uniform(-80, 30, 60).astype(np.float32) / 20)
    ordeals = [
        np.zeros(MINUTE, np.float32),
        random.random(MINUTE, np.float32) * 2 - 1,
        np.clip(noisy * np.repeat(gains, SAMPLE_RATE), -1, 1),
        noisy * np.float32(1e-7),
    ]
    return (ordeals[index] for index in random.permutation(len(ordeals)))


def _snr_db(speech: Floats, out: Floats) -> float:
    return float(10 * np.log10(np.square(speech).sum() / np.square(out - speech).sum()))


if __name__ == "__main__":
    main()
