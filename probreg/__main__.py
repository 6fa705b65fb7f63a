"""``python -m probreg``."""

from probreg.cli import main

raise SystemExit(main())
