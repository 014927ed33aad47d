"""The study's tables, in Markdown, with the paper's figures in brackets."""

from itertools import batched

import numpy as np
import quoted
from mixtures import NOISES
from scipy.stats import ttest_rel
from study import COMPLEMENTARY, FINAL, SINGLES, System

from voxsieve.models.unit_scores import Tally

MAIN, SNR = "hit_minus_fa", "ideal_mask_snr_db"
SIGNIFICANCE = 0.05
_WORDS = {"hit": "HIT", "fa": "FA", MAIN: "HIT−FA", "accuracy": "Accuracy", SNR: "SNR"}  # noqa: RUF001


def markdown(headings, rows):
    head, *body = (f"| {' | '.join(line)} |" for line in [headings, *rows])
    return "\n".join([head, "|---" * len(headings) + "|", *body])


def title(features):
    names = {COMPLEMENTARY: "Complementary", FINAL: "Final", "tandem": "Tandem, quoted"}
    spelled = features.replace("+dd", "ΔΔ").replace("+d", "Δ").replace(",", " + ").upper()
    return names.get(features, spelled)


class Results:
    def __init__(self, tests):
        self._tests = tests

    def tallies(self, features, noises, on="female1", snr_db=0, by=None, pitch="tracked", size=50):
        by = by or {"women": "female1", "men": "male1"}.get(on, on)
        return self._tests[on, snr_db][System(by, features, size), pitch, noises]

    def score(self, features, noises, score=MAIN, **where):
        return Tally.total(self.tallies(features, noises, **where)).scores()[score]

    def beats(self, features, rivals, noises, score=MAIN, **where):
        """By Student's paired t-test over the sentences, each in three noises; two-sided."""

        def each(names):
            sentences = batched(self.tallies(names, noises, **where), 3, strict=True)
            return np.array([Tally.total(own).scores()[score] for own in sentences])

        tests = [ttest_rel(each(features), each(rival), nan_policy="omit") for rival in rivals]
        return all(test.statistic > 0 and test.pvalue < SIGNIFICANCE for test in tests)

    def paper_table(self, number, columns):
        """`columns` are `(heading, noises, score, where)`."""
        paper, rows = quoted.TABLES[number], []
        for features, theirs in paper.items():
            rivals, mark = [n for n in paper if n != features], "‡"
            if number in ("I", "II"):
                rivals, mark = ["ams"], "†"
            cells = [title(features)]
            for (_, noises, score, where), their in zip(columns, theirs, strict=True):
                if their == "-" or features == "tandem":
                    cells.append("" if their == "-" else f"({their})")
                    continue
                tested = score.endswith((MAIN, "accuracy", SNR)) and features not in rivals
                wins = tested and self.beats(features, rivals, noises, score, **where)
                value = self.score(features, noises, score, **where)
                digits = 1 if "." in their else 0
                cells.append(f"{value:.{digits}f}{mark * wins} ({their})")
            rows.append(cells)
        return markdown(["", *(column[0] for column in columns)], rows)


def _heading(score):
    part, _, name = score.partition("voiced_")
    return f"{'U' if part else 'V'} {_WORDS[name]}" if name else _WORDS[score]


def study_tables(results):
    tables = {}
    for numbers, noises in zip([("I", "III", "V"), ("II", "IV", "VI")], NOISES, strict=True):
        every = [(_heading(score), noises, score, {}) for score in quoted.SCORES]
        by_snr = [
            (f"{_WORDS[score]} at {snr_db} dB", noises, score, {"snr_db": snr_db})
            for snr_db in (-5, 5, 10)
            for score in (MAIN, SNR)
        ]
        for number, columns in zip(numbers, [every, every, by_snr], strict=True):
            tables[number] = results.paper_table(number, columns)
    for number, talker in {"VII": "male1", "VIII": "women", "IX": "men"}.items():
        columns = [
            (f"{_WORDS[score]}, {noises}", noises, score, {"on": talker})
            for noises in NOISES
            for score in (MAIN, "accuracy", SNR)
        ]
        tables[number] = results.paper_table(number, columns)
    return tables | {"variants": _variants(results), "true pitch": _true_pitch(results)}


def _variants(results):
    """Each set alone, and each change to it. A star marks a significant difference."""
    forms = {"with PITCH": "{},pitch", "with Δ": "{}+d", "of frames": "frame-{}"}
    rows = []
    for name in SINGLES:
        rows.append([title(name)])
        for noises in NOISES:
            rows[-1].append(f"{results.score(name, noises):.0f}")
            for changed in (form.format(name) for form in forms.values()):
                differs = results.beats(changed, [name], noises) or results.beats(
                    name, [changed], noises
                )
                change = results.score(changed, noises) - results.score(name, noises)
                rows[-1].append(f"{change:+.1f}" + "\\*" * differs)
    return markdown(["", *(h for noises in NOISES for h in (noises.title(), *forms))], rows)


def _true_pitch(results):
    cases = [
        ("PITCH, voiced", "pitch", f"voiced_{MAIN}", 0, [72, 68]),
        ("Final", FINAL, MAIN, 0, [84, 76]),
    ]
    for snr_db, theirs in {-5: [86, 75], 5: [81, 75], 10: [72, 68]}.items():
        cases.append((f"Final at {snr_db} dB", FINAL, MAIN, snr_db, theirs))
    rows = []
    for name, features, score, snr_db, theirs in cases:
        ours = [results.score(features, n, score, snr_db=snr_db, pitch="true") for n in NOISES]
        rows.append([name, *(f"{a:.0f} ({b})" for a, b in zip(ours, theirs, strict=True))])
    return markdown(["With Praat's pitch", "Matched", "Unseen"], rows)


def product_table(heading, models, extras):
    """`extras` are further columns, as `{heading: function of a model's results}`."""

    def row(own):
        unit = [own[noises][way][MAIN] for way in ("audio", "mask") for noises in NOISES]
        sides = [[own[noises][side] for noises in NOISES] for side in ("before", "after")]
        (pesq, stoi), (pesq_after, stoi_after) = np.mean(sides, axis=1)[:, :2]
        return [*unit, pesq, pesq_after, stoi, stoi_after, *(f(own) for f in extras.values())]

    rows = {name: row(own) for name, own in models.items()}
    if heading == "Talker":
        rows["Mean"] = np.mean(list(rows.values()), axis=0)
    lines = [
        [name, *(f"{value:.1f}" for value in own[:4]), "{:.2f} → {:.2f}".format(*own[4:6]),
         "{:.3f} → {:.3f}".format(*own[6:8]), *(f"{value:.1f}" for value in own[8:])]
        for name, own in rows.items()
    ]  # fmt: skip
    ways = [f"{way}, {noises}" for way in ("Audio", "Mask") for noises in NOISES]
    return markdown([heading, *ways, "PESQ", "STOI", *extras], lines)
