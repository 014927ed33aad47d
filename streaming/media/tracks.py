"""Copy a recording's other tracks, such as its picture, into a new file without decoding them."""

import io
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer
from av.stream import Disposition, Stream

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.formats import FORMATS, FileFormat
from voxsieve.streaming.media.reader import Recording, is_picture

# Transport streams take any codec, but store most as data that no player knows.
_TRANSPORT_PICTURES = {"h264", "hevc", "mpeg1video", "mpeg2video", "vvc"}
# These store when a frame is decoded, and not when it is shown.
_UNTIMED_FORMATS = {"asf", "avi"}


class CopiedTracks:
    """The tracks that pass from a recording into a new file, and those that do not."""

    def __init__(
        self, recording: Recording, container: OutputContainer, file_format: FileFormat
    ) -> None:
        self.dropped: list[str] = []
        self.uncleaned: list[str] = []
        self.are_timed = False
        """Whether anything is copied that the new audio must stay in step with."""
        self._recording = recording
        self._container = container
        self._format = file_format
        self._source_format = recording.container.format.name
        self._copies: dict[int, Stream] = {}

    def add(self, track: Stream) -> None:
        """Add a copy of a track if the new file can hold it."""
        if track.disposition & Disposition.attached_pic:
            if self._format.holds_cover and track.name in {"mjpeg", "png"}:
                self._add_copy(track)
        elif is_picture(track):
            if not self._format.holds_video:
                self.dropped.append("the picture")
            elif obstacle := self._obstacle(track, self._format.muxer):
                raise InputError(f"{obstacle}. {self._advice(track)}.")
            else:
                self._add_copy(track)
        elif track.type == "data" and self._is_rebuilt(track):
            pass
        elif not (self._format.holds_tracks and self._may_copy(track) and self._add_copy(track)):
            self.dropped.append(_describe(track))
        elif track.type == "audio":
            self.uncleaned.append(_describe(track))

    def write(self, packet: av.Packet[Any]) -> None:
        """Write one of the recording's packets, if its track is copied. It is left unchanged."""
        source = packet.stream
        if source is None or source.index not in self._copies:
            return
        before = (packet.pts, packet.dts, packet.duration, packet.time_base)
        shift = round(self._recording.zero_seconds / float(source.time_base))
        if self._source_format in _UNTIMED_FORMATS and not _is_reordered(source):
            packet.pts = packet.dts  # FFmpeg's guess for H.264 is a frame late.
        packet.pts = None if packet.pts is None else packet.pts - shift
        packet.dts = None if packet.dts is None else packet.dts - shift
        packet.stream = self._copies[source.index]
        self._container.mux_one(packet)
        packet.stream = source
        packet.pts, packet.dts, packet.duration, packet.time_base = before

    def _obstacle(self, picture: Stream, muxer: str) -> str | None:
        """Why a format cannot take a picture as it is, if it cannot."""
        codec = _codec_name(picture)
        subject = f"the {codec} picture of {self._recording.name}"
        if not _takes(muxer, picture) or (
            muxer == "mpegts" != self._source_format and codec not in _TRANSPORT_PICTURES
        ):
            return f"{muxer} files cannot hold {subject}"
        # Older codecs reorder by a fixed rule, from which FFmpeg recovers the times.
        untimed = [name for name in (self._source_format, muxer) if name in _UNTIMED_FORMATS]
        if len(untimed) == 1 and codec in {"h264", "hevc", "vvc"} and _is_reordered(picture):
            return (
                f"{subject} would lose its timing: it has B-frames, "
                f"and {untimed[0]} files do not store when they are shown"
            )
        return None

    def _advice(self, picture: Stream) -> str:
        for suffix in (Path(self._recording.name).suffix.lower(), ".mkv", ".mov", ".avi"):
            other = FORMATS.get(suffix)
            if other and other.holds_video and not self._obstacle(picture, other.muxer):
                return f"Write {suffix}, or an audio file"
        return "Write an audio file"

    def _is_rebuilt(self, track: Stream) -> bool:
        """MP4 muxers make chapter and timecode tracks anew from the chapters and the tags."""
        if "timecode" in track.metadata:
            return self._format.holds_video
        return track.name == "bin_data" and bool(self._recording.container.chapters())

    def _may_copy(self, track: Stream) -> bool:
        if track.type == "attachment":
            return self._format.muxer == "matroska"
        if track.codec_context is None:
            return False
        if self._format.muxer == "mpegts":
            return self._source_format == "mpegts"
        return track.codec_context.name in self._container.supported_codecs

    def _add_copy(self, track: Stream) -> bool:
        try:
            copy = self._container.add_stream_from_template(track, opaque=True)
        except ValueError:
            return False
        copy.metadata.update(track.metadata)
        copy.disposition = track.disposition
        if isinstance(track, av.VideoStream) and isinstance(copy, av.VideoStream) and track.cctx:
            _describe_picture(track, copy, self._format.muxer)
        self._copies[track.index] = copy
        self.are_timed |= not track.disposition & Disposition.attached_pic
        return True


def _takes(muxer: str, track: Stream) -> bool:
    with av.open(io.BytesIO(), "w", muxer) as trial:
        try:
            trial.add_stream_from_template(track, opaque=True)
        except ValueError:
            return False
    return True


def _is_reordered(track: Stream) -> bool:
    return isinstance(track.cctx, av.VideoCodecContext) and track.cctx.has_b_frames


def _describe_picture(track: av.VideoStream, copy: av.VideoStream, muxer: str) -> None:
    """Set what PyAV's copy of a picture's description lacks."""
    if track.sample_aspect_ratio:  # The container's, which overrides the codec's.
        copy.cctx.sample_aspect_ratio = track.sample_aspect_ratio
    # Apple's players refuse HEVC under the tag that FFmpeg gives it by default.
    if track.name == "hevc" and track.cctx.codec_tag == "hvc1":
        copy.cctx.codec_tag = "hvc1" if muxer in {"mov", "mp4"} else "\0" * 4
    # AVI's default tag promises start codes, and H.264 from MP4 or Matroska has none.
    if muxer == "avi" and track.name == "h264" and (track.cctx.extradata or b"")[:1] == b"\1":
        copy.cctx.codec_tag = "avc1"


def _codec_name(track: Stream) -> str:
    return track.codec_context.codec.canonical_name if track.codec_context else "unknown"


def _describe(track: Stream) -> str:
    language = f" ({track.language})" if track.language not in {None, "und"} else ""
    return f"{track.type} track {track.index}{language}"
