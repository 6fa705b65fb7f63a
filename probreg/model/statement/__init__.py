"""The model in PyMC, and all that is derived from its graph. Nothing else in `model` needs PyMC."""
