"""Synthesized audio and small measures that the tests share."""

import os

import numpy as np
import pytest

from voxsieve.models import synthesis


def speech(seconds, sample_rate, seed=0):
    return synthesis.speech(seconds, sample_rate, seed)


def noise(seconds, sample_rate, seed=0):
    return synthesis.noise(seconds, sample_rate, seed)


def noisy(seconds, sample_rate, seed=0):
    return speech(seconds, sample_rate, seed) + noise(seconds, sample_rate, seed)


def snr_db(clean, estimate):
    clean, estimate = np.asarray(clean, np.float64), np.asarray(estimate, np.float64)
    return 10 * np.log10(np.sum(clean**2) / (np.sum((estimate - clean) ** 2) + 1e-30))


def need(condition, reason):
    """Skip a test whose outside part is missing, unless this run must have them all."""
    if not condition:
        (pytest.fail if os.environ.get("VOXSIEVE_REQUIRE_ALL") == "1" else pytest.skip)(reason)
