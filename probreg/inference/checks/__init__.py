"""Checks of a fit against its rows, as findings with remedies."""
