"""Scores every system on every fixed set, and says where the differences are beyond chance."""

import numpy as np
import scenes
from sounds import SPEECH_RMS
from systems import remembered

from voxsieve.models.dnsmos import dnsmos
from voxsieve.models.intervals import interval
from voxsieve.models.mixing import active_power
from voxsieve.models.pairs import Pair
from voxsieve.models.scoring import score

# The column of each in a clip's row, and its decimals.
MEASURES = {"PESQ": (0, 2), "STOI": (1, 3), "SI-SDR": (2, 1), "DNSMOS": (5, 2)}


def measure_set(system, scene_set, cache):
    """Return a row for each clip: PESQ, STOI, SI-SDR, and DNSMOS's SIG, BAK and OVRL."""
    rate = scene_set.pairs[0].sample_rate
    references = scene_set.clips(pair.clean for pair in scene_set.pairs)

    def row(clean, output):
        scores = score(Pair(system.name, clean, output, rate), output)
        # DNSMOS follows loudness, so every clip is played with its reference at one level.
        opinion = dnsmos(output * (SPEECH_RMS / active_power(clean) ** 0.5), rate)
        return [*scores[:3], opinion.speech, opinion.background, opinion.overall]

    def rows(outputs):
        return list(map(row, references, scene_set.clips(outputs), strict=True))

    return np.array(remembered(cache / "scoreboard", system, scene_set.pairs, rows))


def measure(systems, sounds, cache):
    """Return `{set: {system: rows}}`."""
    board = {}
    for name in scenes.SETS:
        scene_set = scenes.build(name, sounds)
        board[name] = {system.name: measure_set(system, scene_set, cache) for system in systems}
    return board


def mean_in_noise(board, system, measure_name):
    """Doing nothing is perfect on clean speech, so that set is left out."""
    column, _ = MEASURES[measure_name]
    return np.mean(
        [own[system][:, column].mean() for name, own in board.items() if name != "Clean"]
    )


def standings(board, system, rival, measure_name):
    """Return the sets in which `system` is ahead, level and behind, with 95% confidence."""
    column, _ = MEASURES[measure_name]
    sets = {1: [], 0: [], -1: []}
    for name, own in board.items():
        sets[interval((own[system] - own[rival])[:, column]).sign].append(name)
    return list(sets.values())
