"""Uncertainty with group effects. A row takes its level's own, or else those of a new group."""
