"""The error for causes that a user can put right."""


class InputError(ValueError):
    """Bad audio, a bad file, model or setting. The message names the cause and the way out."""
