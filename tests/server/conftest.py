import numpy as np
import pytest
import signals


@pytest.fixture(scope="session")
def audio():
    """Noisy speech at 16 kHz as int16, which ends inside a frame."""
    return (np.clip(signals.noisy(1, 16_000), -1, 1) * 32767).astype(np.int16)[:-37]


@pytest.fixture(scope="session")
def assert_rounds_to():
    """For int16 from another process: loops just compiled and loops from the cache round apart."""

    def compare(data, expected):
        np.testing.assert_allclose(np.frombuffer(data, np.int16), expected.ravel(), rtol=0, atol=4)

    return compare
