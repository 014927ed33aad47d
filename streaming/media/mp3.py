"""Give an MP3 stream its exact start and end, which FFmpeg and LAME get wrong between them."""

import struct
from collections.abc import Callable
from typing import Any

import av
from av.packet import PacketSideData


class Mp3Edges:
    """Marks the encoder's delay on the first packet, and its padding on the last."""

    def __init__(self, encoder: av.AudioCodecContext) -> None:
        self._encoder = encoder
        self._first: av.Packet[Any] | None = None
        self._side_data: PacketSideData | None = None

    def mark_start(self, packets: list[av.Packet[Any]]) -> None:
        """Below 32 kHz the delay spans two packets, and the muxer reads only the first one's."""
        for packet in packets:
            if packet.has_sidedata("skip_samples"):
                if self._first is None:
                    self._first, self._side_data = packet, packet.get_sidedata("skip_samples")
                self._mark(packet, padding=0)

    def finish(
        self, encode_silence: Callable[[], list[av.Packet[Any]]], end: int
    ) -> list[av.Packet[Any]]:
        """Return the last packets of a stream that ends at sample `end`.

        Silence pushes them out, since a flush overflows FFmpeg's buffer: in stereo at a constant
        bit rate, the LAME in PyAV's wheels holds back some fifty frames.
        """
        packets = []
        while True:
            for packet in encode_silence():
                packets.append(packet)
                assert packet.pts is not None
                if (padding := packet.pts + self._encoder.frame_size - end) >= 0:
                    packet.duration = self._encoder.frame_size - padding
                    self._mark(packet, padding)
                    return packets

    def _mark(self, packet: av.Packet[Any], padding: int) -> None:
        assert self._side_data is not None  # PyAV can copy side data, but not make it.
        delay = self._encoder.initial_padding if packet is self._first else 0
        self._side_data.update(struct.pack("<IIxx", delay, padding))
        packet.set_sidedata(self._side_data)
