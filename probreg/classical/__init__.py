"""Least squares, IRLS and their relatives: the check that shares no code with PyMC."""
