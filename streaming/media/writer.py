"""Write new audio in the likeness of a recording."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
import numpy as np
from av.container import OutputContainer

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.encoding import Encoding, choose_encoding, describe_changes
from voxsieve.streaming.media.formats import PIPED_WAV, FileFormat, format_for
from voxsieve.streaming.media.mp3 import Mp3Edges
from voxsieve.streaming.media.reader import Block, Recording, open_recording, to_float
from voxsieve.streaming.media.tags import copy_tags, missing_tags, tag_options
from voxsieve.streaming.media.tracks import CopiedTracks

_SILENCE_SAMPLES = 8192
_FRAME_FORMATS = {"int16": "s16", "int32": "s32", "float32": "flt", "float64": "dbl"}


@contextmanager
def write_file(path: Path, recording: Recording, *, name: str) -> Iterator[Writer]:
    """Write a file in the format of its extension. Messages call it `name`."""
    file_format = format_for(path)
    options = tag_options(recording, file_format.muxer, file_format.options)
    with _explaining(name):
        # The prefix keeps FFmpeg from taking a name with a colon for a URL.
        container = av.open(f"file:{path}", "w", file_format.muxer, container_options=options)
    with _closing(container, name):
        writer = Writer(container, file_format, recording, name)
        copy_tags(recording, container, writer.track)
        yield writer
        writer.finish()
    if file_format.largest_bytes and path.stat().st_size >= file_format.largest_bytes:
        raise InputError(f"{name} would pass 4 GB, which its format cannot. Write a .wav.")
    try:
        with open_recording(path) as written:
            writer.dropped += missing_tags(recording, written.container)
    except InputError as error:
        raise InputError(
            f"cannot write {name}: it does not read back. {recording.timeline.seconds:.3f} s of "
            "audio may be too little for its format. Write a .wav."
        ) from error


@contextmanager
def write_standard_output(recording: Recording) -> Iterator[Writer]:
    """Stream a WAV with no length and no tags. A closed pipe raises BrokenPipeError."""
    # FFmpeg only collects bytes: PyAV would swallow a Ctrl-C that came while it waited on a pipe.
    pending: list[bytes] = []
    sink = SimpleNamespace(write=pending.append)
    container = av.open(sink, "w", PIPED_WAV.muxer, container_options=PIPED_WAV.options)
    with (
        open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as output,
        _closing(container, "standard output"),
    ):

        def send() -> None:
            unsent = memoryview(b"".join(pending))
            pending.clear()
            while unsent:
                unsent = unsent[output.write(unsent) :]

        writer = Writer(container, PIPED_WAV, recording, "standard output", after_write=send)
        yield writer
        writer.finish()
    writer.dropped += missing_tags(recording, None)


class Writer:
    """Encodes blocks that stand in for a recording's audio, and copies its other tracks."""

    def __init__(
        self,
        container: OutputContainer,
        file_format: FileFormat,
        recording: Recording,
        name: str,
        after_write: Callable[[], None] = lambda: None,
    ) -> None:
        self.name = name
        self._container = container
        self._format = file_format
        self._recording = recording
        self._after_write = after_write
        self._encoding = choose_encoding(recording, file_format)
        self._copied = CopiedTracks(recording, container, file_format)
        for track in recording.container.streams:
            if track is recording.track:
                self.track = self._add_audio_track()
            else:
                self._copied.add(track)
        self.dropped = self._copied.dropped
        self._mp3 = Mp3Edges(self.track.codec_context) if self._encoding.codec == "mp3" else None
        self._started = False
        self._position = 0
        self._unwritable_samples = 0
        self._clipped_samples = 0

    def write(self, block: Block) -> None:
        """Encode the next block."""
        if not len(block):
            return
        if not self._started:
            self._start()
        if self._unwritable_samples:
            skipped = min(self._unwritable_samples, len(block))
            self._unwritable_samples -= skipped
            block = block[skipped:]
        if len(block):
            self._mux(self._encode(block))

    def copy(self, packet: av.Packet[Any]) -> None:
        """Take a packet of one of the recording's other tracks."""
        with _explaining(self.name):
            self._copied.write(packet)

    def finish(self) -> None:
        """Write what the encoder still holds."""
        if self._mp3:
            end = self._position * self._encoding.sample_rate / self._recording.sample_rate
            silence = np.zeros((_SILENCE_SAMPLES, self._recording.channels), np.float32)
            self._mux(self._mp3.finish(lambda: self._encode(silence), round(end)))
        else:
            with _explaining(self.name):
                self._mux(self.track.encode(None))

    def notes(self) -> list[str]:
        """What differs from the recording, beside the sound. Complete once the file is closed."""
        notes = describe_changes(self._recording, self._format, self._encoding)
        if self.dropped:
            notes.append(f"dropped {'; '.join(self.dropped)}")
        notes += [f"{track} is copied, not cleaned" for track in self._copied.uncleaned]
        if self._clipped_samples:
            notes.append(f"{self._clipped_samples:,} samples above full scale were clipped")
        return notes

    def _add_audio_track(self) -> av.AudioStream:
        encoding = self._encoding
        track = self._container.add_stream(encoding.encoder, encoding.sample_rate, encoding.options)
        assert isinstance(track, av.AudioStream)
        track.disposition = self._recording.track.disposition
        encoder = track.codec_context
        encoder.layout = encoding.layout
        encoder.bit_rate = encoding.bit_rate
        encoder.time_base = Fraction(1, encoding.sample_rate)
        encoder.format = _encoder_format(encoder.codec, encoding)
        if encoding.codec in {"alac", "flac"} and encoding.bits:
            encoder.bits_per_raw_sample = encoding.bits
        try:
            encoder.open()
        except av.FFmpegError as error:
            raise InputError(
                f"cannot write {self.name}: {encoding.codec} cannot hold "
                f"{self._recording.channels} channels at {encoding.sample_rate} Hz. Write a .wav."
            ) from error
        return track

    def _start(self) -> None:
        """Place the first sample, whose time is known only once the recording is being read."""
        self._started = True
        recording = self._recording
        start = 0
        if self._copied.are_timed:
            seconds = recording.timeline.start_seconds - recording.zero_seconds
            start = round(seconds * recording.sample_rate)
        if self._format.gapless:
            self._position = start
            return
        # A decoder will play the encoder's delay, so it takes the place of the first samples.
        padding = self.track.codec_context.initial_padding
        delay = round(padding * recording.sample_rate / self._encoding.sample_rate)
        self._unwritable_samples = max(0, delay - start)
        # AVI has no timestamps: only silence can make its sound start late.
        self._position = delay
        while (missing := min(start - self._position, _SILENCE_SAMPLES)) > 0:
            self._mux(self._encode(np.zeros((missing, recording.channels), np.float32)))

    def _quantize(self, block: Block) -> Block:
        """Round to the encoding's depth and saturate. FFmpeg would truncate to 8 and 24 bits."""
        bits = self._encoding.bits
        if bits is None:
            wide = self._encoding.codec.startswith("pcm_f64")
            return to_float(block).astype(np.float64 if wide else np.float32, copy=False)
        if bits == 16 and block.dtype == np.int16:
            return block
        full_scale = 2 ** (bits - 1)
        steps = np.multiply(to_float(block), full_scale, dtype=np.float64 if bits > 24 else None)
        np.rint(steps, out=steps)
        self._clipped_samples += int(np.count_nonzero(np.abs(steps) > full_scale))
        np.clip(steps, -full_scale, full_scale - 1, out=steps)
        integers: Block = steps.astype(np.int16 if bits <= 16 else np.int32)
        integers <<= 8 * integers.itemsize - bits
        return integers

    def _encode(self, block: Block) -> list[av.Packet[Any]]:
        samples = self._quantize(block)
        frame = av.AudioFrame.from_ndarray(
            np.ascontiguousarray(samples).reshape(1, -1),
            _FRAME_FORMATS[samples.dtype.name],
            self._encoding.layout,
        )
        frame.sample_rate = self._recording.sample_rate
        frame.time_base = Fraction(1, frame.sample_rate)
        frame.pts = self._position
        self._position += len(block)
        with _explaining(self.name):
            packets = self.track.encode(frame)
        if self._mp3:
            self._mp3.mark_start(packets)
        return packets

    def _mux(self, packets: list[av.Packet[Any]]) -> None:
        with _explaining(self.name):
            self._container.mux(packets)
        self._after_write()


def _encoder_format(codec: av.Codec, encoding: Encoding) -> av.AudioFormat:
    wanted = "flt" if encoding.bits is None else "s16" if encoding.bits <= 16 else "s32"
    offered = codec.audio_formats or []
    return next((form for form in offered if form.packed.name == wanted), offered[0])


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        cause = error.strerror
        if not isinstance(error, OSError):
            cause = f"its format refuses the recording's tracks or timestamps ({cause})"
        raise InputError(f"cannot write {name}: {cause}.") from error


@contextmanager
def _closing(container: OutputContainer, name: str) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(av.FFmpegError):  # The first failure is the one to report.
            container.close()
        raise
    with _explaining(name):
        container.close()
