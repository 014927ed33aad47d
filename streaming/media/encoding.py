"""Choose the encoding that keeps most of a recording's own within a file format."""

from dataclasses import dataclass, field

import av

from voxsieve.streaming.media.formats import PCM, FileFormat
from voxsieve.streaming.media.reader import Recording

_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
_OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)
_OPUS_RATE_FIELD = slice(12, 16)
_OPUS_SURROUND = {"3.0", "quad", "5.0", "5.1", "6.1", "7.1"}
# Lossy codecs keep only the bass of an LFE channel, so unnamed channels must not become one.
_FULL_RANGE_LAYOUTS = ("mono", "stereo", "3.0", "4.0", "5.0", "hexagonal", "7.0", "octagonal")
_NEW_BIT_RATE_PER_CHANNEL = {"aac": 96_000, "ac3": 96_000, "mp3": 96_000, "opus": 64_000}
_LEAST_BIT_RATE_PER_CHANNEL = 12_000  # Silence can pull a measured rate far down.
_MP3_KBPS_FROM_32_KHZ = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MP3_KBPS_FROM_16_KHZ = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MP3_KBPS_FROM_8_KHZ = _MP3_KBPS_FROM_16_KHZ[:8]


@dataclass(frozen=True)
class Encoding:
    codec: str
    sample_rate: int
    layout: str
    bits: int | None
    """The integer depth that samples are rounded to. None for floats."""
    bit_rate: int = 0
    options: dict[str, str] = field(default_factory=dict)

    @property
    def encoder(self) -> str:
        return _ENCODERS.get(self.codec, self.codec)


def choose_encoding(recording: Recording, file_format: FileFormat) -> Encoding:
    """Keep the codec if the format takes it, or else take the first that keeps the sample rate."""
    own = _codec_of(recording)
    candidates = list(file_format.codecs)
    if own in (*file_format.codecs, *file_format.kept_codecs):
        candidates.insert(0, own)
    codec = next((c for c in candidates if _fits(c, recording)), file_format.codecs[0])
    sample_rate, layout = _nearest_rate(codec, recording), recording.decoder.layout.name

    if codec == PCM:
        return _pcm(recording, file_format)
    if codec in {"flac", "alac"}:
        deepest = 32 if codec == "flac" and not recording.is_float else 24
        bits = min(depth for depth in (16, 24, deepest) if depth >= min(_depth(recording), deepest))
        # FFmpeg holds 32-bit FLAC back as experimental, though it is standard.
        return Encoding(codec, sample_rate, layout, bits, options={"strict": "experimental"})
    if codec.startswith("pcm_"):
        return Encoding(codec, sample_rate, layout, 16)
    if codec.startswith("adpcm_"):
        # The same block size gives the same number of samples in the last block.
        options = {"block_size": str(recording.decoder.block_align)}
        return Encoding(codec, sample_rate, _named_layout(recording), 16, options=options)
    return _lossy(codec, sample_rate, recording)


def describe_changes(
    recording: Recording, file_format: FileFormat, encoding: Encoding
) -> list[str]:
    """Name what the encoding does not keep, beyond what the choice of format implies."""
    changes = []
    own = _codec_of(recording)
    if encoding.codec == "opus" and recording.sample_rate in _OPUS_RATES[:-1]:
        changes.append("written as opus, which many programs decode at 48000 Hz")
    if encoding.sample_rate != recording.sample_rate and encoding.codec != own:
        changes.append(
            f"resampled from {recording.sample_rate} to {encoding.sample_rate} Hz, "
            f"as {encoding.codec} requires"
        )
    if encoding.bits and _is_lossless(recording) and encoding.bits != recording.bits:
        kind = " float" if recording.is_float else ""
        changes.append(f"written as {encoding.bits}-bit, from {recording.bits}-bit{kind}")
    if encoding.codec != own and encoding.codec in file_format.codecs[1:]:
        changes.append(f"written as {encoding.codec}, to keep the sample rate and channels")
    return changes


def _codec_of(recording: Recording) -> str:
    name = recording.decoder.codec.canonical_name
    return PCM if name.startswith("pcm_") and not name.endswith("law") else name


