"""Derivatives by central differences, so that the oracle states densities and nothing else."""

import numpy as np

# The seven-point stencils, whose errors are of the sixth order in the step.
OFFSETS = np.arange(-3, 4)
FIRST = np.array([-1, 9, -45, 0, 45, -9, 1]) / 60
SECOND = np.array([2, -27, 270, -490, 270, -27, 2]) / 180


def by_element(function, at, step=0.01):
    """The value, slope and second derivative of a function that acts on each element alone."""
    values = function(at + step * OFFSETS[:, None])
    return values[3], FIRST @ values / step, SECOND @ values / step**2


def jacobian(function, at, steps):
    """The last axis runs over the arguments."""
    changes = [function(at + move) - function(at - move) for move in np.diag(steps)]
    return np.stack(changes, axis=-1) / (2 * steps)


def gradient_and_hessian(function, at, steps):
    middle, moves = function(at), np.diag(steps)

    def along(move):
        above, below = function(at + move), function(at - move)
        return (above - below) / 2, above - 2 * middle + below

    slopes, bends = np.transpose([along(move) for move in moves])
    hessian = np.diag(bends)
    for i, j in zip(*np.triu_indices(len(at), 1)):
        hessian[i, j] = hessian[j, i] = (along(moves[i] + moves[j])[1] - bends[i] - bends[j]) / 2
    return slopes / steps, hessian / np.outer(steps, steps)
