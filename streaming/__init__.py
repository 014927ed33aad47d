"""The frame-synchronous engine. It does no I/O."""
