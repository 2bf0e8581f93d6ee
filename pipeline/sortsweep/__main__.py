"""`python -m sortsweep`."""

from sortsweep.cli import main

raise SystemExit(main())
