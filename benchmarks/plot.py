"""Draws quality against processor time."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

OURS, THEIRS, QUIET = "#c2410c", "#373149", "#645e70"
TICKS_US = [10, 100, 1000]
LIMITS_US = (6, 3000)
LABELLED_BELOW = {"DeepFilterNet3", "FastEnhancer-T", "RNNoise", "UL-UNAS"}  # So that none overlap.
CAPTION = (
    "CPU for 10 ms of a stream, in µs. Filled: one stream. Hollow: each of 128 in a batch. "
    "Up and left is better.\nRNNoise built with AVX2 costs about a third of what is shown. "
    "FastEnhancer-T was trained on VoiceBank."
)


def draw(path, panels, costs, unprocessed):
    """`panels` has scores by system. `costs` has each one's µs alone, then in a batch if it can."""
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for axes, (title, scores) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.axhline(scores[unprocessed], color=QUIET, linestyle=":", linewidth=1)
        _label(axes, unprocessed, (22, scores[unprocessed]), QUIET)
        for name in [name for name in scores if name != unprocessed]:
            alone, *batched = costs[name]
            colour, score = OURS if batched else THEIRS, scores[name]
            axes.plot(costs[name], [score] * len(costs[name]), "-o", color=colour)
            axes.plot(batched, [score] * len(batched), "o", color=colour, mfc="white")
            middle = (alone * costs[name][-1]) ** 0.5
            _label(axes, name.replace("`", ""), (middle, score), colour)
        axes.set(xscale="log", xlim=LIMITS_US)
        axes.set_title(title, loc="left", fontweight="bold", size=11)
        axes.set_xticks(TICKS_US, map(str, TICKS_US))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.margins(y=0.1)
        axes.grid(alpha=0.2)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(CAPTION, color=QUIET, size=9.5)
    with matplotlib.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def _label(axes, text, point, colour):
    offset = (0, -13 if text in LABELLED_BELOW else 5)
    axes.annotate(
        text, point, offset, textcoords="offset points", ha="center", color=colour, size=9
    )
