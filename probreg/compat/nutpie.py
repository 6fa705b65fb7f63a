"""nutpie, and its undocumented way to sample a Python function."""

from probreg.compat.quiet import importing

with importing():
    from nutpie import sample
    from nutpie.compiled_pyfunc import from_pyfunc

__all__ = ["from_pyfunc", "sample"]
