"""A stream, which is only state, and the batching that steps many of them together."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from voxsieve.streaming import framing, shaping
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.engine import FRAMES_PER_STEP, Engine, State, delay_through, filterbank_for
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.samples import Audio, count_channels, from_floats, to_floats
from voxsieve.streaming.spec import Spec

SMALLEST_BATCH = 16

_Kind = tuple[int, int, Engine, object, int]  # Frames, channels, engine, dtype and dimensions.


class Stream:
    """One live recording on its way through a model. Use it from one thread at a time.

    Attributes:
        delay_samples: How late the output is, exactly.
        hop_samples: The length of a frame.
    """

    def __init__(self, engine: Engine, max_reduction_db: float, whole_frames: bool) -> None:
        self._engine = engine
        self._whole_frames = whole_frames
        self.hop_samples = engine.hop_samples
        self._slack = 0 if whole_frames else framing.slack(engine.hop_samples)
        self.delay_samples = engine.delay_samples + self._slack
        self._layout: tuple[tuple[int, ...], np.dtype[Any]] = ((), np.dtype(np.float32))
        self.reset()
        self.max_reduction_db = max_reduction_db

    def reset(self) -> None:
        """Forget all audio, and keep the settings."""
        self._state: State | None = None  # Made by the first chunk, which gives the channels.
        self._channels = 0
        self._waiting = 0

    @property
    def max_reduction_db(self) -> float:
        """The most that any sound is turned down. Set it at any time: it glides, with no click."""
        return self._max_reduction_db

    @max_reduction_db.setter
    def max_reduction_db(self, decibels: float) -> None:
        self._floor = shaping.floor_for(decibels)
        self._max_reduction_db = decibels
        if self._state:
            self._state.shaping[:, shaping.WANTED] = self._floor

    @property
    def speech_probability(self) -> float:
        """How likely it is that someone speaks in the latest frame, in any channel."""
        return float(self._state.speech_probability.max()) if self._state else 0.0

    def process(self, chunk: Audio) -> Audio:
        """Return speech of the same shape and dtype as `chunk`, `delay_samples` late."""
        channels = self._admit(chunk)
        return _advance([self], [chunk], to_floats(chunk.reshape(-1, channels)))[0]

    def flush(self) -> Audio:
        """Return the last `delay_samples` of speech. The next chunk starts a new recording."""
        trailing_shape, dtype = self._layout
        if self._state is None:
            return np.zeros((self.delay_samples, *trailing_shape), dtype)
        # Holding the last sample, unlike zeros, makes no click in a recording with an offset.
        held = self._state.framing[:, : self._waiting] if self._waiting else self._state.shaping
        length = self.delay_samples + -self.delay_samples % self.hop_samples
        padding = np.repeat(held[:, -1:], length, axis=1)
        like = np.empty((length, *trailing_shape), dtype)
        tail = _advance([self], [like], padding)[0][: self.delay_samples]
        self.reset()
        return tail

    def _admit(self, chunk: Audio) -> int:
        """Check that a chunk fits this stream, changing nothing, and return its channel count."""
        channels = count_channels(chunk)
        if channels != self._channels and self._channels and len(chunk):
            raise InputError(
                f"this stream has {self._channels} channel(s), but the chunk has {channels}. "
                "Call reset() to start another recording."
            )
        if self._whole_frames and len(chunk) % self.hop_samples:
            raise InputError(
                f"with whole_frames=True a chunk must be a multiple of {self.hop_samples} samples "
                f"long, not {len(chunk)}."
            )
        return channels

    def _start(self, channels: int) -> State:
        self._channels = channels
        self._state = self._engine.split(np.zeros((channels, self._engine.state_size), np.float32))
        self._state.shaping[:, : shaping.SETTINGS_SIZE] = self._floor
        return self._state


def delay_ms(spec: Spec) -> float:
    """How late a stream is at a model's own rate. It builds no features, which may compile."""
    filterbank = filterbank_for(spec, spec.sample_rate)
    samples = delay_through(spec, filterbank) + framing.slack(filterbank.hop_samples)
    return 1000 * samples / spec.sample_rate


