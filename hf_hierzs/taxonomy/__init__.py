"""The label graph, and the readers that build it."""

from .graph import SEPARATOR, Label
from .taxonomy import Taxonomy

__all__ = ["SEPARATOR", "Label", "Taxonomy"]
