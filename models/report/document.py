"""Gathers the results of an evaluation, and fills in the page."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from numpy.typing import NDArray

from voxsieve.models.evaluation import MEASURES, Result, Trial
from voxsieve.models.intervals import Interval, interval
from voxsieve.models.report.embedding import RANGE_DB, embed
from voxsieve.models.report.gallery import Exhibit, Gallery
from voxsieve.models.scoring import Scores
from voxsieve.streaming.media.atomic import replacing
from voxsieve.streaming.model import Model

TICKS_HZ = [250, 1000, 4000, 16_000]


class Report:
    def __init__(self, models: Mapping[str, Model], max_reduction_db: float | None) -> None:
        self._models, self._max_reduction_db = models, max_reduction_db
        self._gallery = Gallery(list(models))
        self._files: list[list[list[Result]]] = []  # By file, recording and model.

    def add(self, trials: Sequence[Trial]) -> None:
        """Add the trials of one file, which count as one observation."""
        self._files.append([trial.results for trial in trials])
        for trial in trials:
            self._gallery.offer(trial)

    def save(self, path: Path, failures: Sequence[str]) -> None:
        loader = jinja2.PackageLoader("voxsieve.models.report", "")
        templates = jinja2.Environment(
            loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        )
        page = templates.get_template("page.html").render(self._contents(), failures=failures)
        with replacing(path) as temporary:
            # A file's name need not be valid Unicode.
            temporary.write_text(page, encoding="utf-8", errors="backslashreplace")

    def _contents(self) -> dict[str, Any]:
        recordings = [results for file in self._files for results in file]
        scores = recordings[0][0].before
        # By file, system and measure, where the first system is the input.
        totals = np.array([np.sum(list(map(_systems, file)), axis=0) for file in self._files])
        counts = list(map(len, self._files))

        def intervals(values: NDArray[np.float64]) -> list[list[Interval]]:
            return [
                [interval(own, counts) for own in system] for system in values.transpose(1, 2, 0)
            ]

        changes = intervals(totals[:, 1:] - totals[:, :1])
        return {
            "paired": isinstance(scores, Scores),
            "measures": [MEASURES[key] for key in scores._fields],
            "models": [self._describe(name, model) for name, model in self._models.items()],
            "file_count": len(counts),
            "means": intervals(totals),
            "changes": changes,
            "reaches": [_reach(column) for column in zip(*changes, strict=True)],
            "leads": intervals(totals[:, 2:] - totals[:, 1:2]),
            "exhibits": [_show(*chosen) for chosen in self._gallery.chosen()],
            "recordings": [(results[0].name, _systems(results)) for results in recordings],
            "range_db": RANGE_DB,
            "infinity": math.inf,
        }

    def _describe(self, name: str, model: Model) -> dict[str, Any]:
        stream = model.stream(model.spec.sample_rate, max_reduction_db=self._max_reduction_db)
        return {"name": name, "delay_ms": model.delay_ms, "strength_db": stream.max_reduction_db}


def _systems(results: Sequence[Result]) -> list[Sequence[float]]:
    return [results[0].before, *(result.after for result in results)]


def _reach(intervals: Sequence[Interval]) -> float:
    """How far from zero an axis must go to hold the intervals."""
    ends = [abs(mean) + (margin if margin < math.inf else 0) for mean, margin in intervals]
    return max(ends) or 1


def _show(exhibit: Exhibit, reasons: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    media, rate = embed(exhibit.tracks, exhibit.sample_rate)
    return {
        "name": exhibit.results[0].name,
        "reasons": reasons,
        "start": exhibit.start_seconds,
        "seconds": exhibit.tracks.shape[1] / exhibit.sample_rate,
        "scores": _systems(exhibit.results),
        "media": media,
        "ticks": {hz: (2 * hz / rate) ** 0.5 for hz in TICKS_HZ if 2 * hz < rate},
    }
