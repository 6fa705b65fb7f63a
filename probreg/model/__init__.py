"""What a model is: families, predictors, priors, and its statement in PyMC."""
