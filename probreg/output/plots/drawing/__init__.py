"""Plots, from arrays and tables. They are matplotlib figures that pyplot does not hold."""
