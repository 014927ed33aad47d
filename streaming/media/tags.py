"""Carry tags and chapters into a new file, and find out which of them arrived."""

from math import isclose

from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream

from voxsieve.streaming.media.reader import Recording, is_picture

# These describe the old file's encoding, and would be false of the new one.
_TECHNICAL_TAGS = (
    "_statistics",
    "bps",
    "compatible_brands",
    "duration",
    "encoder",
    "handler_name",
    "itunsmpb",
    "major_brand",
    "minor_version",
    "number_of_",
    "software",
    "vendor_id",
    "waveformatextensible",
)
_BROADCAST_WAV_TAGS = {"coding_history", "originator_reference", "time_reference", "umid"}
# FFmpeg reads these fields of a Broadcast WAV under one name and writes them under another.
_BROADCAST_WAV_FIELDS = {
    "comment": "description",
    "creation_time": "origination_time",
    "date": "origination_date",
    "encoded_by": "originator",
}


def tag_options(recording: Recording, muxer: str, options: dict[str, str]) -> dict[str, str]:
    """Add to a muxer's options those it needs to write this recording's tags."""
    tags = _file_tags(recording)
    if muxer == "wav" and tags.keys() & _BROADCAST_WAV_TAGS:
        return options | {"write_bext": "1"}
    # Phones name their tags like com.apple.quicktime.model. This style has no room for a cover.
    if muxer in {"mov", "mp4"} and any(key.startswith("com.") for key in tags):
        return options | {"movflags": options["movflags"] + "+use_metadata_tags"}
    return options


def copy_tags(recording: Recording, container: OutputContainer, track: Stream) -> None:
    """Give a new file and its audio track the recording's tags and chapters."""
    tags = _file_tags(recording)
    if "write_bext" in container.container_options:
        tags |= {new: tags[old] for old, new in _BROADCAST_WAV_FIELDS.items() if old in tags}
    container.metadata.update(tags)
    if recording.container.format.name != "ogg":
        track.metadata.update(_descriptive(recording.track.metadata))
    container.set_chapters(recording.container.chapters())


def missing_tags(recording: Recording, written: InputContainer | None) -> list[str]:
    """Name what a written file lacks, such as tags, chapters and cover art. None holds nothing.

    Muxers leave out what they have no field for without a word, so the file is read back.
    """
    values: set[str] = set()
    if written:
        # Formats rename tags, so values are compared.
        for tags in (written.metadata, *(track.metadata for track in written.streams)):
            values.update(value.strip() for value in tags.values())
    missing = []
    if lost := [key for key, value in _file_tags(recording).items() if value.strip() not in values]:
        missing.append(f"the tag{'s' * (len(lost) > 1)} {', '.join(lost)}")
    if len(recording.container.chapters()) > (len(written.chapters()) if written else 0):
        missing.append("the chapters")
    covers = max(_count_covers(recording.container), recording.flac_pictures)
    if covers > (_count_covers(written) if written else 0):
        missing.append("the cover art")
    shapes = zip(_pixel_shapes(recording.container), _pixel_shapes(written), strict=False)
    if not all(isclose(old, new, rel_tol=0.01) for old, new in shapes):  # Matroska rounds them.
        missing.append("the aspect ratio")
    return missing + [f"the {name} chunk" for name in recording.unread_chunks]


def _file_tags(recording: Recording) -> dict[str, str]:
    tags = recording.container.metadata
    if recording.container.format.name == "ogg":  # Ogg keeps the file's tags on the track.
        tags = tags | recording.track.metadata
    return _descriptive(tags)


def _descriptive(tags: dict[str, str]) -> dict[str, str]:
    return {
        key: value
        for key, value in tags.items()
        if value.strip() and not key.lower().startswith(_TECHNICAL_TAGS)
    }


def _pixel_shapes(container: InputContainer | None) -> list[float]:
    tracks = container.streams.video if container else ()
    return [float(track.sample_aspect_ratio or 1) for track in tracks if is_picture(track)]


def _count_covers(container: InputContainer) -> int:
    return sum(bool(track.disposition & Disposition.attached_pic) for track in container.streams)
