"""All that differs between PyMC 5 with ArviZ 0.x, and PyMC 6 with ArviZ 1.x."""
