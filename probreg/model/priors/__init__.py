"""The distributions that can be priors, and the priors that a model is given."""
