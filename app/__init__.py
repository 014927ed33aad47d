"""Real-time speech separation."""
