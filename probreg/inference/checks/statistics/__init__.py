"""Where a model misses its data. A fault beyond chance is a finding only if it is large too."""
