"""Batching, pace, admission and liveness, with no socket."""

import asyncio
import threading
from dataclasses import replace

import numpy as np
import pytest

from voxsieve.server import batching
from voxsieve.server.admission import Admission
from voxsieve.server.batching import Batcher
from voxsieve.server.catalog import ServedModel
from voxsieve.server.liveness import Liveness
from voxsieve.server.metrics import Metrics
from voxsieve.server.pace import Pace
from voxsieve.server.refusals import Refusal
from voxsieve.server.steps import Step, run_steps
from voxsieve.streaming.aligned import AlignedStream


@pytest.fixture
def served(model):
    return ServedModel("default", "default", model, narrow_cost=10e-6, wide_cost=20e-6)


def step_of(model, chunk):
    return Step(AlignedStream(model.stream(16_000, whole_frames=True)), 16_000, chunk)


class Caller:
    """Takes all that it is offered, once."""

    def __init__(self, model, served_in_order, lead_seconds=0):
        self.pace = Pace()
        self.pace.charge(lead_seconds, batching.perf_counter())
        self._model, self._served_in_order = model, served_in_order

    def take(self, frames, now):
        return step_of(self._model, np.zeros(160 * frames, np.int16))

    def deliver(self, step, result):
        self._served_in_order.append(self)


async def serve(batcher, callers, served_in_order):
    for caller in callers:
        batcher.wake(caller)
    running = asyncio.create_task(batcher.run())
    while not set(callers) <= set(served_in_order):
        await asyncio.sleep(0)
    running.cancel()


def test_live_streams_share_one_step_and_go_before_floods(served, monkeypatch):
    frames = []

    def counting(steps):
        frames.append([len(step.chunk) // 160 for step in steps])
        return run_steps(steps)

    monkeypatch.setattr(batching, "run_steps", counting)
    monkeypatch.setattr(batching, "perf_counter", lambda: 100.0)
    order = []
    floods = [Caller(served.model, order, lead_seconds=60) for _ in range(100)]
    live = [Caller(served.model, order) for _ in range(30)]
    asyncio.run(serve(Batcher(served, Metrics()), floods + live, order))
    assert order == live + floods
    assert len(frames[0]) == len(live)
    assert max(map(sum, frames[1:])) * served.wide_cost <= batching.SPARE_SECONDS


def test_a_slow_model_does_not_hold_up_a_fast_one(served, monkeypatch):
    order, fast_is_done = [], threading.Event()
    slow_caller, fast_caller = Caller(served.model, order), Caller(served.model, order)

    def stalling(steps):
        monkeypatch.undo()
        fast_is_done.wait(10)
        return run_steps(steps)

    async def both():
        slow = Batcher(replace(served, narrow_cost=3e-3), Metrics())
        slow_serving = asyncio.create_task(serve(slow, [slow_caller], order))
        while batching.run_steps is stalling:
            await asyncio.sleep(0)
        await serve(Batcher(served, Metrics()), [fast_caller], order)
        fast_is_done.set()
        await slow_serving

    monkeypatch.setattr(batching, "run_steps", stalling)
    asyncio.run(both())
    assert order == [fast_caller, slow_caller]


def test_a_fault_in_one_step_leaves_the_rest_of_its_batch_unharmed(model, audio):
    chunk = audio[:640] / np.float32(32768)
    steps = [step_of(model, chunk) for _ in range(9)]
    steps[4] = step_of(model, chunk * np.nan)
    results = run_steps(steps)
    assert isinstance(results.pop(4), ValueError)
    [(alone, _)] = run_steps([step_of(model, chunk)])
    for speech, _ in results:
        np.testing.assert_allclose(speech, alone, atol=1e-6)


@pytest.mark.parametrize(("speed", "is_live"), [(0.5, True), (1.01, True), (2, False)])
def test_a_stream_is_live_at_about_real_time(speed, is_live):
    pace = Pace()
    for now in np.arange(0, 600, 0.02):
        pace.charge(0.02 * speed, now)
    assert pace.is_live(600) == is_live
    assert pace.is_live(601)


def count_admitted(admission, weight):
    for count in range(10_000):
        try:
            admission.enter(weight)
        except Refusal:
            return count
    raise AssertionError("there is no limit")


def test_an_explicit_limit_is_exact_for_default_at_any_rate_over_all_workers(served):
    loads = [0.0, 0.0]
    first, second = (Admission(served, 5000, loads, index) for index in range(2))
    first.enter(first.weigh(served, 16_000))
    assert count_admitted(second, second.weigh(served, 48_000)) == 4999


def test_a_costly_model_or_rate_takes_more_places(served):
    def room(model, sample_rate):
        admission = Admission(served, None, [0.0], 0)
        return count_admitted(admission, admission.weigh(model, sample_rate))

    assert room(served, 16_000) > room(served, 48_000) > 100
    assert room(replace(served, narrow_cost=3e-3), 16_000) == 2
    assert room(replace(served, narrow_cost=1.0), 16_000) == 1


def test_a_slow_reader_is_kept_and_one_that_stops_is_dropped():
    liveness = Liveness(40, now=0)
    for now in range(300):
        liveness.needs_ping(now, sent_bytes=now, unsent_bytes=1_000_000)
    liveness.note_input(340, 1)  # It still sends.
    with pytest.raises(Refusal, match="read nothing"):
        liveness.needs_ping(340, sent_bytes=299, unsent_bytes=2_000_000)
