"""What a file's own headers tell and FFmpeg does not: a missing end, and parts it passes over.

FFmpeg takes the end of a cut-off file for the end of the recording.
"""

import os
from collections.abc import Iterator
from typing import BinaryIO

_OGG_PAGE_HEADER_BYTES = 27
_OGG_LARGEST_PAGE_BYTES = 65_307
_FLAC_PICTURE = 6
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_UNREAD_WAV_CHUNKS = {b"iXML", b"axml", b"cart", b"smpl", b"_PMX"}


def is_wav(file: BinaryIO) -> bool:
    return any(_wav_chunks(file))


def wav_has_no_length(file: BinaryIO) -> bool:
    """Whether this is a WAV file whose writer could not go back to fill in the length."""
    return any(name == b"data" and _is_placeholder(size) for name, _, size in _wav_chunks(file))


def promised_bytes(file: BinaryIO) -> int:
    """The least size that the file has if it is whole, or 0 if its format does not say."""
    head = _read(file, 0, 32)
    match head[:4]:
        case b"RIFF" if head[8:12] == b"AVI ":
            return _avi_end(file)
        case b"RIFF":
            for name, start, size in _wav_chunks(file):
                if name == b"data" and not _is_placeholder(size):
                    return start + size
        case b"RF64":
            return int.from_bytes(head[20:28], "little")
        case b"riff":  # Wave64
            size = int.from_bytes(head[16:24], "little")
            return size if size < 2**62 else 0
        case b"FORM":  # AIFF
            size = int.from_bytes(head[4:8])
            return 0 if _is_placeholder(size) else size
        case b"0&\xb2u":  # WMA and WMV
            return _asf_size(file)
        case b"OggS":
            return _ogg_end(file)
        case b"\x1aE\xdf\xa3":  # Matroska and WebM: a header, then one segment.
            return _ebml_end(file, _ebml_end(file, 0))
        case _ if head[4:8] == b"ftyp":
            return _mp4_end(file)
    return 0


def unread_wav_chunks(file: BinaryIO) -> list[str]:
    """The names of the metadata chunks, such as a field recorder's, that FFmpeg does not read."""
    return [name.decode() for name, _, _ in _wav_chunks(file) if name in _UNREAD_WAV_CHUNKS]


def count_flac_pictures(file: BinaryIO) -> int:
    """Count a FLAC file's pictures, including those of kinds that FFmpeg does not know."""
    count, position, last = 0, 4, _read(file, 0, 4) != b"fLaC"
    while not last and (header := _read(file, position, 4)):
        last, kind = header[0] >= 128, header[0] % 128
        count += kind == _FLAC_PICTURE
        position += 4 + int.from_bytes(header[1:])
    return count


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _is_placeholder(size: int) -> bool:
    """Programs that write to a pipe state no size, or one near the largest 32-bit number."""
    return size == 0 or 0x7F00_0000 <= size <= 0x8000_0000 or size >= 0xFFFF_0000


def _wav_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    head = _read(file, 0, 12)
    if (head[:4], head[8:]) != (b"RIFF", b"WAVE"):
        return
    position = 12
    while len(header := _read(file, position, 8)) == 8:
        name, size = header[:4], int.from_bytes(header[4:], "little")
        yield name, position + 8, size
        if not any(name) or (name == b"data" and _is_placeholder(size)):
            return
        position += 8 + size + size % 2


def _avi_end(file: BinaryIO) -> int:
    position = 0
    while (header := _read(file, position, 8))[:4] == b"RIFF":  # One for each gigabyte or so.
        if _is_placeholder(size := int.from_bytes(header[4:], "little")):
            break
        position += 8 + size
    return position


def _asf_size(file: BinaryIO) -> int:
    properties = _read(file, 0, 65_536).partition(_ASF_FILE_PROPERTIES)[2]
    is_live = int.from_bytes(properties[72:73]) & 1
    return 0 if is_live else int.from_bytes(properties[24:32], "little")


def _ogg_end(file: BinaryIO) -> int:
    start = max(0, file.seek(0, os.SEEK_END) - _OGG_LARGEST_PAGE_BYTES)
    tail = _read(file, start, _OGG_LARGEST_PAGE_BYTES)
    page = tail.rfind(b"OggS\0")
    if page < 0:
        return 0
    table = page + _OGG_PAGE_HEADER_BYTES
    segments = int.from_bytes(tail[table - 1 : table])
    return start + table + segments + sum(tail[table : table + segments])


def _ebml_end(file: BinaryIO, position: int) -> int:
    field = _read(file, position + 4, 8)
    width = 9 - int.from_bytes(field[:1]).bit_length()
    unknown = (1 << 7 * width) - 1  # What live recorders, such as browsers, state.
    size = int.from_bytes(field[:width]) & unknown
    return 0 if size == unknown else position + 4 + width + size


def _mp4_end(file: BinaryIO) -> int:
    position, end = 0, file.seek(0, os.SEEK_END)
    while position < end and (header := _read(file, position, 16))[4:8].isalnum():
        size = int.from_bytes(header[:4])
        if size == 1:
            size = int.from_bytes(header[8:])
        # Phones append data of their own after the last box.
        if size < 8 or (position + size > end and header[4:8] not in {b"mdat", b"moov", b"moof"}):
            break
        position += size
    return position
