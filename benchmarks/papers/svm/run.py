"""The experiments of Wang, Han and Wang (2013). Finished jobs are kept, so a second run resumes.

Delete the work folder after a change to the code or to the bundled model.
"""

import argparse
import pickle
import time
from pathlib import Path

import product
import report
import study
from threadpoolctl import threadpool_limits

from voxsieve.streaming.media.atomic import replacing

ROOT = Path(__file__).resolve().parents[3]
PARTS = ["defaults", "study", "budget", "bundled"]


class Jobs:
    def __init__(self, corpus, work):
        self.corpus, self.work = corpus, work

    def kept(self, name, job, *arguments):
        path = self.work / f"{name}.pickle"
        if not path.exists():
            began, result = time.monotonic(), job(self.corpus, *arguments)
            with replacing(path) as temporary:
                temporary.write_bytes(pickle.dumps(result))
            print(f"{name}: {time.monotonic() - began:.0f} s", flush=True)
        return pickle.loads(path.read_bytes())

    def _trained(self, name, talker, sentences, options=()):
        model = self.work / f"{name}.onnx"
        cost = self.kept(f"train {name}", product.train, model, talker, options)
        return {"cost": cost, **self.kept(f"judge {name}", product.judge, model, talker, sentences)}

    def defaults(self):
        return {talker: self._trained(talker, talker, 20) for talker in product.TALKERS}

    def budget(self):
        options = product.BUDGETS
        return {name: self._trained(name, "female1", 5, options[name]) for name in options}

    def bundled(self):
        return {
            talker: self.kept(f"judge bundled {talker}", product.judge, "svm", talker, 10)
            for talker in product.TALKERS[:2]
        }

    def study(self):
        tests = {}
        for condition, systems in study.TESTS.items():
            trained = {system: self.kept(system, study.train, system) for system in systems}
            tests[condition[:2]] = self.kept(condition, study.test, condition, trained)
        return tests, self.kept("sweep", study.select), self.kept("tracking", product.tracking)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared/corpus")
    parser.add_argument("--work", type=Path, default=ROOT / "build/svm", help="for results")
    parser.add_argument("--only", choices=PARTS, help="run one part, and write no report")
    arguments = parser.parse_args()
    if not (arguments.corpus / "papers/talkers").is_dir():
        parser.error(f"{arguments.corpus} has no folder `papers/talkers`")
    arguments.work.mkdir(parents=True, exist_ok=True)
    jobs = Jobs(arguments.corpus, arguments.work)
    with threadpool_limits(1):
        results = {part: getattr(jobs, part)() for part in PARTS if arguments.only in (None, part)}
    if not arguments.only:
        report.write(ROOT / "docs", **results)


if __name__ == "__main__":
    main()
