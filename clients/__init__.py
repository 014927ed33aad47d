"""Programs that bring audio to the engine."""
