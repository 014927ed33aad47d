"""A pipe that PyAV can read without swallowing Ctrl-C."""

import io
from collections.abc import Generator

_PEEK_BYTES = 4096


class InputPipe:
    """Turns an interrupt during a read into the end of the input, to be raised again later.

    PyAV prints and drops a KeyboardInterrupt raised inside its read callback.
    """

    def __init__(self, file: io.BufferedReader) -> None:
        self.head = io.BytesIO(file.peek(_PEEK_BYTES))
        self.size: int | None = None
        """The number of bytes that came, once the pipe has ended."""
        self._interrupted = False
        reads = self._reads(file)
        next(reads)
        # A generator resumes inside its `try`. A method could be interrupted on the way in.
        self.read = reads.send

    def raise_if_interrupted(self) -> None:
        if self._interrupted:
            raise KeyboardInterrupt

    def _reads(self, file: io.BufferedReader) -> Generator[bytes, int]:
        try:
            count, wanted = 0, (yield b"")
            while data := file.read1(wanted):
                count += len(data)
                wanted = yield data
            self.size = count
        except KeyboardInterrupt:
            self._interrupted = True
        while True:
            yield b""
