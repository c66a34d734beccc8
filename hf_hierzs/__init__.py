"""Zero-shot hierarchical text classification for Hugging Face Transformers."""

from .taxonomy import Taxonomy

__all__ = ["Taxonomy"]
