"""Improving a pipeline with its encoder frozen."""

from .fitting import check_target, fit
from .picking import pick

__all__ = ["check_target", "fit", "pick"]
