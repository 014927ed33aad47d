"""`python -m voxsieve`."""

from voxsieve.cli import launch

raise SystemExit(launch())
