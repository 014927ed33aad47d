"""Keeps background work from taking the core away from live streams."""

import os
import sys

NICENESS = 10  # About a tenth of a core that live streams want, and all of one that they do not.


def lower_priority(task_id: int = 0) -> None:
    """Lower that of a process, or of the calling thread. Only Linux ranks threads one by one."""
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, task_id, os.getpriority(os.PRIO_PROCESS, 0) + NICENESS)
