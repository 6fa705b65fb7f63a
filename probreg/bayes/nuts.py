"""nutpie's NUTS, in whitened coordinates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from probreg import progress
from probreg.arrays import Array
from probreg.bayes import warp
from probreg.bayes.approximation import Approximation
from probreg.bayes.modes import SEVERAL_SIGMAS
from probreg.bayes.sampler import Drawn, Sampler, Task, Trouble
from probreg.bayes.target import Target
from probreg.model.statement.density import LogDensity
from probreg.threads import serial_blas

_STATISTICS = {
    "logp": "lp",
    "diverging": "diverging",
    "energy": "energy",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


@dataclass(frozen=True)
class Effort:
    tune: int
    acceptance: float
    thinning: int = 1


EFFORTS = Effort(tune=150, acceptance=0.8), Effort(tune=1000, acceptance=0.95)


class Nuts(Sampler):
    name, reason, efficiency = "nuts", "no other sampler applies", 0.25

    @staticmethod
    def applies(target: Target) -> bool:
        return True

    def sample(self, rng: np.random.Generator, trouble: Trouble | None) -> Drawn:
        target, (approximation, doubts) = self.target, self.task.shape
        density, threaded = target.nuts_density(approximation.probes(1.0)[:3])
        unwhiten, effort = _coordinates(target, approximation, density, rng), EFFORTS[bool(trouble)]
        points, statistics = run(self.task, density, unwhiten, rng, effort, threaded)
        if approximation.has_other_peaks and not doubts:
            doubts = (SEVERAL_SIGMAS,)
        return Drawn(target.values(points), statistics, doubts=doubts)


def run(
    task: Task,
    density: LogDensity,
    unwhiten: warp.Unwhiten,
    rng: np.random.Generator,
    effort: Effort,
    threaded: bool = False,
) -> tuple[Array, dict[str, Array]]:
    """Chains by draws of points, and statistics of each draw."""
    size, chains = task.target.density.size, task.chains
    tune, draws = effort.tune, task.draws * effort.thinning

    def log_density(z: Array) -> tuple[float, Array]:
        with np.errstate(all="ignore"):  # far out, an overflow is reported as a divergence
            point, log_jacobian, pull_back = unwhiten(z)
            value, gradient = density(point)
            return float(value + log_jacobian), pull_back(gradient)

    def record(z: Array) -> dict[str, Array]:
        bar.update()
        return {"point": unwhiten(z)[0]}

    from probreg.compat import nutpie  # only now, since it brings ArviZ

    model = nutpie.from_pyfunc(
        size, lambda: log_density, lambda *seeds: record, [np.dtype(float)], [(size,)], ["point"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1.5, 1.5, size),
    )  # fmt: skip
    with serial_blas() as cores, progress.bar("NUTS", chains * (tune + draws), " draws") as bar:
        running: Any = nutpie.sample(
            model,
            draws=draws,
            tune=tune,
            chains=chains,
            cores=min(cores, chains) if threaded else 1,
            seed=int(rng.integers(2**62)),
            target_accept=effort.acceptance,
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
    kept = slice(effort.thinning - 1, None, effort.thinning)
    diverging = statistics["diverging"].reshape(chains, -1, effort.thinning).any(axis=2)
    statistics = {name: values[:, kept] for name, values in statistics.items()}
    return trace["posterior"]["point"].to_numpy()[:, kept], statistics | {"diverging": diverging}


def _coordinates(
    target: Target,
    approximation: Approximation,
    density: LogDensity,
    rng: np.random.Generator,
) -> warp.Unwhiten:
    """Whitened, and bent where a wall or a heavy tail would slow the chains."""
    unwhiten: warp.Unwhiten = approximation.unwhiten

    def height(z: Array) -> float:  # through the bends made so far
        point, log_jacobian, _ = unwhiten(z)
        return density(point)[0] + log_jacobian

    size = len(approximation.mode)
    with serial_blas(), np.errstate(all="ignore"):
        if not target.family.is_location and (walls := warp.fixed_walls(height, size, rng)):
            unwhiten = warp.normalised(unwhiten, walls)
        if target.prior.student.any() and (heavy := warp.heavy_sides(height, size)).any():
            unwhiten = warp.stretched(unwhiten, heavy)
    return unwhiten
