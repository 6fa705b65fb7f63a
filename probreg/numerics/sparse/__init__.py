"""The Cholesky factor of the group effects' precision, which every multilevel fit stands on."""
