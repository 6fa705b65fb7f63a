"""Faster ways for some families. Each says when it applies; without it the answer is the same."""
