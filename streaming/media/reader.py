"""Read the audio of any media file, in blocks."""

import io
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition, Stream
from numpy.typing import NDArray

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media import structure
from voxsieve.streaming.media.pipe import InputPipe
from voxsieve.streaming.media.timeline import Timeline

Block = NDArray[Any]
"""Audio shaped (samples, channels): int16, or float32 or float64 in about ±1."""

STANDARD_STREAM = Path("-")

_FILE_BLOCK_SECONDS = 2.0  # Long enough to hide the cost of each call.
_PIPE_BLOCK_SECONDS = 0.1  # Short, since someone may be listening at the other end.
_BLOCK_VALUES = 100_000  # Bounds memory at high rates and with many channels.
_MOST_WHOLE_VALUES = 1 << 30  # 4 GB as float32.
_SURVEY_BYTES = 8_000_000
_ZERO = np.float32(0)
_SURVEY_PACKETS = 5_000
# These state their length in samples, and have no size in bytes to check.
_COUNTED_FORMATS = {"ape", "au", "flac", "mp3", "tta", "wv"}
_MP3_SLACK_SAMPLES = 2 * 1152  # Encoders disagree by a frame or two on what counts.
# Stray bytes between frames are ordinary in these, and every player steps over them.
_BROADCAST_FORMATS = {"mp3", "mpeg", "mpegts"}


def read_audio(path: Path) -> tuple[NDArray[np.float32], int]:
    """Return a whole file's audio, shaped (samples, channels), and its sample rate."""
    with open_recording(Path(path)) as recording:
        blocks, rate = [], recording.sample_rate * recording.channels
        for block in recording.blocks():
            if recording.known_seconds * rate > _MOST_WHOLE_VALUES:
                raise InputError(
                    f"{path} is too long to hold in memory: at its rate and channels the limit is "
                    f"{_MOST_WHOLE_VALUES / rate / 3600:.1f} hours. Split it."
                )
            # A tiny file can hold days of silence, which takes no memory this way.
            blocks.append(to_float(block) if block.any() else np.broadcast_to(_ZERO, block.shape))
        return np.concatenate(blocks, dtype=np.float32), recording.sample_rate


def to_float(block: Block) -> Block:
    """Scale int16 to ±1, exactly. Floats pass as they are."""
    return block * np.float32(2**-15) if block.dtype == np.int16 else block


def is_picture(track: Stream) -> bool:
    """Whether a track is moving picture, as opposed to sound, subtitles or cover art."""
    return track.type == "video" and not track.disposition & Disposition.attached_pic


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """Open a file, or standard input for `-`. Raise InputError if it holds no usable audio."""
    name = "standard input" if path == STANDARD_STREAM else str(path)
    with ExitStack() as stack:
        try:
            source = sys.stdin.fileno() if path == STANDARD_STREAM else path
            file = stack.enter_context(open(source, "rb", closefd=path != STANDARD_STREAM))
        except FileNotFoundError:
            raise InputError(f"{name} does not exist.") from None
        except OSError as error:
            raise InputError(f"cannot read {name}: {error.strerror}.") from error
        yield Recording(name, file, stack)


