"""The array types of the engine, and how its loops are compiled.

Arrays run time first: `(frames, streams, ...)`. State is `(streams, size)`, all zeros at the start.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Units = NDArray[Any]  # Whatever a filterbank needs to resynthesise, such as complex spectra.

# Freeing a large block teaches glibc to keep such memory. Otherwise it hands a step's arrays back
# to the kernel each time, and the next step pays a page fault for every 4 kB of them.
np.empty(8 << 20, np.uint8)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop with numba, cached on disk and free of the interpreter lock."""
    return _compile(function, frees_lock=True)


def compiled_brief[Function: Callable[..., Any]](function: Function) -> Function:
    """For a loop that takes a microsecond a frame, less than handing the lock to another thread."""
    return _compile(function, frees_lock=False)


def _compile[Function: Callable[..., Any]](function: Function, frees_lock: bool) -> Function:
    # Reordered sums vectorise. NaN and infinity keep their meaning, so checks still see them.
    fastmath = {"reassoc", "contract", "nsz", "arcp"}
    # Without inlining, a loop just compiled and one from the cache call copies that round apart.
    options = {"error_model": "numpy", "fastmath": fastmath, "forceinline": True}
    dispatcher = numba.njit(nogil=frees_lock, **options)(function)
    with suppress(RuntimeError):  # With no folder to write to, each start compiles again.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


@compiled
def row(state: Floats, stream: int) -> Floats:
    """One stream's state, as a view that the compiler knows to be contiguous and can vectorise."""
    return np.ascontiguousarray(state[stream])


@compiled
def copy(source: Floats, target: Floats) -> None:
    """Copy forwards. Slice assignment in numba compiles slowly and allocates on overlap."""
    for i in range(len(source)):
        target[i] = source[i]
