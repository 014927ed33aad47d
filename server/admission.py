"""Decides whether there is room for one more stream."""

from collections.abc import MutableSequence

from voxsieve.server.catalog import NARROW_RATE, ServedModel
from voxsieve.server.refusals import Cause, Refusal

USABLE_CORES = 0.8  # Of a worker's one. The rest absorbs bursts, and keeps round trips short.


class Admission:
    """Counts load in streams of the default model.

    Args:
        yardstick: The default model.
        max_streams: The operator's limit, over all workers. Without one, each worker fills its
            own core.
        loads: Each worker's load, in memory that they share. This one writes `loads[index]`.
    """

    def __init__(
        self,
        yardstick: ServedModel,
        max_streams: int | None,
        loads: MutableSequence[float],
        index: int,
    ) -> None:
        self._yardstick = yardstick
        self._is_explicit = max_streams is not None
        self._loads = loads
        self._index = index
        self.limit = max_streams or max(int(USABLE_CORES / yardstick.cores(NARROW_RATE)), 1)

    @property
    def worker_limit(self) -> float:
        return self.limit / len(self._loads) if self._is_explicit else self.limit

    def weigh(self, served: ServedModel, sample_rate: int) -> float:
        """A stream that outweighs the limit counts as the limit, so an empty server takes it."""
        unit = self._yardstick.cores(sample_rate if self._is_explicit else NARROW_RATE)
        # Sixteenths add and subtract exactly, so the load returns to zero.
        return min(max(round(16 * served.cores(sample_rate) / unit), 1) / 16, self.limit)

    def enter(self, weight: float) -> None:
        # Claiming before counting lets two workers race for the last place with no lock.
        self._loads[self._index] += weight
        if (sum(self._loads) if self._is_explicit else self._loads[self._index]) > self.limit:
            self.leave(weight)
            raise Refusal(Cause.FULL, "the server is full. Try again shortly.")

    def leave(self, weight: float) -> None:
        self._loads[self._index] -= weight
