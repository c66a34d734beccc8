"""Reading and writing text and tables as users save them."""

from .rows import Table
from .table import read_grid, read_table
from .text import read_text
from .writing import write_table

__all__ = ["Table", "read_grid", "read_table", "read_text", "write_table"]
