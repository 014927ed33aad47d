"""Clean a 16-bit mono WAV file on a server, with `websockets` and nothing from voxsieve.

python examples/plain_websockets.py noisy.wav clean.wav ws://127.0.0.1:8000
"""

import asyncio
import json
import os
import sys
import wave
from contextlib import suppress

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException


async def send(noisy: wave.Wave_read, websocket: ClientConnection) -> None:
    with suppress(ConnectionClosed):  # The server's last message says why.
        while samples := noisy.readframes(4096):
            await websocket.send(samples)
        await websocket.send(json.dumps({"type": "end"}))


async def main(source: str, target: str, server: str) -> None:
    token = os.environ.get("VOXSIEVE_TOKEN")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    pieces = []
    with wave.open(source) as noisy:
        if (noisy.getnchannels(), noisy.getsampwidth()) != (1, 2):
            sys.exit(f"error: {source} must be 16-bit mono.")
        url = f"{server.rstrip('/')}/v1/stream?sample_rate={noisy.getframerate()}"
        async with connect(url, additional_headers=headers) as websocket:
            # Sending and reading go on at once, or both sides would fill up and wait.
            sending = asyncio.create_task(send(noisy, websocket))
            async for message in websocket:
                if isinstance(message, bytes):
                    pieces.append(message)
                elif (event := json.loads(message))["type"] == "error":
                    sys.exit(f"error: {event['message']}")
            await sending
    with wave.open(target, "wb") as clean:
        clean.setparams(noisy.getparams())
        clean.writeframes(b"".join(pieces))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        asyncio.run(main(*sys.argv[1:]))
    except EOFError, wave.Error:
        sys.exit(f"error: {sys.argv[1]} is not a 16-bit WAV file.")
    except (OSError, WebSocketException) as error:
        sys.exit(f"error: {error}")