def process_many(streams: Iterable[Stream], chunks: Iterable[Audio]) -> list[Audio]:
    """Give each stream its chunk, as `process` does, at a fraction of the cost.

    Streams share a step when they have the same model, rate and kind of array, and their chunks
    finish as many frames. If one chunk is refused, no stream moves.
    """
    streams, chunks = list(streams), list(chunks)
    if len(streams) != len(chunks):
        raise InputError(f"got {len(streams)} streams but {len(chunks)} chunks.")
    if not set(map(type, streams)) <= {Stream}:
        raise InputError("the first argument must hold streams, from model.stream().")
    if len(set(streams)) != len(streams):
        raise InputError("a stream appears twice. Join its chunks, or call again.")
    batches = []
    for (frames, channels, *_), group in _group(streams, chunks).items():
        # A batch that fits one step keeps its state in the cache from frame to frame.
        size = max(FRAMES_PER_STEP // max(frames * channels, 1), SMALLEST_BATCH)
        for start in range(0, len(group), size):
            indices = group[start : start + size]
            batch = [chunks[index] for index in indices]
            joined = np.concatenate(batch).reshape(-1, channels)
            batches.append((indices, batch, to_floats(joined)))
    results = chunks.copy()
    for indices, batch, samples in batches:
        outputs = _advance([streams[index] for index in indices], batch, samples)
        for index, output in zip(indices, outputs, strict=True):
            results[index] = output
    return results


def _group(streams: list[Stream], chunks: list[Audio]) -> dict[_Kind, list[int]]:
    """Check the chunks, and return the indices of those that can share a step."""
    groups: dict[_Kind, list[int]] = {}
    group: list[int] = []
    checked: object = None
    for index, (stream, chunk) in enumerate(zip(streams, chunks, strict=True)):
        # Neighbours are mostly alike in all that is checked here, and then share the answer.
        form = isinstance(chunk, np.ndarray) and (chunk.shape, chunk.dtype)
        case = (form, stream._engine, stream._waiting, stream._channels, stream._slack)
        if case != checked:
            checked, channels = case, stream._admit(chunk)
            frames = (stream._waiting + len(chunk)) // stream.hop_samples if len(chunk) else -1
            kind = (frames, channels, stream._engine, chunk.dtype, chunk.ndim)
            group = groups.setdefault(kind, [])
        group.append(index)
    return groups


def _advance(streams: list[Stream], chunks: list[Audio], samples: Floats) -> list[Audio]:
    """Step streams whose `chunks`, end to end in `samples`, finish the same number of frames."""
    engine, hop = streams[0]._engine, streams[0].hop_samples
    channels, total = samples.shape
    layout = (chunks[0].shape[1:], chunks[0].dtype)
    if total == 0:
        for stream in streams:
            stream._layout = stream._layout if stream._state else layout
        return [chunk.copy() for chunk in chunks]
    count = (streams[0]._waiting + len(chunks[0])) // hop
    states: list[State] = []
    lines: list[int] = []
    for stream, chunk in zip(streams, chunks, strict=True):
        states.append(stream._state or stream._start(channels))
        length, waiting = len(chunk), stream._waiting
        lines += length, waiting, stream._slack - waiting
        stream._waiting = (waiting + length) % hop
        stream._layout = layout
    plan = np.array(lines, np.int64).reshape(-1, 3)
    alone = len(states) == 1
    state = states[0] if alone else engine.split(np.concatenate([own.rows for own in states]))

    frames = np.empty((count, len(state.rows), hop), np.float32)
    framing.cut(samples, plan, state.framing, frames)
    out = np.empty_like(samples)
    framing.join(samples, plan, state.framing, engine.run(frames, state), out)

    audio = from_floats(out, layout[1]).reshape(total, *layout[0])
    if alone:
        return [audio]
    for own, rows in zip(states, state.rows.reshape(len(states), channels, -1), strict=True):
        own.rows[...] = rows
    return [audio[start:end] for start, end in pairwise(accumulate(lines[::3], initial=0))]
