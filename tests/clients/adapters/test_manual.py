import asyncio
import re
from pathlib import Path

from livekit import rtc
from pipecat.pipeline.pipeline import Pipeline
from pipecat.processors.filters.identity_filter import IdentityFilter

from voxsieve.clients.adapters import livekit, pipecat

MANUAL = (Path(__file__).parents[3] / "docs/adapters.md").read_text()
# The last block is for LiveKit Agents, which needs a room.
FILTER, PROCESSOR, STREAM, _ = re.findall(r"```python\n(.*?)```", MANUAL, re.S)


class Transport:
    input = IdentityFilter


def test_the_documented_pipecat_code_runs():
    names = {"Pipeline": Pipeline, "transport": Transport, "stt": IdentityFilter()}
    exec(FILTER + PROCESSOR.replace(", ...", ""), names)
    assert isinstance(names["params"].audio_in_filter, pipecat.VoxsieveFilter)
    assert pipecat.VoxsieveProcessor in map(type, names["pipeline"].processors)


def test_the_documented_livekit_code_runs():
    async def main():
        source = rtc.AudioSource(48_000, 1)
        names = {"track": rtc.LocalAudioTrack.create_audio_track("microphone", source)}
        exec(STREAM, names)
        assert isinstance(names["stream"]._processor, livekit.VoxsieveProcessor)
        await names["stream"].aclose()
        await source.aclose()

    asyncio.run(main())
