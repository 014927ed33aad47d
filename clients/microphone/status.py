"""What a live microphone tells about itself."""

from dataclasses import dataclass

from voxsieve.clients.microphone.meter import LOWEST_DB


@dataclass(frozen=True)
class Status:
    """A moment of a running microphone.

    Attributes:
        state: What it is doing, or waiting for, as a sentence.
        is_flowing: Whether the input is open.
        trouble: What keeps it from working, and the remedy.
        input_db, output_db: RMS over the last 100 ms, against full scale.
        delay_ms: From input to output, with the devices' own as PortAudio estimates them.
        dropouts: Gaps in the sound since the start.
    """

    state: str = "Starting."
    is_flowing: bool = False
    trouble: str | None = None
    input_db: float = LOWEST_DB
    output_db: float = LOWEST_DB
    speech_probability: float = 0.0
    delay_ms: float = 0.0
    dropouts: int = 0

    @property
    def reduction_db(self) -> float:
        """How much quieter the output is than the input."""
        return max(self.input_db - self.output_db, 0.0)
