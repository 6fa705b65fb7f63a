"""The models: what users meet first."""

from probreg.models.model import Model
from probreg.models.named import LinearModel, LogisticModel

__all__ = ["LinearModel", "LogisticModel", "Model"]
