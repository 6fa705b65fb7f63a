"""Where a model misses its data. A fault counts only if it is both beyond chance and large."""
