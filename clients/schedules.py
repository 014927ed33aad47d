"""What it is to run many cleanings, and the plainest way: one by one."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import NamedTuple

from voxsieve.clients.cleaning import Cleaning, Separated
from voxsieve.streaming.errors import InputError

Outcome = list[str] | Exception
"""The notes of a cleaning, or why it failed."""


class Task(NamedTuple):
    cleaning: Cleaning
    input_bytes: int


Schedule = Callable[[Sequence[Task]], Generator[tuple[int, Outcome]]]
"""Yields each task's index and outcome. Closing it stops the rest, and leaves no partial file."""


def one_by_one(tasks: Sequence[Task]) -> Generator[tuple[int, Outcome]]:
    """A task starts only once the last one's outcome has been taken."""
    for index, task in enumerate(tasks):
        with closing(task.cleaning):
            lane = Lane(index, task)
            while lane.outcome is None:
                try:
                    separated = lane.separator.process(lane.block)
                except (InputError, OSError) as error:
                    lane.resume(error)
                else:
                    lane.resume(separated)
        yield index, lane.outcome


class Lane:
    """A cleaning under way: it waits for its `block` to be separated, or has an `outcome`."""

    def __init__(self, index: int, task: Task) -> None:
        self.index, self.task = index, task
        self.outcome: Outcome | None = None
        self.resume(None)

    def resume(self, answer: Separated | Exception | None) -> None:
        cleaning = self.task.cleaning
        try:
            if isinstance(answer, Exception):
                self.separator, self.block = cleaning.throw(answer)
            else:
                self.separator, self.block = cleaning.send(answer) if answer else next(cleaning)
        except StopIteration as end:
            self.outcome = end.value
        except Exception as error:
            self.outcome = error
