"""The group sampler: exact MCMC for multilevel models, guided by a normal surrogate.

Given theta, the variance parameters, the surrogate makes the effects and coefficients normal. The
chains move z, their standardised distance from its mean, so theta and z are nearly independent. In
a linear model with normal priors the surrogate is exact, and z is a standard normal.
"""
