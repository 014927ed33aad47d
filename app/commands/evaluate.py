"""Score models before and after: PESQ, STOI, SI-SDR and HIT-FA, or DNSMOS with no reference."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from voxsieve.clients.terminal import printable
from voxsieve.extras import require
from voxsieve.streaming.errors import InputError

if TYPE_CHECKING:
    from voxsieve.models.evaluation import Case, Result

SNR_RANGE_DB = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", nargs="+", action="extend", help="bundled names or files (default: default)")
    add("--max-reduction-db", type=float, metavar="N", help="default: the model's own")
    add("--criterion-db", type=float, default=0, metavar="N", help="of ideal masks (default: 0)")
    add("--json", action="store_true", help="print JSON, with the scores of each file")
    add("--report", type=Path, nargs="?", const=Path("report.html"), metavar="FILE",
        help="write a page with intervals and the worst files (default: %(const)s)")  # fmt: skip
    add("--overwrite", action="store_true", help="replace the report if it exists")
    add = parser.add_argument_group("on recordings that are noisy already").add_argument
    add("--clean", type=Path, metavar="DIR", help="clean speech; without it, DNSMOS is used")
    add("--noisy", type=Path, metavar="DIR", help="the same speech in noise, under the same names")
    add = parser.add_argument_group("or on mixtures made now").add_argument
    add("--speech", type=Path, metavar="PATH", help="a file or folder of clean speech")
    add("--noise", type=Path, metavar="PATH", help="a file or folder of noise")
    add("--snr-db", type=float, nargs="+", default=[0, 5, 10], metavar="N", help="default: 0 5 10")
    add("--seed", type=int, default=0, metavar="N", help="picks the stretches of noise")


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    from rich.console import Console
    from rich.progress import track

    from voxsieve.models.bundled import load
    from voxsieve.models.evaluation import run_trials

    models = {name: load(name) for name in arguments.model or ["default"]}
    for model in models.values():  # Fail early.
        model.stream(model.spec.sample_rate, max_reduction_db=arguments.max_reduction_db)
    report = None
    if arguments.report:
        from voxsieve.models.report import Report

        report = Report(models, arguments.max_reduction_db)
    settings = (list(models.values()), arguments.max_reduction_db, arguments.criterion_db)
    results: dict[str, list[Result]] = {name: [] for name in models}
    failures = []
    console = Console(stderr=True)
    for case in track(
        _cases(arguments), "Scoring", console=console, disable=not console.is_terminal
    ):
        try:
            trials = list(run_trials(case, *settings))
        except (InputError, OSError) as error:
            failures.append(str(error))
            print(f"error: {printable(error)}", file=sys.stderr)
            continue
        for index, own in enumerate(results.values()):
            own += [trial.results[index] for trial in trials]
        if report:
            report.add(trials)
    if any(results.values()):
        try:
            if arguments.json:
                _print_json(results, failures)
            else:
                _print_tables(results)
        finally:  # A pipe that closes, as to `head`, must not cost the page.
            if report:
                report.save(arguments.report, failures)
                print(f"Wrote {printable(arguments.report)}", file=sys.stderr)
    return 1 if failures else 0


def _check(arguments: argparse.Namespace) -> None:
    given = {name for name in ("clean", "noisy", "speech", "noise") if getattr(arguments, name)}
    if given not in ({"clean", "noisy"}, {"noisy"}, {"speech", "noise"}):
        raise InputError("give --clean and --noisy, --noisy alone, or --speech and --noise.")
    ratios_db = [*arguments.snr_db, arguments.criterion_db]
    if not all(abs(ratio_db) <= SNR_RANGE_DB for ratio_db in ratios_db) or arguments.seed < 0:
        raise InputError(
            f"--snr-db and --criterion-db must be within ±{SNR_RANGE_DB}, and --seed 0 or more."
        )
    require("evaluate", "pesq", "pystoi", "soxr", *(["speechmos"] if given == {"noisy"} else []))
    if arguments.report:
        from voxsieve.models.runs import check_output

        require("evaluate", "jinja2", "matplotlib")
        check_output(arguments.report, arguments.overwrite, ".html")


def _cases(arguments: argparse.Namespace) -> Sequence[Case]:
    from voxsieve.models.evaluation import mixed_cases, recorded_cases, unpaired_cases

    if arguments.clean:
        return recorded_cases(arguments.clean, arguments.noisy)
    if arguments.noisy:
        return unpaired_cases(arguments.noisy)
    return mixed_cases(arguments.speech, arguments.noise, arguments.snr_db, arguments.seed)


def _print_json(results: dict[str, list[Result]], failures: list[str]) -> None:
    from voxsieve.summaries import as_json

    each = [{"model": name, **as_json(own), "failures": failures} for name, own in results.items()]
    print(json.dumps(each if len(each) > 1 else each[0], indent=2))


def _print_tables(results: dict[str, list[Result]]) -> None:
    from rich.console import Console

    from voxsieve.summaries import as_table, as_unit_table

    Console().print(as_table(results))
    if any(own[0].units for own in results.values()):
        Console().print("", as_unit_table(results))
