"""The priors, and the one PyMC statement of the model."""