class Recording:
    """An open media file, and the one audio track of it that is read. See `open_recording`."""

    def __init__(self, name: str, file: io.BufferedReader, stack: ExitStack) -> None:
        self.name = name
        self.skipped_packets = 0
        self._file = file
        if not file.peek(1):
            raise InputError(f"{name} is empty.")
        self._pipe = None if file.seekable() else InputPipe(file)
        self._file_bytes = os.fstat(file.fileno()).st_size
        headers: BinaryIO = self._pipe.head if self._pipe else file
        self.unread_chunks = structure.unread_wav_chunks(headers)
        self.flac_pictures = structure.count_flac_pictures(headers)
        self._open_ended = structure.wav_has_no_length(headers)
        self._promised_bytes = structure.promised_bytes(headers)
        self._check_size()
        self.container = stack.enter_context(self._open_container())

        tracks = self.container.streams.audio
        if not tracks:
            raise InputError(f"{name} has no audio track.")
        self.track = next((t for t in tracks if t.disposition & Disposition.default), tracks[0])
        if self.track.codec_context is None:
            raise InputError(f"{name} has audio in a codec that cannot be decoded.")
        self.decoder = self.track.codec_context
        if not (self.decoder.format and self.decoder.sample_rate and self.decoder.channels):
            raise self._unreadable()
        self.sample_rate = self.decoder.sample_rate
        self.channels = self.decoder.channels
        self._format = self.decoder.format
        self.is_float = self._format.packed.name in {"flt", "dbl"}
        self.bits = self.decoder.bits_per_raw_sample or self._format.bits

        # A broadcast's clock starts anywhere and may jump. Elsewhere a long gap is a long pause.
        clock_jumps = bool(self.container.format.flags & Flags.ts_discont.value)
        self.zero_seconds = (self.container.start_time or 0) / av.time_base if clock_jumps else 0
        self.timeline = Timeline(
            self.sample_rate,
            longest_gap_seconds=10 if clock_jumps else 6 * 3600,
            follows_picture=any(is_picture(track) for track in self.container.streams),
        )
        self._packets: Iterator[av.Packet[Any]] = self._demux()

    @property
    def progress(self) -> float | None:
        """The share of the file read so far. None for a pipe."""
        return None if self._pipe else self._file.tell() / max(self._file_bytes, 1)

    @property
    def known_seconds(self) -> float:
        """The least that the audio lasts, by its header and by the timestamps read so far."""
        stated = self._stated_samples() if self.container.format.name in _COUNTED_FORMATS else 0
        return max(stated / self.sample_rate, self.timeline.seconds)

    def notes(self) -> list[str]:
        """What was lost in reading so far."""
        count = self.skipped_packets
        return [f"undecodable frames skipped: {count}"] if count else []

    def bit_rate(self) -> int:
        """The track's bit rate, measured on its first minute or so if the file states none."""
        if self.decoder.bit_rate:
            return self.decoder.bit_rate
        surveyed, held_bytes = [], 0
        for packet in itertools.islice(self._packets, _SURVEY_PACKETS):
            surveyed.append(packet)
            held_bytes += packet.size
            if held_bytes > _SURVEY_BYTES:
                break
        self._packets = itertools.chain(surveyed, self._packets)
        own = [packet for packet in surveyed if packet.stream_index == self.track.index]
        seconds = sum(packet.duration or 0 for packet in own) * float(self.track.time_base)
        return round(8 * sum(packet.size for packet in own) / seconds) if seconds else 0

    def blocks(
        self, on_other_packet: Callable[[av.Packet[Any]], None] = lambda packet: None
    ) -> Iterator[Block]:
        """Yield all the audio, in the narrowest dtype that loses nothing.

        Gaps in the timestamps come out as silence. The packets of other tracks go to
        `on_other_packet` as they pass, so that a video is read only once.
        """
        seconds = _PIPE_BLOCK_SECONDS if self._pipe else _FILE_BLOCK_SECONDS
        block_samples = min(round(seconds * self.sample_rate), _BLOCK_VALUES // self.channels)
        if self.is_float:
            block_format = self._format.packed.name
        else:
            block_format = "s16" if self.bits <= 16 else "flt" if self.bits <= 24 else "dbl"
        form, converter, waiting = None, av.AudioResampler(), av.AudioFifo()

        def drain() -> Iterator[Block]:
            if (frame := waiting.read()) is not None:
                for converted in converter.resample(frame):
                    yield converted.to_ndarray().reshape(-1, self.channels)

        dtype = {"s16": np.int16, "flt": np.float32, "dbl": np.float64}[block_format]
        for frame in self._frames(on_other_packet):
            # Only frames tell their form: MP2, for one, is probed as floats and comes as integers.
            if (frame_form := (frame.format.name, frame.layout.name)) != form:
                yield from drain()
                form, waiting = frame_form, av.AudioFifo()
                converter = av.AudioResampler(format=block_format)
            gap = self.timeline.place(frame.time, frame.samples)
            if gap:
                yield from drain()
                for done in range(0, gap, block_samples):
                    yield np.zeros((min(block_samples, gap - done), self.channels), dtype)
            frame.pts = None
            waiting.write(frame)
            if gap < 0:
                waiting.read(-gap)
            if waiting.samples >= block_samples:
                yield from drain()
        self._check_size()  # A pipe shows its size only now.
        self._check_length()
        yield from drain()

    def _open_container(self) -> InputContainer:
        # FFmpeg gets an open file and no protocols, so it never reads a name as a URL, and a
        # playlist cannot lead it to other files.
        options = {"protocol_whitelist": "none"}
        if self._open_ended:
            options["ignore_length"] = "1"  # Or it would stop at the placeholder's 2 GB.
        if not self._pipe:
            if structure.is_wav(self._file):
                # FFmpeg would search PCM for a hidden codec longer than a clip takes to clean.
                options["max_probe_packets"] = "4"
            self._file.seek(0)
        try:
            return av.open(self._pipe or self._file, "r", container_options=options)
        except (av.FFmpegError, OSError) as error:
            raise self._unreadable() from error
        finally:
            if self._pipe:
                self._pipe.raise_if_interrupted()

    def _demux(self) -> Iterator[av.Packet[Any]]:
        try:
            for packet in self.container.demux():
                if self._pipe:
                    self._pipe.raise_if_interrupted()
                yield packet
        except av.FFmpegError as error:
            raise self._damaged() from error
        except OSError as error:
            raise InputError(f"cannot read {self.name}: {error.strerror}.") from error
        finally:
            if self._pipe:
                self._pipe.raise_if_interrupted()

    def _frames(self, on_other_packet: Callable[[av.Packet[Any]], None]) -> Iterator[av.AudioFrame]:
        shape = (self.sample_rate, self.channels)
        index = self.track.index
        forgiving = self._open_ended or self.container.format.name in _BROADCAST_FORMATS
        # FFmpeg flags the short last packet of any PCM stream whose length it was not told.
        trusts_flags = not (forgiving or self._pipe or self.container.format.name in {"wav", "w64"})
        for packet in self._packets:
            if packet.size and packet.stream_index != index:
                on_other_packet(packet)
            elif packet.stream is self.track:
                if packet.is_corrupt and trusts_flags:
                    raise self._damaged()
                try:
                    frames = self.decoder.decode(packet)
                except av.FFmpegError as error:
                    # What follows the last sample, such as a stray tag, is not audio.
                    if self._stated_samples() in range(1, self.timeline.samples + 1):
                        continue
                    if not forgiving:
                        raise self._damaged() from error
                    self.skipped_packets += 1
                    continue
                for frame in frames:
                    if (frame.sample_rate, frame.layout.nb_channels) != shape:
                        raise InputError(
                            f"{self.name} changes its sample rate or channels at "
                            f"{self.timeline.seconds:.1f} s. Split it there."
                        )
                    yield frame

    def _stated_samples(self) -> int:
        if self.container.duration_estimation_method != "stream" or not self.track.duration:
            return 0
        return round(self.track.duration * float(self.track.time_base) * self.sample_rate)

    def _check_size(self) -> None:
        size = self._pipe.size if self._pipe else self._file_bytes
        if size is not None and size < self._promised_bytes:
            raise InputError(
                f"{self.name} is truncated: it has {size:,} bytes, "
                f"and its headers promise {self._promised_bytes:,}."
            )

    def _check_length(self) -> None:
        stated, format_name = self._stated_samples(), self.container.format.name
        slack = _MP3_SLACK_SAMPLES if format_name == "mp3" else 0
        if format_name in _COUNTED_FORMATS and self.timeline.samples < stated - slack:
            raise InputError(
                f"{self.name} is truncated: it ends at {self.timeline.seconds:.1f} s, "
                f"and its header promises {stated / self.sample_rate:.1f} s."
            )
        if self.timeline.samples == 0:
            raise InputError(f"{self.name} holds no audio samples.")

    def _unreadable(self) -> InputError:
        return InputError(f"{self.name} is not an audio or video file, or its header is damaged.")

    def _damaged(self) -> InputError:
        advice = ""
        if self._pipe and "mp4" in self.container.format.name:
            advice = " Most MP4 and M4A files cannot be read from a pipe: give the file's name."
        return InputError(
            f"{self.name} is truncated or damaged at {self.timeline.seconds:.1f} s.{advice}"
        )
