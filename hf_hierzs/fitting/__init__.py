"""Improving a pipeline with its encoder frozen."""

from .fitting import check_target, fit
from .picking import Pile, pick

__all__ = ["Pile", "check_target", "fit", "pick"]
