"""Draws quality against processor time."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

OURS, THEIRS, QUIET = "#c2410c", "#373149", "#645e70"
TITLES = {
    "PESQ": "Closeness to the clean speech: PESQ",
    "DNSMOS": "Listeners' marks, guessed: DNSMOS",
}
TICKS_US = [10, 30, 100, 300, 1000]


def draw(path, panels, costs, unprocessed):
    """`panels` has a score for each system. `costs` has its µs alone, then in a batch if it can."""
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    for axes, (title, scores) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.axhline(scores[unprocessed], color=QUIET, linestyle=":", linewidth=1)
        _label(axes, unprocessed, (TICKS_US[-1], scores[unprocessed]), QUIET)
        for name, (alone, *batched) in costs.items():
            colour, score = OURS if batched else THEIRS, scores[name]
            axes.plot([alone, *batched], [score] * (1 + len(batched)), "-o", color=colour, ms=7)
            axes.plot(batched, [score] * len(batched), "o", color=colour, mfc="white", ms=7)
            _label(axes, name.replace("`", ""), (min([alone, *batched]), score), colour)
        axes.set(xscale="log", xlim=(7, 2200), xlabel="CPU for 10 ms of a stream, in µs")
        axes.set_title(title, loc="left", fontweight="bold")
        axes.set_xticks(TICKS_US, map(str, TICKS_US))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.margins(y=0.1)
        axes.grid(alpha=0.2)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "Up and left is better. Filled: one stream. Hollow: each of 128 in a batch. "
        "RNNoise built with AVX2 costs about a third of what is shown.",
        color=QUIET,
        fontsize=9,
    )
    with matplotlib.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _label(axes, text, point, colour):
    axes.annotate(
        text, point, (0, 6), textcoords="offset points", ha="center", color=colour, size=9
    )
