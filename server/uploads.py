"""Holds uploads on disk for as long as their requests last, and has them cleaned."""

import asyncio
import multiprocessing
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from voxsieve.server import spool
from voxsieve.server.process import lower_priority
from voxsieve.server.refusals import Cause, Refusal
from voxsieve.server.settings import MIB, Settings
from voxsieve.server.upload_process import Job, Report, work

PROCESSES = 2  # So that one long file does not hold up the short ones.


class Uploads:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._deadlines: set[asyncio.Timeout] = set()
        self._turns = asyncio.Semaphore(PROCESSES)
        self._idle: list[_Cleaner] = []
        self.held = 0

    @asynccontextmanager
    async def folder(self) -> AsyncIterator[Path]:
        """A private place for one upload and its result, for the length of the request."""
        if self.held >= self._settings.max_uploads:
            raise Refusal(Cause.FULL, "the server has too many uploads. Try again shortly.")
        try:
            folder, holding = spool.make_folder()
        except OSError as error:
            raise _no_room(error) from error
        self.held += 1
        try:
            async with asyncio.timeout(None) as deadline:
                self._deadlines.add(deadline)
                yield folder
        except TimeoutError:
            raise Refusal(Cause.RESTARTING, "the server is restarting. Try again.") from None
        finally:
            self._deadlines.discard(deadline)
            await asyncio.to_thread(holding.close)
            self.held -= 1

    def check_size(self, size: int) -> None:
        if size > self._settings.max_upload_mib * MIB:
            raise Refusal(
                Cause.TOO_BIG,
                f"the upload is larger than {self._settings.max_upload_mib:g} MiB. "
                "Compress it, or raise --max-upload-mib.",
            )

    async def save(self, body: AsyncIterator[bytes], path: Path) -> None:
        patience = self._settings.idle_seconds
        try:
            with path.open("wb") as file:
                while piece := await asyncio.wait_for(anext(body, b""), patience):
                    self.check_size(file.tell() + len(piece))
                    await asyncio.to_thread(file.write, piece)
        except TimeoutError:
            raise Refusal(Cause.IDLE, f"the upload stalled for {patience:g} s.") from None
        except OSError as error:
            raise _no_room(error) from error

    async def clean(self, job: Job) -> Report:
        """Run a job when its turn comes. Cancelling this stops the work."""
        async with self._turns:
            self._idle = [cleaner for cleaner in self._idle if cleaner.is_alive()]
            cleaner = self._idle.pop() if self._idle else _Cleaner()
            try:
                answer = await asyncio.to_thread(cleaner.run, job)
            except asyncio.CancelledError:
                await asyncio.to_thread(cleaner.kill)
                raise
            self._idle.append(cleaner)
        if isinstance(answer, Refusal):
            raise answer
        return answer

    def cut_off(self) -> None:
        """End the requests that are left."""
        while self._deadlines:
            self._deadlines.pop().reschedule(0)

    def close(self) -> None:
        """End the processes, for which Python would otherwise wait at exit."""
        while self._idle:
            self._idle.pop().kill()


def _no_room(error: OSError) -> Refusal:
    return Refusal(Cause.FULL, f"cannot store the upload: {error.strerror}.")


class _Cleaner:
    """One process, which is kept for the next job since it takes a second to start."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=work, args=(far_end,))
        self._process.start()
        far_end.close()
        self._known_models: set[str] = set()
        lower_priority(self._process.pid or 0)

    def run(self, job: Job) -> Report | Refusal:
        try:
            self._pipe.send(job._replace(graph=b"") if job.model in self._known_models else job)
            self._known_models.add(job.model)
            answer: Report | Refusal = self._pipe.recv()
        except EOFError, OSError:
            self.kill()  # A dying process looks alive for a moment, and would get the next job.
            return Refusal(Cause.FAULT, "the server failed on this file.")
        return answer

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
