"""Says how to install an optional part before a command needs it."""

from importlib.util import find_spec

from voxsieve.streaming.errors import InputError


def require(extra: str, *modules: str) -> None:
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise InputError(
            f"this needs {', '.join(missing)}, from the extra `{extra}`. "
            f'In the voxsieve folder, run: pip install ".[{extra}]"'
        )
