import numpy as np
import pytest
import signals


@pytest.fixture(scope="session")
def audio():
    """Noisy speech at 16 kHz as int16, which ends inside a frame."""
    return (np.clip(signals.noisy(1, 16_000), -1, 1) * 32767).astype(np.int16)[:-37]
