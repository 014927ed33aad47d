"""Steps the waiting streams of one model together, the live ones first."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from time import perf_counter
from typing import Protocol

from voxsieve.server.catalog import WIDE_RATE, ServedModel
from voxsieve.server.metrics import Metrics
from voxsieve.server.pace import Pace
from voxsieve.server.process import lower_priority
from voxsieve.server.steps import Separated, Step, run_steps
from voxsieve.streaming.engine import FRAMES_PER_STEP

LIVE_STREAMS = 64  # In one turn. A larger batch is no cheaper, and its first stream waits longer.
LIVE_FRAMES = 4  # Of one stream in one turn: twice the usual message, so a late one catches up.
SPARE_SECONDS = 0.001  # Of each turn, for all the streams that run ahead of real time.
LONGEST_NEGLECT_SECONDS = 0.02  # They get that this often even while live streams wait.
# After this long with no live stream, they get several turns in one.
QUIET_SECONDS, QUIET_TURNS = 0.25, 4
# A step has a fixed cost, so a busy server lets streams gather. A quiet one has no need to.
STREAMS_PER_GATHERING_MS = 25
LONGEST_GATHERING_MS = 4


class Caller(Protocol):
    """A stream as the batcher sees it. Neither method raises."""

    pace: Pace

    def take(self, frames: int, now: float) -> Step | None: ...

    def deliver(self, step: Step, result: Separated | Exception) -> None: ...


class Batcher:
    """Serves live streams as they came, and the others in rotation with the time left over."""

    def __init__(self, served: ServedModel, metrics: Metrics) -> None:
        self.served = served
        self.open_streams = 0
        self._live: dict[Caller, float] = {}  # With the time since which each has waited.
        self._ahead: dict[Caller, None] = {}
        self._spared_at = self._live_at = 0.0
        self._has_work = asyncio.Event()
        self._spare_frames = max(int(SPARE_SECONDS / served.frame_cost(WIDE_RATE)), 1)
        # The engine frees the interpreter lock, so a thread lets other models' streams pass.
        self._thread = ThreadPoolExecutor(1, initializer=lower_priority) if served.is_slow else None
        self._audio_seconds = metrics.audio_seconds.labels(served.name)
        self._step_seconds = metrics.step_seconds.labels(served.name)
        self._batch_size = metrics.batch_size.labels(served.name)
        self._queue_delay = metrics.queue_delay.labels(served.name)

    def wake(self, caller: Caller) -> None:
        """Give a stream a place in line, unless it has one."""
        if caller in self._live or caller in self._ahead:
            return
        now = perf_counter()
        if caller.pace.is_live(now):
            self._live[caller] = now
        else:
            self._ahead[caller] = None
        self._has_work.set()

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            started = perf_counter()
            await self._turn(started)
            if self._live or self._ahead:
                await asyncio.sleep(0)  # The sockets are read between turns.
                continue
            self._has_work.clear()
            gathering_ms = min(self.open_streams // STREAMS_PER_GATHERING_MS, LONGEST_GATHERING_MS)
            if (wait := started + gathering_ms / 1000 - perf_counter()) > 0:
                await asyncio.sleep(wait)

    async def _turn(self, now: float) -> None:
        if live := list(islice(self._live, LIVE_STREAMS)):
            self._live_at = now
            waiting_since = [self._live.pop(caller) for caller in live]
            taken = [(caller, step) for caller in live if (step := caller.take(LIVE_FRAMES, now))]
            await self._serve(taken)
            self._queue_delay.observe(now - waiting_since[0])
        if self._ahead and (not self._live or now - self._spared_at > LONGEST_NEGLECT_SECONDS):
            self._spared_at = now
            await self._serve(self._take_ahead())

    def _take_ahead(self) -> list[tuple[Caller, Step]]:
        now, taken = perf_counter(), []
        frames = self._spare_frames * (QUIET_TURNS if now - self._live_at > QUIET_SECONDS else 1)
        if frames > FRAMES_PER_STEP:  # Whole steps of the engine.
            frames -= frames % FRAMES_PER_STEP
        count = min(len(self._ahead), max(frames // LIVE_FRAMES, 1))
        for caller in list(islice(self._ahead, count)):
            del self._ahead[caller]
            if step := caller.take(frames // count, now):
                taken.append((caller, step))
            if perf_counter() - now > SPARE_SECONDS:  # Tiny messages are slow to read.
                break
        return taken

    async def _serve(self, taken: list[tuple[Caller, Step]]) -> None:
        if not taken:
            return
        steps, started = [step for _, step in taken], perf_counter()
        if self._thread:
            loop = asyncio.get_running_loop()
            results = await loop.run_in_executor(self._thread, run_steps, steps)
        else:
            results = run_steps(steps)
        elapsed = perf_counter() - started
        for (caller, step), result in zip(taken, results, strict=True):
            caller.deliver(step, result)
        self._step_seconds.observe(elapsed)
        self._batch_size.observe(len(steps))
        self._audio_seconds.inc(sum([len(step.chunk) / step.sample_rate for step in steps]))
