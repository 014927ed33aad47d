"""One stream's side of the protocol: messages in, steps out, replies back. No I/O and no clock."""

import json
import math
from collections import deque
from dataclasses import asdict

import numpy as np

from voxsieve.server.protocol import MAX_TEXT_BYTES, Command, StreamOptions, parse_command
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.steps import Step
from voxsieve.streaming.aligned import AlignedStream
from voxsieve.streaming.encodings import ENCODINGS
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model
from voxsieve.streaming.samples import Audio, to_floats

FRAMES_PER_EVENT = 2  # A stream knows only its latest probability, so steps are kept this short.


class Session:
    """Give it messages while it `wants` them, then `take` a step, run it, and `answer` with it.

    Attributes:
        outbox: Messages for the client, in order. Whoever sends them clears it.
        has_ended: Whether the last sample has been answered.
    """

    def __init__(self, options: StreamOptions, model: Model) -> None:
        try:
            stream = model.stream(
                options.sample_rate, max_reduction_db=options.max_reduction_db, whole_frames=True
            )
        except InputError as error:
            raise Refusal(Cause.BAD_SETTINGS, f"bad sample_rate: {error}") from error
        self.options = options
        self.samples_in = self.samples_out = 0
        self.has_ended = self.was_cut_short = False
        self._default_reduction_db = model.spec.max_reduction_db
        self._aligned = AlignedStream(stream, with_rest=options.output != "speech")
        self._encoding = ENCODINGS[options.encoding]
        self._frame_bytes = stream.hop_samples * self._encoding.sample_bytes
        self._input = bytearray()
        self._text = b""
        self._command: Command | None = None  # It waits for the audio that came before it.
        self._heard_end = False

        channels = 2 if options.output == "both" else 1
        delay_samples = stream.delay_samples + stream.hop_samples  # A frame must fill first.
        self._echo = None
        if options.reply == "each":
            silence = np.zeros(delay_samples * channels, self._encoding.dtype)
            self._echo = _EqualReplies(self._encoding.encode(silence), channels)
        reduction = stream.max_reduction_db
        ready = asdict(options) | {
            "max_reduction_db": None if math.isinf(reduction) else reduction,
            "channels": channels,
            "frame_samples": stream.hop_samples,
            "delay_samples": delay_samples,
            "delay_ms": 1000 * delay_samples / options.sample_rate,
        }
        self.outbox: list[bytes | str] = [json.dumps({"type": "ready"} | ready)]

    @property
    def queued_bytes(self) -> int:
        return len(self._input) + (len(self._echo.output) if self._echo else 0)

    @property
    def has_work(self) -> bool:
        """Whether `take` would do something with no further message."""
        return len(self._input) >= self._frame_bytes or bool(self._command) or self.was_cut_short

    def wants(self, frames: int) -> bool:
        """Whether another message is needed to fill a step of this many frames."""
        return self._command is None and len(self._input) < frames * self._frame_bytes

    def receive_audio(self, data: bytes, ends_message: bool = True) -> None:
        if self._heard_end:
            raise Refusal(Cause.BAD_DATA, "audio came after end. Use flush to keep a stream open.")
        known_bytes = len(self._input)
        self._input += data
        if self.options.encoding == "f32le":
            self._check_floats(known_bytes)
        if self._echo:
            self._echo.owe(len(data), ends_message)
            self.outbox += self._echo.due()

    def receive_text(self, data: bytes, ends_message: bool = True) -> None:
        self._text += data
        if len(self._text) > MAX_TEXT_BYTES:
            raise Refusal(
                Cause.TOO_BIG,
                f"a text message may have {MAX_TEXT_BYTES} bytes. Send audio as binary messages.",
            )
        if not ends_message:
            return
        command, self._text = parse_command(self._text), b""
        if self._heard_end:
            raise Refusal(Cause.BAD_DATA, f"{command.type} came after end.")
        if command.type == "end" and (odd := len(self._input) % self._encoding.sample_bytes):
            raise Refusal(
                Cause.BAD_DATA,
                f"the audio ends inside a sample: {odd} byte(s) are left over, and a sample of "
                f"{self.options.encoding} has {self._encoding.sample_bytes}.",
            )
        self._command, self._heard_end = command, command.type == "end"

    def cut_short(self) -> None:
        """End the stream after the messages so far, unless the client has."""
        self.was_cut_short = not self._heard_end

    def take(self, frames: int) -> Step | None:
        """Return the next work for the engine, of at most this many frames."""
        if self.options.events:
            frames = min(frames, FRAMES_PER_EVENT)
        if waiting := len(self._input) // self._frame_bytes:
            size = (waiting if waiting < frames else frames) * self._frame_bytes
            return Step(self._aligned, self.options.sample_rate, self._cut(size))
        command, self._command = self._command, None
        if command is None and not self.was_cut_short:
            return None
        if command and command.type == "configure":
            decibels = command.max_reduction_db
            self._aligned.stream.max_reduction_db = (
                self._default_reduction_db if decibels is None else decibels
            )
            return None
        size = len(self._input) - len(self._input) % self._encoding.sample_bytes
        return Step(self._aligned, self.options.sample_rate, self._cut(size), is_last=True)

    def answer(self, step: Step, speech: Audio, rest: Audio) -> None:
        """Queue the replies to the step that was taken last."""
        self.has_ended = step.is_last and (self._heard_end or self.was_cut_short)
        if not len(speech):
            return
        self.samples_out += len(speech)
        output = self.options.output
        audio = speech if output == "speech" else rest if output == "rest" else _pair(speech, rest)
        data = self._encoding.encode(audio)
        if self._echo:
            self._echo.output += data
            self.outbox += self._echo.due()
            if step.is_last:
                self.outbox.append(self._echo.tail())
        else:
            self.outbox.append(data)
        if self.options.events and not step.is_last:
            probability = round(self._aligned.stream.speech_probability, 3)
            event = {"type": "speech", "probability": probability, "sample": self.samples_out}
            self.outbox.append(json.dumps(event))

    def done(self) -> str:
        counts = {"samples_in": self.samples_in, "samples_out": self.samples_out}
        return json.dumps({"type": "done"} | counts)

    def _cut(self, size: int) -> Audio:
        chunk = self._encoding.decode(self._input[:size])
        del self._input[:size]
        self.samples_in += len(chunk)
        return chunk

    def _check_floats(self, known_bytes: int) -> None:
        """Find bad samples now, since one of them would fail a whole batch."""
        width = self._encoding.sample_bytes
        fresh = self._input[known_bytes // width * width : len(self._input) // width * width]
        try:
            to_floats(self._encoding.decode(fresh)[:, None])
        except InputError as error:
            raise Refusal(Cause.BAD_DATA, str(error)) from error


def _pair(speech: Audio, rest: Audio) -> Audio:
    return np.array([speech, rest]).T


class _EqualReplies:
    """Cuts the output as the input was cut. A start of silence keeps enough of it in hand."""

    def __init__(self, silence: bytes, channels: int) -> None:
        self.output = bytearray(silence)
        self._silence = silence
        self._channels = channels
        self._sizes: deque[int] = deque()
        self._next_size = 0

    def owe(self, input_bytes: int, ends_message: bool) -> None:
        self._next_size += input_bytes * self._channels
        if ends_message:
            self._sizes.append(self._next_size)
            self._next_size = 0

    def due(self) -> list[bytes]:
        replies = []
        while self._sizes and self._sizes[0] <= len(self.output):
            size = self._sizes.popleft()
            replies.append(bytes(self.output[:size]))
            del self.output[:size]
        return replies

    def tail(self) -> bytes:
        tail, self.output = bytes(self.output), bytearray(self._silence)
        return tail
