"""The release number, for the package, its reports and its saved fits."""

__version__ = "0.2.0"
