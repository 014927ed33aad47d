"""The study of features. Each mixture is described once, and all its systems share that."""

from functools import cache
from typing import NamedTuple

import numpy as np
from mixtures import NOISES, mixtures, sentences
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from voxsieve.models import units
from voxsieve.models.svm import selection
from voxsieve.models.svm.examples import Table, praat_periods, tabulate
from voxsieve.models.svm.machines import fit_machines, scaler
from voxsieve.models.svm.method import RECIPES
from voxsieve.models.unit_scores import Truth
from voxsieve.streaming.auditory.features import AuditoryFeatures, parse_features

METHOD = RECIPES["paper"]._replace(support_vectors=192, channels_per_tuning=32)
SINGLES = ["ams", "plp", "rasta-plp", "gfcc", "mfcc"]
COMPLEMENTARY, FINAL = "ams,rasta-plp,mfcc", METHOD.features
EVERYTHING = ",".join([*(f"{name}+d" for name in SINGLES), "pitch+dd"])
COMBINATIONS = [COMPLEMENTARY, "ams,rasta-plp", "ams,mfcc", "rasta-plp,mfcc", FINAL, "lda"]
BY_SNR = ["ams", "rasta-plp", "mfcc", COMPLEMENTARY]
BY_SNR += [*(f"{name},pitch+dd" for name in BY_SNR[:3]), FINAL]
BY_TALKER = ["rasta-plp", "rasta-plp,pitch+dd", "gfcc", "gfcc,pitch+dd", COMPLEMENTARY, FINAL]
BY_SIZE, SIZES = ["rasta-plp", "gfcc", COMPLEMENTARY], [10, 20, 35, 50]


class System(NamedTuple):
    talker: str  # Or "both".
    features: str
    sentences: int = 50

    def __str__(self):
        return f"{self.talker} {self.features} {self.sentences}"


class Condition(NamedTuple):
    talker: str
    snr_db: int = 0
    sentences: int = 10

    def __str__(self):
        return f"{self.talker} at {self.snr_db} dB"


def _of(talker, *lists):
    return [System(talker, names) for names in dict.fromkeys(n for own in lists for n in own)]


_MIXED = [System(talker, FINAL) for talker in ("female1", "male1", "both")]
_VARIANTS = [form.format(name) for form in ("{},pitch", "{}+d", "frame-{}") for name in SINGLES]
TESTS = {
    Condition("female1", sentences=20): [
        *_of("female1", SINGLES, ["pitch"], _VARIANTS, COMBINATIONS, BY_SNR, BY_TALKER),
        *(System("female1", names, size) for names in BY_SIZE for size in SIZES[:-1]),
        *_MIXED[1:],
    ],
    Condition("male1", sentences=20): [*_of("male1", BY_TALKER), *_MIXED[::2]],
    **{Condition("female1", snr_db): _of("female1", BY_SNR) for snr_db in (-5, 5, 10)},
    Condition("women"): _of("female1", BY_TALKER),
    Condition("men"): _of("male1", BY_TALKER),
}
TRUE_PITCH = ["pitch", FINAL, *(f"{name},pitch" for name in SINGLES)]


def covering(lists):
    """The least extractor whose output holds all of these lists."""
    deltas = {}
    for names in lists:
        for own in parse_features(EVERYTHING if names == "lda" else names):
            deltas[own.name] = max(deltas.get(own.name, 0), own.deltas)
    return AuditoryFeatures(64, ",".join(f"{n}+{'d' * d}".rstrip("+") for n, d in deltas.items()))


def columns(extractor, names):
    starts = np.cumsum([0, *(own.size for own in extractor.sets)])
    start = {own.name: first for own, first in zip(extractor.sets, starts, strict=False)}
    sets = parse_features(EVERYTHING if names == "lda" else names)
    return np.concatenate([start[own.name] + np.arange(own.size) for own in sets])


