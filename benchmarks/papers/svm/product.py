"""Models that `voxsieve train svm` makes, scored as users run them."""

import os
import subprocess
import sys
import time

import numpy as np
from mixtures import NOISES, mixtures, sentences

import voxsieve
from voxsieve.models.corpus import SAMPLE_RATE
from voxsieve.models.pairs import Pair
from voxsieve.models.scoring import Scores, score
from voxsieve.models.svm.examples import praat_periods
from voxsieve.models.unit_scores import Tally, Truth, own_mask
from voxsieve.models.units import tracked_periods

TALKERS = ["female1", "male1", "female2", "male2", "male3"]
# So little that the exact SVMs are fitted to all the units, as the budgeted ones are.
_PAPER = ["--recipe", "paper", "--audio-minutes", "3"]
BUDGETS = {"exact": _PAPER, "512": [*_PAPER, "--support-vectors", "512"]}


def train(corpus, output, talker, options=()):
    """Return the processor's minutes and the most memory, in GB."""
    command = [sys.executable, "-m", "voxsieve", "train", "svm", "-o", output, "--overwrite"]
    command += ["--speech", corpus / "papers/talkers" / talker / "train"]
    command += ["--noise", corpus / "papers/noise/train", *options]
    with subprocess.Popen(command) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"training {output.name} failed")
    return (usage.ru_utime + usage.ru_stime) / 60, usage.ru_maxrss / 1e6


def judge(corpus, model, talker, count):
    """For each kind of noise: the unit scores both ways, and the sound before and after."""
    model = voxsieve.load(model)
    results = {"megabytes": len(model.graph) / 1e6}
    for noises, part in NOISES.items():
        audio, masks, before, after, seconds, frames = [], [], [], [], 0, 0
        for example in mixtures(corpus, sentences(corpus, talker, "test")[:count], part):
            speech, mixture = (side / abs(example.mixture).max() / 2 for side in example)
            truth = Truth(speech, mixture, voiced=praat_periods(speech) > 0)
            began = time.process_time()
            estimate = voxsieve.denoise(mixture, SAMPLE_RATE, model=model)
            seconds, frames = seconds + time.process_time() - began, frames + len(truth.ideal)
            audio.append(truth.judge_audio(estimate))
            if (mask := own_mask(model, mixture)) is not None:
                masks.append(truth.judge_mask(mask))
            pair = Pair(talker, speech, mixture, SAMPLE_RATE)
            before.append(score(pair, mixture))
            after.append(score(pair, estimate))
        results[noises] = {
            "audio": Tally.total(audio).scores(),
            "mask": Tally.total(masks).scores() if masks else None,
            "before": Scores.mean(before),
            "after": Scores.mean(after),
        }
        results["ms_a_frame"] = 1000 * seconds / frames
    return results


def tracking(corpus):
    """Percentages of Praat's pitched frames: right within 5%, and missed. Then false pitch."""
    speech = [own for talker in TALKERS for own in sentences(corpus, talker, "test")[:2]]
    cases = {"Clean": ("test", 100), "Matched": ("test", 0), "Unseen": ("unseen", 0)}
    results = {}
    for name, case in cases.items():
        examples = list(mixtures(corpus, speech, *case))
        truth = np.concatenate([praat_periods(example.speech) for example in examples])
        found = np.concatenate([tracked_periods(example.mixture) for example in examples])
        right, pitched = abs(found - truth) < 0.05 * truth, truth > 0
        shares = right[pitched], found[pitched] == 0, found[~pitched] > 0
        results[name] = [100 * share.mean() for share in shares]
    return results
