"""All that only models of format 1 need. Nothing here may change."""

from .adapter import Adapter
from .label_phrases import weighted_phrases
from .recipe import WHOLE_TEXT, Recipe, began_in_format_1, is_format_1, recipe_for

__all__ = ["WHOLE_TEXT", "Adapter", "Recipe", "began_in_format_1", "is_format_1", "recipe_for", "weighted_phrases"]
