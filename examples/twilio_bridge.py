"""Take calls from Twilio Media Streams, clean them on a server, and play each back to its caller.

python examples/twilio_bridge.py 8765 http://127.0.0.1:8000

Twilio reaches it through `<Connect><Stream url="wss://..."/></Connect>`. Before you open it to the
internet, put TLS in front and check the header X-Twilio-Signature.
"""

import asyncio
import json
import sys
from base64 import b64decode, b64encode
from functools import partial

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

import voxsieve
from voxsieve.clients.remote.live import AsyncLiveStream


async def take_call(client: voxsieve.AsyncClient, twilio: ServerConnection) -> None:
    try:
        # The µ-law bytes pass both ways as they are.
        async with client.live(8000, encoding="mulaw") as stream, asyncio.TaskGroup() as tasks:
            async for message in twilio:
                match json.loads(message):
                    case {"event": "start", "start": {"streamSid": stream_sid}}:
                        tasks.create_task(play_back(stream, twilio, stream_sid))
                    case {"event": "media", "media": {"track": "inbound", "payload": payload}}:
                        await stream.send(b64decode(payload))
                    case {"event": "stop"}:
                        break
            await stream.close()
    except* (voxsieve.ServerError, ConnectionClosed) as errors:
        print(f"call dropped: {errors.exceptions[0]}", file=sys.stderr)


async def play_back(stream: AsyncLiveStream, twilio: ServerConnection, stream_sid: str) -> None:
    """A real service would give the speech to a recogniser or to the other party."""
    async for output in stream:
        media = {"payload": b64encode(output.data).decode()}
        await twilio.send(json.dumps({"event": "media", "streamSid": stream_sid, "media": media}))


async def main(port: int, server: str) -> None:
    async with serve(partial(take_call, voxsieve.AsyncClient(server)), "127.0.0.1", port) as bridge:
        port = next(iter(bridge.sockets)).getsockname()[1]
        print(f"taking calls on ws://127.0.0.1:{port}", flush=True)
        await bridge.serve_forever()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    asyncio.run(main(int(sys.argv[1]), sys.argv[2]))
