"""SciPy's real Fourier transforms along the last axis, without their Python front.

For one frame, that front's checks and dispatch cost several times as much as the transform. What
lies behind it is private, so it is used only if it is there and gives the same answer.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import scipy.fft

from voxsieve.streaming.arrays import Floats, Units

_LAST_AXIS = (-1,)
_UNSCALED, _DIVIDED_BY_LENGTH = 0, 2


def _choose() -> tuple[Callable[[Floats], Units], Callable[[Units], Floats]]:
    with suppress(ImportError, TypeError, ValueError):
        from scipy.fft._duccfft.pyduccfft import c2r, r2c

        def forward(windows: Floats) -> Units:
            spectra: Units = r2c(windows, _LAST_AXIS, True, _UNSCALED, None, 1)
            return spectra

        def backward(spectra: Units) -> Floats:
            length = 2 * spectra.shape[-1] - 2
            windows: Floats = c2r(spectra, _LAST_AXIS, length, False, _DIVIDED_BY_LENGTH, None, 1)
            return windows

        ramps = np.arange(12, dtype=np.float32).reshape(2, 6)
        spectra = scipy.fft.rfft(ramps)
        if np.allclose(forward(ramps), spectra) and np.allclose(
            backward(spectra), ramps, atol=1e-4
        ):
            return forward, backward
    return scipy.fft.rfft, scipy.fft.irfft


rfft, irfft = _choose()
