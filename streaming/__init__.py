"""The frame-synchronous engine. It does no I/O."""

import os

# ONNX Runtime's wheels store a device identifier and report usage unless told not to before import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
