"""Reading a taxonomy from a file or from Python objects.

`detection` decides what the input means: its layout, the role of each column, and the rows that are no labels. The
reader for that layout in `layouts` makes entries without guessing. `reading` checks them and accounts for every row.
"""

from .account import Account
from .reading import LAYOUTS, read

__all__ = ["LAYOUTS", "Account", "read"]
