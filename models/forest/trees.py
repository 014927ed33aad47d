"""Grows one band's forest with scikit-learn, and converts it with skl2onnx."""

import numpy as np
import onnx
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from voxsieve.models.conversion import convert
from voxsieve.models.forest.settings import Settings
from voxsieve.streaming.arrays import Floats

FORESTS = {"random": ExtraTreesRegressor, "best": RandomForestRegressor}
UNUSED = ("nodes_hitrates", "nodes_missing_value_tracks_true")  # A fifth of the file.


def grow(
    features: Floats,
    labels: Floats,
    weights: NDArray[np.float64],
    settings: Settings,
    seed: int,
    threads: int,
) -> onnx.ModelProto:
    """On binary labels, squared error is the Gini impurity: this is then the paper's classifier."""
    forest = FORESTS[settings.splits](
        settings.trees,
        min_samples_leaf=settings.leaf_samples,
        max_features=min(settings.split_features, features.shape[1]),
        random_state=seed,
        n_jobs=threads,
    )
    forest.fit(np.asfortranarray(features), labels, weights)
    converted = convert(forest, features)
    for node in converted.graph.node:
        for attribute in [own for own in node.attribute if own.name in UNUSED]:
            node.attribute.remove(attribute)
    return converted
