"""The experiments of Riday et al. (2016). Finished jobs are kept, so a second run resumes."""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import methods
import report
from threadpoolctl import threadpool_limits
from trials import GROUPS, Trial

from voxsieve.streaming.media.atomic import replacing

ROOT = Path(__file__).resolve().parents[3]
VARIED_PAIR = ("male2", "male3")
PAIRS = [pair for pairs in GROUPS.values() for pair in pairs]
JOBS = {
    "forests": (methods.forests, PAIRS),
    "references": (methods.references, PAIRS),
    "sparse": (methods.sparse, PAIRS),
    **{name: (partial(methods.variant, name), [VARIED_PAIR]) for name in methods.VARIANTS},
    "conditions": (methods.conditions, [VARIED_PAIR]),
    "deep": (methods.deep, PAIRS),
    "recurrent": (methods.recurrent, PAIRS),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared/corpus/papers")
    parser.add_argument("--work", type=Path, default=ROOT / "build/forests", help="for results")
    parser.add_argument("--jobs", nargs="*", choices=JOBS, default=JOBS, help="default: all")
    names = ["-".join(pair) for pair in PAIRS]
    parser.add_argument("--pairs", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument(
        "--settings",
        choices=methods.VARIANTS,
        default="default",
        help="for the job `forests`. Give each its own --work",
    )
    arguments = parser.parse_args()
    if not (arguments.corpus / "talkers").is_dir():
        parser.error(f"{arguments.corpus} has no folder `talkers`")
    arguments.work.mkdir(parents=True, exist_ok=True)

    for name in arguments.jobs:
        job, pairs = JOBS[name]
        if name == "forests":
            job = partial(job, arguments.settings)
        for pair in pairs:
            trial = Trial(arguments.corpus, arguments.work, *pair)
            path = arguments.work / f"{trial.name}.{name}.json"
            if trial.name in arguments.pairs and not path.exists():
                began = time.monotonic()
                with threadpool_limits(1):
                    text = json.dumps(job(trial))
                with replacing(path) as temporary:
                    temporary.write_text(text)
                print(f"{name} on {trial.name}: {time.monotonic() - began:.0f} s", flush=True)
    report.write(arguments.work, VARIED_PAIR)


if __name__ == "__main__":
    main()
