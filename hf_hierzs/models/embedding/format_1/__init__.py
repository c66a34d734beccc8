"""All that only models of format 1 need. Nothing here may change."""

from .adapter import Adapter
from .recipe import IMPLIED_NUMBERS, WHOLE_TEXT, is_format_1, recipe_for

__all__ = ["IMPLIED_NUMBERS", "WHOLE_TEXT", "Adapter", "is_format_1", "recipe_for"]
