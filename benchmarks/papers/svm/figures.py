"""Figures 2 to 6 of the paper, on our data, as one picture."""

import numpy as np
from matplotlib.figure import Figure
from mixtures import NOISES
from study import BY_SIZE, EVERYTHING, FINAL, SINGLES, SIZES
from tables import title

from voxsieve.models.svm.selection import PENALTIES
from voxsieve.streaming.auditory.features import parse_features

PAPERS_PENALTY = 0.1


def draw(results, sweep, path):
    figure = Figure((11, 14), layout="constrained")
    grid = figure.subplots(5, 2)
    for column, noises in enumerate(NOISES):
        axes = grid[:, column]

        def singles(form, noises=noises, **where):
            return [results.score(form.format(name), noises, **where) for name in SINGLES]

        names, alone = [title(name) for name in SINGLES], {"Alone": singles("{}")}
        pitched = {f"With {p} pitch": singles("{},pitch", pitch=p) for p in ("tracked", "true")}
        _bars(axes[0], f"2. Adding PITCH, {noises} noises", names, alone | pitched)
        _bars(
            axes[1],
            f"3. Adding deltas, {noises} noises",
            names,
            alone | {"With Δ": singles("{}+d")},
        )
        for name in BY_SIZE:
            scores = [results.score(name, noises, size=size) for size in SIZES]
            axes[3].plot(SIZES, scores, "o-", label=title(name))
        axes[3].set(
            title=f"5. Training sentences, {noises} noises", xticks=SIZES, ylabel="HIT-FA (%)"
        )
        axes[3].legend()
        talkers = ["female1", "male1"]
        trained = {
            f"Trained on {by}": [results.score(FINAL, noises, on=on, by=by) for on in talkers]
            for by in [*talkers, "both"]
        }
        _bars(axes[4], f"6. The final set across talkers, {noises} noises", talkers, trained)
    _selection(*grid[2], sweep)
    figure.savefig(path, dpi=80)


def _bars(axes, heading, groups, series):
    bars = axes.grouped_bar(series, tick_labels=groups)
    for container in bars.bar_containers:
        axes.bar_label(container, fmt="%.0f", fontsize=8)
    axes.set(title=heading, ylim=(0, 110), yticks=range(0, 101, 20), ylabel="HIT-FA (%)")
    axes.legend(ncols=3, loc="upper center", fontsize=8)


def _selection(left, right, sweep):
    sets = parse_features(EVERYTHING)
    ends = np.cumsum([own.size for own in sets])
    magnitudes = sweep.magnitudes[abs(PENALTIES - PAPERS_PENALTY).argmin()]
    for index, own in enumerate(sets):
        span = np.arange(ends[index] - own.size, ends[index])
        left.bar(span, magnitudes[span], 1, label=title(str(own)))
        right.plot(PENALTIES, 100 * sweep.shares[:, index])
    left.set(
        title=f"4. Mean size of coefficients at a penalty of {PAPERS_PENALTY}", xlabel="Feature"
    )
    left.legend(ncols=3, fontsize=8)
    right.plot(PENALTIES, 100 * sweep.accuracies, "k--", label="Cross-validated accuracy")
    right.set(title="Channels that choose each set", xlabel="Penalty", ylabel="%")
    right.legend(fontsize=8)
