"""Likelihoods with the group effects integrated out, the search for their peak, and REML."""
