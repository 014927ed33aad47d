"""The engine's share of the work. It touches no session, so it can run on any thread."""

from dataclasses import dataclass

import numpy as np

from voxsieve.streaming.aligned import AlignedStream
from voxsieve.streaming.engine import FRAMES_PER_STEP
from voxsieve.streaming.samples import Audio
from voxsieve.streaming.stream import process_many

Separated = tuple[Audio, Audio]


@dataclass(slots=True)
class Step:
    """Whole frames for one stream, or the last samples of its recording."""

    aligned: AlignedStream
    sample_rate: int
    chunk: Audio
    is_last: bool = False


def run_steps(steps: list[Step]) -> list[Separated | Exception]:
    """Return each step's `(speech, rest)`, or the fault that it met."""
    # Each batch is one step of the engine, so a batch that fails has moved none of its streams.
    groups: dict[object, list[int]] = {}
    for index, step in enumerate(steps):
        key = index if step.is_last else (step.sample_rate, len(step.chunk), step.chunk.itemsize)
        groups.setdefault(key, []).append(index)
    results: dict[int, Separated | Exception] = {}
    for group in groups.values():
        first = steps[group[0]]
        frames = max(len(first.chunk) // first.aligned.stream.hop_samples, 1)
        size = max(FRAMES_PER_STEP // frames, 1)
        for start in range(0, len(group), size):
            batch = group[start : start + size]
            results.update(zip(batch, _run_batch([steps[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(steps))]


def _run_batch(steps: list[Step]) -> list[Separated | Exception]:
    try:
        if steps[0].is_last:
            return [_finish(steps[0].aligned, steps[0].chunk)]
        lates = process_many([step.aligned.stream for step in steps], [s.chunk for s in steps])
    except Exception as fault:
        if len(steps) == 1:
            return [fault]
        half = len(steps) // 2  # Halving finds the one at fault with the least delay to the rest.
        return _run_batch(steps[:half]) + _run_batch(steps[half:])
    return [step.aligned.align(step.chunk, late) for step, late in zip(steps, lates, strict=True)]


def _finish(aligned: AlignedStream, chunk: Audio) -> Separated:
    """Fill the last frame as `Stream.flush` does, so that the tail is that of `denoise`."""
    padding = -len(chunk) % aligned.stream.hop_samples
    pairs = aligned.process(np.append(chunk, chunk[-1:].repeat(padding))), aligned.flush()
    speech, rest = (np.concatenate(parts) for parts in zip(*pairs, strict=True))
    return speech[: len(speech) - padding], rest[: len(rest) - padding]
