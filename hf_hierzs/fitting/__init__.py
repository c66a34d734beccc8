"""Improving a pipeline with its encoder frozen."""

from .fitting import check_target, fit

__all__ = ["check_target", "fit"]
