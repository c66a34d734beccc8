"""Reading and writing text and tables as users save them."""

from .grid import read_grid
from .text import read_text

__all__ = ["read_grid", "read_text"]
