"""What one would write without voxsieve: a FastAPI handler that calls pyrnnoise.

It takes 48 kHz, RNNoise's own rate, so it pays for no resampler. Nor is RNNoise's delay counted.
"""

import numpy as np
from fastapi import FastAPI, WebSocket
from pyrnnoise import rnnoise

app = FastAPI()


@app.get("/readyz")
async def readyz() -> None:
    return None


@app.websocket("/v1/stream")
async def stream(websocket: WebSocket) -> None:
    await websocket.accept()
    state = rnnoise.create()
    try:
        while data := (await websocket.receive()).get("bytes"):
            frames = np.frombuffer(data, np.int16).reshape(-1, rnnoise.FRAME_SIZE)
            cleaned = [rnnoise.process_mono_frame(state, frame)[0] for frame in frames]
            await websocket.send_bytes(np.concatenate(cleaned).tobytes())
    finally:
        rnnoise.destroy(state)
