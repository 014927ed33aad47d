"""Score a model: PESQ, STOI, SI-SDR and SNR before and after, and HIT-FA."""

import argparse
import json
import sys
from pathlib import Path

from voxsieve.extras import require
from voxsieve.streaming.errors import InputError

SNR_RANGE_DB = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="default", help="a bundled name or a model file (default: %(default)s)")
    add("--max-reduction-db", type=float, metavar="N", help="default: the model's own")
    add("--criterion-db", type=float, default=0, metavar="N", help="of ideal masks (default: 0)")
    add("--json", action="store_true", help="print JSON, with the scores of each file")
    add = parser.add_argument_group("on recordings that are noisy already").add_argument
    add("--clean", type=Path, metavar="DIR", help="clean speech")
    add("--noisy", type=Path, metavar="DIR", help="the same speech in noise, under the same names")
    add = parser.add_argument_group("or on mixtures made now").add_argument
    add("--speech", type=Path, metavar="PATH", help="a file or folder of clean speech")
    add("--noise", type=Path, metavar="PATH", help="a file or folder of noise")
    add("--snr-db", type=float, nargs="+", default=[0, 5, 10], metavar="N", help="default: 0 5 10")
    add("--seed", type=int, default=0, metavar="N", help="picks the stretches of noise")


def run(arguments: argparse.Namespace) -> int:
    given = {name for name in ("clean", "noisy", "speech", "noise") if getattr(arguments, name)}
    if given not in ({"clean", "noisy"}, {"speech", "noise"}):
        raise InputError("give either --clean and --noisy, or --speech and --noise.")
    ratios_db = [*arguments.snr_db, arguments.criterion_db]
    if not all(abs(ratio_db) <= SNR_RANGE_DB for ratio_db in ratios_db) or arguments.seed < 0:
        raise InputError(
            f"--snr-db and --criterion-db must be within ±{SNR_RANGE_DB}, and --seed 0 or more."
        )
    require("evaluate", "pesq", "pystoi", "soxr")
    from rich.console import Console
    from rich.progress import track

    from voxsieve.models import evaluation
    from voxsieve.models.bundled import load

    model = load(arguments.model)
    model.stream(model.spec.sample_rate, max_reduction_db=arguments.max_reduction_db)  # Fail early.
    if arguments.clean:
        cases = evaluation.recorded_cases(arguments.clean, arguments.noisy)
    else:
        cases = evaluation.mixed_cases(
            arguments.speech, arguments.noise, arguments.snr_db, arguments.seed
        )
    results, failures = [], []
    console = Console(stderr=True)
    for case in track(cases, "Scoring", console=console, disable=not console.is_terminal):
        try:
            results += evaluation.evaluate(
                case, model, arguments.max_reduction_db, arguments.criterion_db
            )
        except (InputError, OSError) as error:
            failures.append(str(error))
            print(f"error: {error}", file=sys.stderr)
    if results and arguments.json:
        report = {"model": arguments.model, **evaluation.as_json(results), "failures": failures}
        print(json.dumps(report, indent=2))
    elif results:
        Console().print(evaluation.as_table(results), "", evaluation.as_unit_table(results))
    return 1 if failures else 0
