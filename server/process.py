"""What a serving process needs from the operating system."""

import os
import signal
import sys

OPEN_FILES = 10_240  # Far more sockets than a core can serve, and the most that macOS grants.
NICENESS = 10  # About a tenth of a core that live streams want, and all of one that they do not.


def stop_signals() -> list[signal.Signals]:
    """Those that begin a drain. A closed terminal is one, unless it is ignored, as by nohup."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers


def allow_many_sockets() -> float:
    """Lift the usual limit of 1,024 open files as far as is allowed, and return the limit."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    soft = max(soft, min(hard, OPEN_FILES))
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return soft


def lower_priority(task_id: int = 0) -> None:
    """Lower that of a process, or of the calling thread. Only Linux ranks threads one by one."""
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, task_id, os.getpriority(os.PRIO_PROCESS, 0) + NICENESS)
