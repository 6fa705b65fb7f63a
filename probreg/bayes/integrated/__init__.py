"""The general route for group terms: find_MAP with the effects integrated out, and NUTS."""
