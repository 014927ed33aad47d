"""voxsieve, the peers and doing nothing, behind one interface, with results kept between runs."""

import hashlib
import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.signal
import soxr

import voxsieve

LONGEST_DELAY_SECONDS = 0.1


class System(NamedTuple):
    name: str
    version: str  # Changes when its output may.
    clean: Callable  # From pairs to their cleaned noisy sides, aligned.


UNPROCESSED = System("Unprocessed", "", lambda pairs: [pair.noisy for pair in pairs])


def label(name):
    return f"voxsieve `{name}`"


def ours(name, max_reduction_db=None):
    model, title = voxsieve.load(name), label(name)
    if max_reduction_db is None:
        max_reduction_db = model.spec.max_reduction_db
    else:
        title += f" at {max_reduction_db:g} dB"
    options = {"model": model, "max_reduction_db": max_reduction_db}

    def clean(pairs):
        return [voxsieve.denoise(pair.noisy, pair.sample_rate, **options) for pair in pairs]

    return System(title, f"{hashlib.sha256(model.graph).hexdigest()} {max_reduction_db:g}", clean)


def theirs(peer):
    """A peer gets audio at its own rate, and has its delay found and removed."""

    def clean(pairs):
        outputs = []
        for pair in pairs:
            padded = np.pad(pair.noisy, (0, int(LONGEST_DELAY_SECONDS * pair.sample_rate) * 2))
            cleaned = peer.open()(soxr.resample(padded, pair.sample_rate, peer.sample_rate))
            outputs.append(soxr.resample(cleaned, peer.sample_rate, pair.sample_rate))
        delay = int(np.median(list(map(_delay, pairs, outputs, strict=True))))
        return [out[delay:][: len(pair.clean)] for pair, out in zip(pairs, outputs, strict=True)]

    return System(peer.name, f"{peer.name} {peer.version()}", clean)


def _delay(pair, output):
    # Differences weigh the treble, where a peer's high-pass filter does not shift the phase.
    correlation = scipy.signal.correlate(np.diff(output), np.diff(pair.clean), "valid")
    return correlation[: int(LONGEST_DELAY_SECONDS * pair.sample_rate)].argmax()


def remembered(folder, system, pairs, measure):
    """Return `measure(outputs)`, which is kept as JSON for this system and this audio."""
    digest = hashlib.sha256(system.version.encode())
    for pair in pairs:
        digest.update(pair.noisy.tobytes())
    file = folder / f"{digest.hexdigest()[:24]}.json"
    if not file.exists():
        result = json.dumps(measure(system.clean(pairs)))
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(result)
    return json.loads(file.read_text())
