"""Finds and loads models: the bundled ones by name, and any other by path."""

import os
from functools import cache
from pathlib import Path

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model

WEIGHTS = Path(__file__).with_name("weights")
MAX_FILE_BYTES = 2**31  # The most that one ONNX file can hold.


def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(WEIGHTS.glob("*.onnx"))}


def load(model: str | os.PathLike[str] = "default") -> Model:
    """Load a bundled model by name, or a model file. It is safe to share between threads."""
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"a model is given by name or path, not as {type(model).__name__}.")
    if model in _bundled_names():
        return _load_bundled(model)
    return _read(Path(model))


@cache
def _bundled_names() -> list[str]:
    return list(bundled_models())


@cache
def _load_bundled(name: str) -> Model:
    return _read(bundled_models()[name])


def _read(path: Path) -> Model:
    if not path.is_file():
        raise InputError(
            f"no model file {path}. The bundled models are: {', '.join(_bundled_names())}."
        )
    try:
        if not 0 < path.stat().st_size < MAX_FILE_BYTES:
            raise InputError("it is empty, or larger than an ONNX file can be.")
        return Model(path.read_bytes())
    except InputError as error:
        raise InputError(f"cannot use the model {path}: {error}") from error
