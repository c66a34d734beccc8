"""The two stages of training: flat, and RLHR."""

from .config import HierarchyConfig, RLHRConfig
from .flat import HierarchyTrainer
from .rlhr import RLHRTrainer

__all__ = ["HierarchyConfig", "HierarchyTrainer", "RLHRConfig", "RLHRTrainer"]
