"""The cleaner that sends its audio to a voxsieve server."""

import threading
from contextlib import suppress

from voxsieve.clients.microphone.cleaner import Deliver
from voxsieve.clients.remote.blocking import Client
from voxsieve.clients.remote.errors import ServerError
from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.samples import to_floats


class RemoteCleaner:
    """While the server is away, nothing comes back: silence, and never the noisy input."""

    def __init__(
        self, client: Client, sample_rate: int, max_reduction_db: float | None, deliver: Deliver
    ) -> None:
        self._server = client.server
        self._stream = client.live(sample_rate, max_reduction_db=max_reduction_db)
        self._max_reduction_db = max_reduction_db
        self._sent = self._returned = 0
        self.hop_samples = self._stream.frame_samples
        self._receiver = threading.Thread(
            target=self._receive, args=(deliver,), name="voxsieve-receiver", daemon=True
        )
        self._receiver.start()

    @property
    def delay_samples(self) -> int:
        return max(self._sent - self._returned, 0) if self._stream.is_connected else 0

    @property
    def trouble(self) -> str | None:
        return None if self._stream.is_connected else f"{self._server} is away. Reconnecting."

    def submit(self, block: Floats, max_reduction_db: float | None) -> None:
        if max_reduction_db != self._max_reduction_db:
            self._max_reduction_db = max_reduction_db
            self._stream.configure(max_reduction_db)
        self._sent += len(block)
        self._stream.send(block)

    def close(self) -> None:
        self._stream.close()
        self._receiver.join()

    def _receive(self, deliver: Deliver) -> None:
        with suppress(ServerError):  # The next `submit` raises it too.
            for output in self._stream:
                speech = to_floats(output.audio[:, None])[0]
                self._returned = output.start + len(speech)
                deliver(speech, self._stream.speech_probability)
