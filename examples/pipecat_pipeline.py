"""Play a 16-bit WAV file into a pipecat pipeline, and save what its processors would hear.

python examples/pipecat_pipeline.py noisy.wav clean.wav
"""

import asyncio
import sys
import wave

from pipecat.frames.frames import EndFrame, Frame, InputAudioRawFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.workers.runner import WorkerRunner

from voxsieve.clients.adapters.pipecat import VoxsieveFilter


class Listener(FrameProcessor):
    """Stands where speech recognition would."""

    def __init__(self) -> None:
        super().__init__()
        self.heard: asyncio.Queue[bytes] = asyncio.Queue()

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, InputAudioRawFrame):
            self.heard.put_nowait(frame.audio)
        await self.push_frame(frame, direction)


async def main(noisy: wave.Wave_read, clean: wave.Wave_write) -> None:
    rate, channels = noisy.getframerate(), noisy.getnchannels()
    params = TransportParams(
        audio_in_enabled=True,
        audio_in_sample_rate=rate,
        audio_in_channels=channels,
        audio_in_filter=VoxsieveFilter(channels=channels),  # The one line that your bot needs.
    )
    transport, listener = BaseInputTransport(params), Listener()
    worker = PipelineWorker(Pipeline([transport, listener]), enable_rtvi=False)

    @worker.event_handler("on_pipeline_started")
    async def play(worker: PipelineWorker, start: Frame) -> None:
        await transport.set_transport_ready(start)
        while samples := noisy.readframes(rate // 50):
            await transport.push_audio_frame(InputAudioRawFrame(samples, rate, channels))
            clean.writeframes(await listener.heard.get())
        await worker.queue_frame(EndFrame())

    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with wave.open(sys.argv[1]) as noisy:
        if noisy.getsampwidth() != 2:
            sys.exit(f"error: {sys.argv[1]} must be 16-bit.")
        with wave.open(sys.argv[2], "wb") as clean:
            clean.setparams(noisy.getparams())
            asyncio.run(main(noisy, clean))
