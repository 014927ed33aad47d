"""The engine inside voice-agent frameworks. Each module needs the extra of its name."""
