"""Optimising and sampling the generative model, on compressed data in whitened coordinates."""
