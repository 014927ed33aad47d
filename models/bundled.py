"""Finds and loads models: the bundled ones by name, and any other by path."""

import os
from functools import cache
from pathlib import Path

from voxsieve.streaming.errors import InputError
from voxsieve.streaming.model import Model

WEIGHTS = Path(__file__).with_name("weights")
MAX_FILE_BYTES = 2**31  # The most that one ONNX file can hold.


@cache
def bundled_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(WEIGHTS.glob("*.onnx"))}


def locate(model: str | os.PathLike[str]) -> Path:
    """The file of a bundled model, or else the path itself."""
    return bundled_models().get(model, Path(model)) if isinstance(model, str) else Path(model)


def load(model: str | os.PathLike[str] = "default") -> Model:
    """Load a bundled model by name, or a model file. It is safe to share between threads."""
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"a model is given by name or path, not as {type(model).__name__}.")
    # Only bundled files are kept, since a user's may be trained again at any moment.
    return (_read_once if model in bundled_models() else _read)(locate(model))


def _read(path: Path) -> Model:
    if not path.is_file():
        raise InputError(
            f"no model file {path}. The bundled models are: {', '.join(bundled_models())}."
        )
    try:
        if not 0 < path.stat().st_size < MAX_FILE_BYTES:
            raise InputError("it is empty, or larger than an ONNX file can be.")
        return Model(path.read_bytes())
    except InputError as error:
        raise InputError(f"cannot use the model {path}: {error}") from error


_read_once = cache(_read)
