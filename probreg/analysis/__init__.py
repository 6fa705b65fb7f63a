"""What follows from a fit: predictions, effects, scores, LOO and agreement."""
