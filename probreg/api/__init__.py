"""The models: what users meet first."""

from probreg.api.model import Model
from probreg.api.named import LinearModel, LogisticModel

__all__ = ["LinearModel", "LogisticModel", "Model"]
