"""From a matcher's logits to labels: the link, reranking and decoding."""

from .route import probabilities

__all__ = ["probabilities"]
