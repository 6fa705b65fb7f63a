"""What a fit says: predictions, effects, tests, LOO and checks."""