@cache
def _training_table(corpus, talker):
    """Every fourth frame of each sentence in each noise."""
    used = [s.features for systems in TESTS.values() for s in systems if s.talker == talker]
    extractor = covering([EVERYTHING, *used])
    examples = list(mixtures(corpus, sentences(corpus, talker, "train"), "train"))
    frames = sum(-(-len(example.speech) // 160) for example in examples)
    table = tabulate(examples, extractor, METHOD, frames, lambda _: None)
    return extractor, Table(*(part[:, ::2].copy() for part in table))


def training_table(corpus, system):
    if system.talker == "both":
        tables = [training_table(corpus, system._replace(talker=t)) for t in ("female1", "male1")]
        return Table(*(np.concatenate(parts, axis=1) for parts in zip(*tables, strict=True)))
    extractor, table = _training_table(corpus, system.talker)
    table = table.rows(slice(table.labels.shape[1] * system.sentences // 50))
    table = table._replace(features=table.features[:, :, columns(extractor, system.features)])
    return table.rows(table.features.any(axis=(0, 2)))  # Pitch alone learns from pitched frames.


def train(corpus, system):
    """The SVMs, and for LDA the projections before them."""
    table, projections = training_table(corpus, system), None
    if system.features == "lda":
        projections = [_discriminant(*channel) for channel in zip(*table, strict=True)]
        table = table._replace(features=_project(table.features, projections))
    return fit_machines(table, METHOD, lambda: None), projections


def _discriminant(features, labels):
    standard = scaler(features)
    analysis = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=1e-3)
    return standard, analysis.fit(standard.standardise(features), labels).coef_.T


def _project(features, projections):
    pairs = zip(features, projections, strict=True)
    return np.array([standard.standardise(own) @ weights for own, (standard, weights) in pairs])


def select(corpus):
    sizes = [own.size for own in parse_features(EVERYTHING)]
    table = training_table(corpus, System("both", EVERYTHING))
    return selection.sweep(table, sizes, lambda: None)


def test(corpus, condition, trained):
    """`{(system, pitch, noises): [each mixture's tally]}`."""
    extractor, true_extractor = covering(s.features for s in trained), covering(["pitch+dd"])
    speech = sentences(corpus, condition.talker, "test")[: condition.sentences]
    tallies = {}
    for noises, part in NOISES.items():
        examples = list(mixtures(corpus, speech, part, condition.snr_db))
        for start in range(0, len(examples), 10):
            batch = examples[start : start + 10]
            periods = [praat_periods(example.speech) for example in batch]
            truths = [Truth(*e, voiced=p > 0) for e, p in zip(batch, periods, strict=True)]
            ends = np.cumsum([len(own) for own in periods])[:-1]
            features = _describe(batch, extractor, [None] * len(batch))
            for pitch in ["tracked", "true"][: 1 + (condition.talker == "female1")]:
                if pitch == "true":
                    true = _describe(batch, true_extractor, periods)
                    features[:, :, columns(extractor, "pitch+dd")] = true
                for system, parts in trained.items():
                    if pitch == "tracked" or system in _of("female1", TRUE_PITCH):
                        mask = _label(features[:, :, columns(extractor, system.features)], *parts)
                        judged = map(Truth.judge_mask, truths, np.split(mask, ends), strict=True)
                        tallies.setdefault((system, pitch, noises), []).extend(judged)
    return tallies


def _describe(examples, extractor, periods):
    pairs = zip(examples, periods, strict=True)
    blocks = [b for example, own in pairs for b in units.describe(example.mixture, extractor, own)]
    return np.ascontiguousarray(np.concatenate(blocks).transpose(2, 0, 1))


def _label(features, machines, projections):
    heard = features.any(axis=(0, 2))
    features = features if projections is None else _project(features, projections)
    margins = [machine.decide(own) for machine, own in zip(machines, features, strict=True)]
    return (np.array(margins).T > 0) & heard[:, None]
