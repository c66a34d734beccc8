"""Training a fast student to answer in a model's place, from unlabelled texts."""

from .distilling import distill

__all__ = ["distill"]