def _is_lossless(recording: Recording) -> bool:
    codec = recording.decoder.codec
    return codec.lossless and not codec.name.endswith("law")


def _depth(recording: Recording) -> int:
    # A lossy codec has no depth of its own, whatever its decoder computes in.
    return recording.bits if _is_lossless(recording) else 16


def _fits(codec: str, recording: Recording) -> bool:
    if codec == "vorbis":
        return recording.channels == 2  # All that FFmpeg's own encoder takes.
    if codec == "flac":
        return recording.channels <= 8
    if codec.startswith("adpcm_"):
        return recording.decoder.block_align.bit_count() == 1 and recording.channels <= 2
    if codec == "opus":
        return recording.sample_rate in _OPUS_RATES
    return _nearest_rate(codec, recording) == recording.sample_rate


def _nearest_rate(codec: str, recording: Recording) -> int:
    rates = None if codec == PCM else av.Codec(_ENCODERS.get(codec, codec), "w").audio_rates
    if not rates:
        return recording.sample_rate
    wanted = _original_rate(recording) if codec == "opus" else recording.sample_rate
    return min((rate for rate in rates if rate >= wanted), default=max(rates))


def _original_rate(recording: Recording) -> int:
    """FFmpeg decodes all Opus at 48 kHz. Other programs return to the rate in its header."""
    if _codec_of(recording) == "opus":
        stated = int.from_bytes((recording.decoder.extradata or b"")[_OPUS_RATE_FIELD], "little")
        if stated in _OPUS_RATES:
            return stated
    return recording.sample_rate


def _pcm(recording: Recording, file_format: FileFormat) -> Encoding:
    bits = -(-_depth(recording) // 8) * 8
    sample_rate, layout = recording.sample_rate, recording.decoder.layout.name
    if recording.is_float and bits >= 32:
        return Encoding(f"pcm_f{bits}{file_format.pcm_endian}", sample_rate, layout, None)
    bits = min(bits, 32)
    codec = file_format.pcm_8_bit if bits == 8 else f"pcm_s{bits}{file_format.pcm_endian}"
    return Encoding(codec, sample_rate, layout, bits)


def _named_layout(recording: Recording) -> str:
    layout = recording.decoder.layout.name
    if layout.endswith("channels") and recording.channels <= len(_FULL_RANGE_LAYOUTS):
        return _FULL_RANGE_LAYOUTS[recording.channels - 1]
    return layout


def _lossy(codec: str, sample_rate: int, recording: Recording) -> Encoding:
    channels, layout = recording.channels, _named_layout(recording)
    if codec in {"aac", "opus"}:
        layout = layout.removesuffix("(side)")  # They have one name for both kinds of surround.

    bit_rate = _NEW_BIT_RATE_PER_CHANNEL.get(codec, 0) * channels
    # HE-AAC is written as plain AAC, which sounds poor at HE-AAC's bit rates.
    if codec == _codec_of(recording) and "HE-AAC" not in (recording.decoder.profile or ""):
        bit_rate = max(recording.bit_rate(), _LEAST_BIT_RATE_PER_CHANNEL * channels)

    options = {}
    if codec == "mp3":
        bit_rate = _nearest_mp3_bit_rate(bit_rate, sample_rate)
    elif codec == "ac3":
        bit_rate = min(bit_rate, 640_000)
    elif codec == "opus":
        bit_rate = min(bit_rate, 256_000 * channels)
        if channels > 2:
            options["mapping_family"] = "1" if layout in _OPUS_SURROUND else "255"
    elif codec == "vorbis":
        options["strict"] = "experimental"
    return Encoding(codec, sample_rate, layout, 16 if codec == "mp2" else None, bit_rate, options)


def _nearest_mp3_bit_rate(bit_rate: int, sample_rate: int) -> int:
    if sample_rate >= 32_000:
        allowed: tuple[int, ...] = _MP3_KBPS_FROM_32_KHZ
    else:
        allowed = _MP3_KBPS_FROM_16_KHZ if sample_rate >= 16_000 else _MP3_KBPS_FROM_8_KHZ
    return 1000 * min(allowed, key=lambda kbps: abs(1000 * kbps - bit_rate))
