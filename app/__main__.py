"""`python -m voxsieve`."""

from voxsieve.cli import main

raise SystemExit(main())
