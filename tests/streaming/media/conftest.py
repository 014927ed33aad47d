"""Media files made and read with plain PyAV, as a reference apart from the code under test."""

from fractions import Fraction

import av
import numpy as np
import pytest

from voxsieve.streaming.media.reader import open_recording
from voxsieve.streaming.media.writer import write_file


def _add_sound(container, codec, sample_rate, layout, bit_rate=0):
    track = container.add_stream(codec, sample_rate, {"strict": "experimental"})
    track.codec_context.layout = layout
    track.codec_context.bit_rate = bit_rate
    return track


def _frame(audio, track, position):
    encoder = track.codec_context
    frame = av.AudioFrame.from_ndarray(audio.reshape(1, -1).copy(), "flt", encoder.layout)
    frame.sample_rate, frame.pts = encoder.sample_rate, position
    frame.time_base = Fraction(1, encoder.sample_rate)
    return frame


def _add_picture(container, codec, pixels, options=None):
    track = container.add_stream(codec, 10, options, width=32, height=32)
    track.codec_context.pix_fmt = pixels
    return track


def _image(index):
    return av.VideoFrame.from_ndarray(np.full((32, 32, 3), 8 * index, np.uint8))


@pytest.fixture
def make_audio(tmp_path):
    def make(
        name,
        audio,
        sample_rate,
        codec,
        *,
        layout="mono",
        bit_rate=0,
        tags=(),
        chapters=(),
        cover=False,
        options=None,
    ):
        path = tmp_path / name
        with av.open(str(path), "w", container_options=options) as container:
            container.metadata.update(tags)
            container.set_chapters(list(chapters))
            track = _add_sound(container, codec, sample_rate, layout, bit_rate)
            if cover:
                picture = _add_picture(container, "png", "rgb24")
                picture.disposition = av.stream.Disposition.attached_pic
                container.mux(picture.encode(_image(9)) + picture.encode(None))
            container.mux(track.encode(_frame(audio, track, 0)) + track.encode(None))
        return path

    return make


@pytest.fixture
def make_video(tmp_path):
    """Three seconds of video, with 48 kHz audio. `pieces` maps each start sample to its audio."""

    def make(
        name, pieces, codec="aac", *, second_track=False, rotation=0, video="libx264", b_frames=None
    ):
        path = tmp_path / name
        with av.open(str(path), "w") as container:
            options = {} if b_frames is None else {"bf": str(b_frames)}
            picture = _add_picture(container, video, "yuv420p", options)
            if rotation:
                picture.set_display_rotation(rotation)
            tracks = [_add_sound(container, codec, 48_000, "mono") for _ in range(1 + second_track)]
            tracks[-1].metadata["language"] = "fra"
            for index in range(30):
                container.mux(picture.encode(_image(index)))
            container.mux(picture.encode(None))
            for track in tracks:
                for start, audio in pieces.items():
                    for offset in range(0, len(audio), 960):
                        frame = _frame(audio[offset : offset + 960], track, start + offset)
                        container.mux(track.encode(frame))
                container.mux(track.encode(None))
        return path

    return make


@pytest.fixture
def decode():
    """Return a file's samples as (samples, channels), and the time of the first."""

    def decode(path):
        with av.open(str(path)) as container:
            frames = list(container.decode(audio=0))
        converter = av.AudioResampler(format="dbl")
        blocks = [
            b.to_ndarray().reshape(b.samples, -1) for f in frames for b in converter.resample(f)
        ]
        return np.concatenate(blocks), frames[0].time

    return decode


@pytest.fixture
def rewrite(tmp_path):
    """Pass a file through the reader and the writer. Return the new path and the notes."""

    def rewrite(source, name, change=lambda block: block):
        path = tmp_path / name
        with open_recording(source) as recording, write_file(path, recording, name=name) as writer:
            for block in recording.blocks(writer.copy):
                writer.write(change(block))
        return path, writer.notes()

    return rewrite
