"""Asking a large language model to describe labels and to choose among them."""

from .client import LLM
from .describing import describe

__all__ = ["LLM", "describe"]
