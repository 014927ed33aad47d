"""Play a file down a telephone line in Twilio's framing, and save what comes back as a WAV file.

python examples/twilio_mock_caller.py samples/noisy.flac clean.wav ws://127.0.0.1:8765
"""

import asyncio
import itertools
import json
import sys
import wave
from base64 import b64decode, b64encode
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly
from websockets.asyncio.client import ClientConnection, connect

from voxsieve.streaming.encodings import ENCODINGS
from voxsieve.streaming.media.reader import read_audio

RATE, PACKET_SAMPLES, SILENCE = 8000, 160, b"\xff"
STREAM_SID, CALL = "MZ" + "0" * 32, {"accountSid": "AC" + "0" * 32, "callSid": "CA" + "0" * 32}
MULAW = ENCODINGS["mulaw"]


async def call(bridge: ClientConnection, voice: bytes) -> bytes:
    heard, numbers = bytearray(), itertools.count(1)

    async def say(event: str, body: dict[str, object]) -> None:
        envelope = {"event": event, "sequenceNumber": str(next(numbers)), "streamSid": STREAM_SID}
        await bridge.send(json.dumps(envelope | {event: body}))

    async def listen() -> None:
        async for message in bridge:
            reply = json.loads(message)
            if (reply["event"], reply["streamSid"]) == ("media", STREAM_SID):
                heard.extend(b64decode(reply["media"]["payload"]))

    listening = asyncio.create_task(listen())
    await bridge.send(json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"}))
    media_format = {"encoding": "audio/x-mulaw", "sampleRate": RATE, "channels": 1}
    start = {"streamSid": STREAM_SID, "tracks": ["inbound"], "mediaFormat": media_format}
    await say("start", CALL | start | {"customParameters": {}})
    # A line carries silence after the voice. The caller stays on for up to 10 s to hear it all.
    for index, at in enumerate(range(0, len(voice) + 10 * RATE, PACKET_SAMPLES)):
        if len(heard) >= len(voice):
            break
        payload = b64encode(voice[at : at + PACKET_SAMPLES].ljust(PACKET_SAMPLES, SILENCE))
        media = {"track": "inbound", "chunk": str(index + 1), "timestamp": str(20 * index)}
        await say("media", {**media, "payload": payload.decode()})
        await asyncio.sleep(PACKET_SAMPLES / RATE)
    await say("stop", {**CALL})
    await listening
    return bytes(heard[: len(voice)])


async def main(source: str, target: str, url: str) -> None:
    audio, rate = read_audio(Path(source))
    narrow = resample_poly(audio.mean(axis=1), RATE, rate)
    voice = MULAW.encode(np.clip(narrow * 32768, -32768, 32767).astype(np.int16))
    async with connect(url) as bridge:
        heard = await call(bridge, voice)
    with wave.open(target, "wb") as clean:
        clean.setparams((1, 2, RATE, 0, "NONE", ""))
        clean.writeframes(MULAW.decode(heard).tobytes())


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
