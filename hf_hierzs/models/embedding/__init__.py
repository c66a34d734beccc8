"""The default model: a sentence encoder, a list of named features, and a head that weighs them."""

from .matcher import EmbeddingMatcher

__all__ = ["EmbeddingMatcher"]
