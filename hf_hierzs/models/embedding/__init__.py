"""The default model: a sentence encoder, and a recipe that turns its similarities into logits."""

from .matcher import EmbeddingMatcher

__all__ = ["EmbeddingMatcher"]
