"""The file formats that can be written, by extension."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from voxsieve.streaming.errors import InputError

PCM = "pcm"
"""Stands for whichever uncompressed codec fits the recording's bit depth."""


@dataclass(frozen=True)
class FileFormat:
    muxer: str
    codecs: tuple[str, ...]
    """What new audio is encoded with, best choice first."""
    kept_codecs: tuple[str, ...] = ()
    """Further codecs, used only for a recording that already has them."""
    options: dict[str, str] = field(default_factory=dict)
    pcm_endian: str = "le"
    pcm_8_bit: str = "pcm_u8"
    holds_video: bool = False
    holds_tracks: bool = False
    """Whether further audio tracks and subtitles fit."""
    holds_cover: bool = False
    gapless: bool = True
    """Whether the file tells a decoder how much of an encoder's delay and padding to drop."""
    largest_bytes: int | None = None


_G711 = ("pcm_mulaw", "pcm_alaw")
_DOLBY = ("ac3", "eac3")
_WAV = FileFormat("wav", (PCM,), (*_G711, "adpcm_ima_wav", "adpcm_ms"), {"rf64": "auto"})
_AIFF = FileFormat(
    "aiff",
    (PCM,),
    _G711,
    {"write_id3v2": "1"},
    pcm_endian="be",
    pcm_8_bit="pcm_s8",
    largest_bytes=2**32,
)
_MP4 = FileFormat(
    "mp4",
    ("aac",),
    ("alac", "flac", "mp3", "opus", *_DOLBY),
    {"movflags": "+faststart"},
    holds_video=True,
    holds_tracks=True,
    holds_cover=True,
)
_M4A = replace(
    _MP4, kept_codecs=("alac",), options=_MP4.options | {"brand": "M4A "}, holds_video=False
)
_MKV = FileFormat(
    "matroska",
    ("flac", PCM),
    (PCM, "aac", "alac", "mp3", "opus", "vorbis", *_DOLBY),
    holds_video=True,
    holds_tracks=True,
)
_WEBM = FileFormat("webm", ("opus",), ("vorbis",), holds_video=True, holds_tracks=True)
_OGG = FileFormat("ogg", ("opus", "vorbis", "flac"), ("vorbis", "flac"))
_TS = FileFormat(
    "mpegts", ("aac",), ("mp2", "mp3", *_DOLBY), holds_video=True, holds_tracks=True, gapless=False
)
_WMV = FileFormat("asf", (PCM,), holds_video=True, holds_tracks=True)
_M2TS = replace(_TS, codecs=("ac3",), kept_codecs=("eac3",), options={"mpegts_m2ts_mode": "1"})

FORMATS = {
    ".3gp": replace(_MP4, muxer="3gp", kept_codecs=(), holds_cover=False),
    ".aac": FileFormat("adts", ("aac",), options={"write_id3v2": "1"}, gapless=False),
    ".ac3": FileFormat("ac3", ("ac3",), gapless=False),
    ".aif": _AIFF,
    ".aifc": _AIFF,
    ".aiff": _AIFF,
    ".asf": _WMV,
    ".au": FileFormat("au", (PCM,), _G711, pcm_endian="be", pcm_8_bit="pcm_s8"),
    ".avi": FileFormat(
        "avi", (PCM,), ("ac3", "mp3"), holds_video=True, holds_tracks=True, gapless=False
    ),
    ".caf": FileFormat("caf", (PCM,), _G711, pcm_8_bit="pcm_s8"),
    ".flac": FileFormat("flac", ("flac",), holds_cover=True),
    ".flv": FileFormat("flv", ("aac",), holds_video=True, gapless=False),
    ".m2ts": _M2TS,
    ".m4a": _M4A,
    ".m4b": _M4A,
    ".m4v": _MP4,
    ".mka": replace(_MKV, holds_video=False),
    ".mkv": _MKV,
    ".mov": replace(
        _MP4, muxer="mov", kept_codecs=(PCM, "alac", "ac3"), pcm_8_bit="pcm_s8", holds_cover=False
    ),
    ".mp3": FileFormat("mp3", ("mp3",), holds_cover=True),
    ".mp4": _MP4,
    ".mts": _M2TS,
    ".oga": _OGG,
    ".ogg": _OGG,
    ".opus": FileFormat("opus", ("opus",)),
    ".rf64": replace(_WAV, options={"rf64": "always"}),
    ".ts": _TS,
    ".w64": FileFormat("w64", (PCM,), _G711),
    ".wav": _WAV,
    ".weba": replace(_WEBM, holds_video=False),
    ".webm": _WEBM,
    ".wmv": _WMV,
}

PIPED_WAV = FileFormat("wav", (PCM,), _G711, {"fflags": "+bitexact", "flush_packets": "1"})
"""What goes to standard output: the plainest header, which every program reads."""


def format_for(path: Path) -> FileFormat:
    """The format that a file's extension asks for."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot write {path}: the extension must be one of {' '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]
