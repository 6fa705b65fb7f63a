"""The ``probreg`` command."""

from probreg.cli.commands import main

__all__ = ["main"]
