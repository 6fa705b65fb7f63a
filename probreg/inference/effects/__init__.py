"""Averages over rows, and the effects that compare them."""
