"""Estimates with smooths: the wiggles are integrated out, and the data choose their sds."""
