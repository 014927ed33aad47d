"""Holds many streams while clients come, go and vanish, and watches memory and descriptors."""

import argparse
import random
import socket
import struct
import time
from collections import Counter, deque
from time import perf_counter

import psutil
from callers import MESSAGE_SECONDS, Caller, Switchboard
from launching import VOXSIEVE, running

MEAN_CALL_SECONDS = 30
WAYS_TO_LEAVE = ["end", "end", "bad message", "reset", "silence"]
SILENT_SECONDS = 60  # Longer than the server's patience, so it is the server that lets go.


class Crowd:
    def __init__(self, port: int, streams: int) -> None:
        self.outcomes: Counter[str] = Counter()
        self._port = port
        self._random = random.Random(0)
        self._board = Switchboard()
        self._ending: list[Caller] = []
        self._silent: deque[tuple[float, Caller]] = deque()
        self._callers = [self._arrive() for _ in range(streams)]

    def tick(self, due: float) -> None:
        self._board.listen(until=due)
        for index, caller in enumerate(self._callers):
            caller.send(due)
            caller.round_trips.clear()
            if not caller.is_open:
                self.outcomes[f"closed by the server with {caller.protocol.close_rcvd}"] += 1
            elif self._random.random() < MESSAGE_SECONDS / MEAN_CALL_SECONDS:
                self._leave(caller, self._random.choice(WAYS_TO_LEAVE))
            else:
                continue
            self._callers[index] = self._arrive()
        for caller in [caller for caller in self._ending if not caller.is_open]:
            self._ending.remove(caller)
            self.outcomes["samples lost"] += (caller.sent_bytes - caller.received_bytes) // 2
        while self._silent and self._silent[0][0] < perf_counter():
            self._silent.popleft()[1].socket.close()

    def hang_up(self) -> None:
        for caller in [*self._board.callers.values(), *(caller for _, caller in self._silent)]:
            caller.socket.close()

    def _arrive(self) -> Caller:
        caller = Caller(self._port, self._random.choice([8_000, 16_000, 16_000, 48_000]))
        self._board.add(caller)
        return caller

    def _leave(self, caller: Caller, way: str) -> None:
        self.outcomes[way] += 1
        if way == "end":
            caller.end()
            self._ending.append(caller)
        elif way == "bad message":
            caller.say("{")
        elif way == "reset":
            self._board.remove(caller)
            caller.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            caller.socket.close()
        else:
            self._board.remove(caller)
            self._silent.append((perf_counter() + SILENT_SECONDS, caller))


def report(label: str, server: psutil.Process) -> None:
    memory = server.memory_info().rss / 1e6
    print(f"{label}: {memory:.1f} MB, {server.num_fds()} descriptors", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--minutes", type=int, default=30)
    arguments = parser.parse_args()
    # A silent client keeps its place until the server gives up on it.
    with running([*VOXSIEVE, "--max-streams", str(2 * arguments.streams)]) as (port, server):
        report("before", server)
        crowd = Crowd(port, arguments.streams)
        due = perf_counter()
        for minute in range(1, arguments.minutes + 1):
            for _ in range(round(60 / MESSAGE_SECONDS)):
                crowd.tick(due := due + MESSAGE_SECONDS)
            report(f"minute {minute} ({perf_counter() - due:.1f} s behind)", server)
        crowd.hang_up()
        time.sleep(5)
        report("after", server)
        print(dict(crowd.outcomes))


if __name__ == "__main__":
    main()
