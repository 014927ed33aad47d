"""Tells where cleaned speech may be cut without losing a sound."""

SPEECH_PROBABILITY = 0.3  # Low, since speech taken for a pause may be cut.
QUIET_POWER = 0.001  # 30 dB under the loudest vowel lies below the weakest consonant.
LOUDEST_HALF_LIFE_SECONDS = 3.0
HANGOVER_SECONDS = 0.08  # Covers the closure of a stop consonant.


class Pauses:
    """A model's speech probability stays up between words, so the level counts too."""

    def __init__(self) -> None:
        self._loudest = 0.0
        self._pause_seconds = 0.0

    def is_speech(self, power: float, probability: float, seconds: float) -> bool:
        """Judge the next piece of output, by its mean square and its length."""
        self._loudest = max(power, self._loudest * 0.5 ** (seconds / LOUDEST_HALF_LIFE_SECONDS))
        if probability > SPEECH_PROBABILITY and power > QUIET_POWER * self._loudest:
            self._pause_seconds = 0.0
            return True
        self._pause_seconds += seconds
        return self._pause_seconds - seconds < HANGOVER_SECONDS
