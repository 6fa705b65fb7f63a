"""nutpie's NUTS, in whitened coordinates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from probreg import progress
from probreg.bayes.approximation import LEAST_FALL, PROBE_SDS, Approximation, Unwhitened
from probreg.bayes.target import Target
from probreg.compat.quiet import importing
from probreg.families import Array
from probreg.threads import serial_blas

with importing():
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

_STATISTICS = {
    "logp": "lp",
    "diverging": "diverging",
    "energy": "energy",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


def sample(
    target: Target,
    shape: Approximation,
    draws: int,
    chains: int,
    rng: np.random.Generator,
    careful: bool,
) -> tuple[Array, dict[str, Array]]:
    """Chains by draws of points, and statistics of each draw."""
    density, threaded = target.nuts_density(shape.probes(1.0)[:3])
    unwhiten: Callable[[Array], Unwhitened] = shape.unwhiten
    if target.prior.student.any() and (heavy := _heavy_sides(shape, density)).any():
        unwhiten = _stretched(unwhiten, heavy)
    size, tune = len(shape.mode), 1000 if careful else 150

    def log_density(z: Array) -> tuple[float, Array]:
        with np.errstate(all="ignore"):  # far out, an overflow is reported as a divergence
            point, log_jacobian, pull_back = unwhiten(z)
            value, gradient = density(point)
            return float(value + log_jacobian), pull_back(gradient)

    def record(z: Array) -> dict[str, Array]:
        bar.update()
        return {"point": unwhiten(z)[0]}

    model = from_pyfunc(
        size, lambda: log_density, lambda *seeds: record, [np.dtype(float)], [(size,)], ["point"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1.5, 1.5, size),
    )  # fmt: skip
    with serial_blas() as cores, progress.bar("NUTS", chains * (tune + draws), " draws") as bar:
        running: Any = nutpie.sample(
            model,
            draws=draws,
            tune=tune,
            chains=chains,
            cores=min(cores, chains) if threaded else 1,  # short steps would only fight for the GIL
            seed=int(rng.integers(2**62)),
            target_accept=0.95 if careful else 0.8,
            save_warmup=False,
            progress_bar=False,
            blocking=False,  # when it blocks, nutpie answers Ctrl-C with a partial trace
        )
        try:
            trace = running.wait()
        except BaseException:
            running.cancel()
            raise
    statistics = {new: trace["sample_stats"][old].to_numpy() for old, new in _STATISTICS.items()}
    return trace["posterior"]["point"].to_numpy(), statistics


def _heavy_sides(shape: Approximation, density: Callable[[Array], tuple[float, Array]]) -> Array:
    """For the upper and the lower side of each axis, whether the density falls slowly there."""

    def height(z: Array) -> float:
        point, log_jacobian, _ = shape.unwhiten(z)
        return density(point)[0] + log_jacobian

    axes = np.eye(len(shape.mode))
    far = np.array([[height(side * PROBE_SDS * axis) for axis in axes] for side in (1, -1)])
    return height(0 * axes[0]) - far < LEAST_FALL


def _stretched(
    unwhiten: Callable[[Array], Unwhitened], heavy: Array
) -> Callable[[Array], Unwhitened]:
    """Let z grow exponentially into a Student prior's tails, so that few steps cross them.

    Only there: stretched, a light tail becomes a wall, at which NUTS diverges.
    """

    def stretched(u: Array) -> Unwhitened:
        up, down = np.where(heavy, 0.3 * np.exp([u / 1.5, -u / 1.5]), 0.0)
        slope = 1 + (up + down) / 1.5
        point, log_jacobian, pull_back = unwhiten(u + up - down)
        total, bend = log_jacobian + np.log(slope).sum(), (up - down) / 1.5**2 / slope
        return point, total, lambda gradient: pull_back(gradient) * slope + bend

    return stretched
