import numpy as np
import pytest
import signals

import voxsieve


@pytest.fixture(scope="session")
def pcm():
    """Makes half a second of noisy speech as int16, shaped (samples, channels)."""

    def make(sample_rate, channels=1, seed=0):
        talkers = [signals.noisy(0.5, sample_rate, seed + index) for index in range(channels)]
        return (np.clip(np.stack(talkers, axis=1), -1, 1) * 32767).astype(np.int16)

    return make


@pytest.fixture(params=["default", "look-ahead"])
def any_model(request, look_ahead_model_path):
    return voxsieve.load("default" if request.param == "default" else look_ahead_model_path)
