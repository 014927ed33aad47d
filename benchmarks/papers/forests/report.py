"""Prints the tables of docs/forests.md from the finished jobs, and draws its plot."""

import json

import numpy as np
import scipy.stats
from matplotlib.figure import Figure
from methods import VARIANTS
from trials import CONDITIONS, GROUPS, TRANSFORM

METHODS = {
    "mixture": "Half the mixture",
    "forests": "Forests",
    "forests_binary": "Forests, binary",
    "layer_1": "Forests, layer 1",
    "guide": "The guide alone",
    "deep_rnn": "Deep RNN",
    "sparse": "Sparse coding",
    "sparse_binary": "Sparse coding, binary",
    "recurrent": "`recurrent`",
    "ideal": "Ideal binary mask",
}
METRICS = {"snr": ".2f", "accuracy": ".1f", "pesq": ".2f", "stoi": ".3f"}
RIVALS = ["layer_1", "guide", "deep_rnn", "sparse", "sparse_binary", "recurrent"]
PLOTTED = {"forests": "#0072b2", "deep_rnn": "#d55e00", "sparse_binary": "#009e73"}


def write(work, varied_pair):
    results = {pair: _read(work, pair) for pairs in GROUPS.values() for pair in pairs}
    groups = {name: [results[pair] for pair in pairs] for name, pairs in GROUPS.items()}
    print(f"Each cell has {', '.join(GROUPS)}. A dash is a group with a job still to run.")
    for condition in CONDITIONS:
        rows = {
            label: [_means(groups, method, condition, metric) for metric in METRICS]
            for method, label in METHODS.items()
        }
        _table(f"Scores on {condition} mixtures", list(METRICS), rows)
    tests = {METHODS[own]: [_tests(groups, own, metric) for metric in METRICS] for own in RIVALS}
    _table("p of paired two-tailed t-tests against the forests", list(METRICS), tests)
    _tables_by_pair(results, varied_pair)
    _plot(groups, work / "forests-bands.png")


def _read(work, pair):
    files = work.glob(f"{'-'.join(pair)}.*.json")
    return {name: own for file in files for name, own in json.loads(file.read_text()).items()}


def _values(group, method, condition, metric):
    """One for each pair, or None unless every pair has one."""
    if all(condition in pair.get(method, {}) for pair in group):
        return np.array([pair[method][condition][metric] for pair in group])
    return None


def _means(groups, method, condition, metric):
    values = (_values(group, method, condition, metric) for group in groups.values())
    return ", ".join("-" if own is None else format(own.mean(), METRICS[metric]) for own in values)


def _tests(groups, rival, metric):
    """Each p is signed: plus where the forests are ahead."""
    cells = []
    for group in groups.values():
        ours, theirs = (_values(group, own, "plain", metric) for own in ("forests", rival))
        if ours is None or theirs is None:
            cells.append("-")
        else:
            test = scipy.stats.ttest_rel(ours, theirs)
            cells.append(f"{np.copysign(test.pvalue, test.statistic):+.3f}")
    return ", ".join(cells)


def _tables_by_pair(results, varied_pair):
    costs = ["training_seconds", "megabytes", "load_seconds", "core_share"]
    rows = {
        "-".join(pair): [
            *(f"{own[name]['plain']['snr']:.2f}" if name in own else "-" for name in METHODS),
            *(f"{own['cost'][name]:.2f}" for name in costs),
        ]
        for pair, own in results.items()
        if "cost" in own
    }
    _table("SNR and the forests' costs by pair", [*METHODS, *costs], rows)
    own, columns = results[varied_pair], [*CONDITIONS, "delay_ms", *costs[:2]]
    rows = {name: [f"{own[name][key]:.2f}" for key in columns] for name in VARIANTS if name in own}
    _table(f"SNR of other settings on {'-'.join(varied_pair)}", columns, rows)
    rows = {name: [f"{value:.2f}"] for name, value in own.get("conditions", {}).items()}
    _table(f"Other input on {'-'.join(varied_pair)}", ["snr"], rows)


def _table(title, columns, rows):
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for label, cells in rows.items():
        print(f"| {label} | {' | '.join(cells)} |")


def _plot(groups, path):
    """Of each group's first pair, as the paper's Figure 2 is of one source."""
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    axes = figure.subplots(2, len(groups), sharex=True, sharey="row")
    for (name, group), (top, bottom) in zip(groups.items(), axes.T, strict=True):
        group = group[:1]
        for method, colour in PLOTTED.items():
            if (recall := _values(group, method, "plain", "recall")) is not None:
                error = _values(group, method, "plain", "error")
                top.plot(TRANSFORM.f, 100 * recall.mean(axis=0), colour, label=METHODS[method])
                bottom.plot(TRANSFORM.f, 10 * np.log10(error).mean(axis=0), colour)
        if (fraction := _values(group, "forests", "plain", "power_fraction")) is not None:
            top.plot(TRANSFORM.f, 100 * fraction.mean(axis=0), "k:", label="Power fraction")
        top.set(title=" and ".join(GROUPS[name][0]), ylim=(0, 100))
        bottom.set(xscale="log", xlim=(80, 8000), ylim=(-22, 8), xlabel="Frequency (Hz)")
    axes[0, 0].set_ylabel("Recall of the first source (%)")
    axes[1, 0].set_ylabel("Error against its power (dB)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=80)
    print(f"\nDrew {path}")
