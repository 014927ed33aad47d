"""Converts scikit-learn's estimators with skl2onnx, for `Graph.include`."""

import warnings
from typing import Any

import onnx

from voxsieve.models.graph import OPSETS
from voxsieve.streaming.arrays import Floats

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*enable_iterative_imputer")  # Its own outdated import.
    import skl2onnx


def convert(estimator: Any, example: Floats, **options: Any) -> onnx.ModelProto:
    """`example` is a `(rows, features)` input. The result takes any number of rows."""
    opsets = {domain: OPSETS[domain] for domain in ("", "ai.onnx.ml")}
    converted: onnx.ModelProto = skl2onnx.to_onnx(
        estimator, example[:1], target_opset=opsets, options=options or None
    )
    return converted
