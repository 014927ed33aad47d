import re
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def test_the_python_examples_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(block, names)
    np.testing.assert_allclose(names["speech"] + names["rest"], names["audio"], atol=1e-6)
    assert len(names["tail"]) == names["stream"].delay_samples
    assert len(names["outs"]) == 100
