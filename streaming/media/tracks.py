"""Copy a recording's other tracks, such as its picture, into a new file without decoding them."""

from typing import Any

import av
from av.container import OutputContainer
from av.stream import Disposition, Stream

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.media.formats import FileFormat
from voxsieve.streaming.media.reader import Recording, is_picture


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
        self._copies: dict[int, Stream] = {}

    def add(self, track: Stream) -> None:
        """Add a copy of a track if the new file can hold it."""
        if track.disposition & Disposition.attached_pic:
            if self._format.holds_cover and track.name in {"mjpeg", "png"}:
                self._add_copy(track)
        elif is_picture(track):
            if not self._format.holds_video:
                self.dropped.append("the picture")
            elif not self._add_copy(track):
                raise InputError(
                    f"{self._format.muxer} files cannot hold the {_codec_name(track)} picture of "
                    f"{self._recording.name}. Write an .mkv, or an audio file."
                )
        elif track.type == "data" and self._is_rebuilt(track):
            pass
        elif not (self._format.holds_tracks and self._may_copy(track) and self._add_copy(track)):
            self.dropped.append(_describe(track))
        elif track.type == "audio":
            self.uncleaned.append(_describe(track))

    def write(self, packet: "av.Packet[Any]") -> None:
        """Write one of the recording's packets, if its track is copied. It is left unchanged."""
        source = packet.stream
        if source is None or source.index not in self._copies:
            return
        before = (packet.pts, packet.dts, packet.duration, packet.time_base)
        shift = round(self._recording.zero_seconds / float(source.time_base))
        packet.pts = None if packet.pts is None else packet.pts - shift
        packet.dts = None if packet.dts is None else packet.dts - shift
        packet.stream = self._copies[source.index]
        self._container.mux_one(packet)
        packet.stream = source
        packet.pts, packet.dts, packet.duration, packet.time_base = before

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
        # Transport streams take any codec, as data that no player knows.
        if self._format.muxer == "mpegts":
            return self._recording.container.format.name == "mpegts"
        return track.codec_context.name in self._container.supported_codecs

    def _add_copy(self, track: Stream) -> bool:
        try:
            copy = self._container.add_stream_from_template(track, opaque=True)
        except ValueError:
            return False
        copy.metadata.update(track.metadata)
        copy.disposition = track.disposition
        # Apple's players refuse HEVC under the tag that FFmpeg gives it by default.
        if track.cctx and copy.cctx and track.name == "hevc" and track.cctx.codec_tag == "hvc1":
            copy.cctx.codec_tag = "hvc1" if self._format.muxer in {"mov", "mp4"} else "\0" * 4
        self._copies[track.index] = copy
        self.are_timed |= not track.disposition & Disposition.attached_pic
        return True


def _codec_name(track: Stream) -> str:
    return track.codec_context.codec.canonical_name if track.codec_context else "unknown"


def _describe(track: Stream) -> str:
    language = f" ({track.language})" if track.language not in {None, "und"} else ""
    return f"{track.type} track {track.index}{language}"
