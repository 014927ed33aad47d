"""Play a 16-bit WAV file into a LiveKit track, and save the frames that an agent would get.

python examples/livekit_frames.py noisy.wav clean.wav
"""

import asyncio
import sys
import wave

from livekit import rtc

from voxsieve.clients.adapters.livekit import VoxsieveProcessor


async def main(noisy: wave.Wave_read, clean: wave.Wave_write) -> None:
    rate, channels = noisy.getframerate(), noisy.getnchannels()
    # In a room, the track is a participant's. A local one needs no LiveKit server.
    source = rtc.AudioSource(rate, channels, queue_size_ms=0)
    track = rtc.LocalAudioTrack.create_audio_track("microphone", source)
    stream = rtc.AudioStream(
        track,
        sample_rate=rate,
        num_channels=channels,
        noise_cancellation=VoxsieveProcessor(),  # The one line that your agent needs.
    )
    length = rate // 100  # A source with no queue takes exactly 10 ms.
    while samples := noisy.readframes(length):
        padded = samples.ljust(2 * channels * length, b"\0")
        await source.capture_frame(rtc.AudioFrame(padded, rate, channels, length))
        event = await anext(stream)
        clean.writeframes(bytes(event.frame.data)[: len(samples)])
    await stream.aclose()
    await source.aclose()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with wave.open(sys.argv[1]) as noisy:
        if noisy.getsampwidth() != 2:
            sys.exit(f"error: {sys.argv[1]} must be 16-bit.")
        with wave.open(sys.argv[2], "wb") as clean:
            clean.setparams(noisy.getparams())
            asyncio.run(main(noisy, clean))
