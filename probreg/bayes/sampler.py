"""What a sampler is given, and what it gives back."""

import enum
import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from probreg.arrays import Array
from probreg.bayes.shape import Shape, find_shape
from probreg.bayes.target import Target
from probreg.classical.integrated.integrals import can_factorise
from probreg.errors import EdgeError
from probreg.numerics.diagnostics import EffectDraws

if TYPE_CHECKING:
    from probreg.bayes.integrated.summits import Summits


@dataclass(frozen=True)
class Task:
    target: Target
    draws: int
    chains: int
    mle: tuple[Array, Array] | None  # with its root; it shortens the search for the mode
    peaks: list[Array]  # of the likelihood, if it has several

    @functools.cached_property
    def shape(self) -> Shape:
        """For a target without effects or a horseshoe."""
        shape, target = find_shape(self.target, self.mle, self.peaks), self.target
        # A constant's prior holds it, but no normal prior holds a log that the data push for ever.
        if target.layout.further and (why := target.edges.crossed(shape.approximation.mode)):
            raise EdgeError(why)
        return shape

    @functools.cached_property
    def summits(self) -> "Summits":
        """For a target with effects."""
        from probreg.bayes.integrated.summits import Summits

        return Summits.of(self.target)

    @property
    def seeks_summits(self) -> bool:
        """Whether the variances may have two modes, and one factor can hold all the terms."""
        design = self.target.design
        return design.has_off_centre_slopes and can_factorise(design)


class Trouble(enum.Enum):
    """What was wrong with a sampler's first try."""

    SLOW = enum.auto()
    DIVERGED = enum.auto()


@dataclass(frozen=True)
class Drawn:
    values: Array  # chains by draws by parameters
    statistics: dict[str, Array]
    effects: EffectDraws | None = None
    latent: dict[str, Array] = field(default_factory=dict)  # a prior's own variables
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Unsuitable:
    reason: str


class Sampler(ABC):
    name: str
    reason: str  # for choosing it, if no sampler before it has given one
    efficiency = 0.1  # effective draws for each draw, below which it tries harder

    def __init__(self, task: Task) -> None:
        self.task, self.target = task, task.target

    @staticmethod
    @abstractmethod
    def applies(target: Target) -> bool: ...

    @abstractmethod
    def sample(self, rng: np.random.Generator, trouble: Trouble | None) -> Drawn | Unsuitable:
        """After `trouble`, it tries harder or gives up."""
