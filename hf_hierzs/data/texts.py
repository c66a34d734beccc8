"""What users pass as a text, as the string that is classified."""

import math
import re
from typing import Any

import numpy as np

# Spaces, control and zero-width characters, or the "nan" that `astype(str)` makes of an empty cell.
BLANK = re.compile(r"[\s\x00-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]*+|\s*+(?:nan|NaN)\s*+")


def input_text(value: Any, position: int = 0) -> str:
    """Return the string to classify: "" for an empty cell, and a number as it is written."""
    if isinstance(value, str):
        if BLANK.fullmatch(value):
            return ""
        # A lone surrogate, as bad decoding leaves behind, would stop the tokenizer.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if is_missing(value):
        return ""
    if isinstance(value, int | float | np.number):
        return str(value)
    raise TypeError(
        f"Input {position} is of type {type(value).__name__}, not a text. Pass strings, such as one column."
    )


def is_missing(value: Any) -> bool:
    """Say whether `value` is how Python, NumPy or pandas spell an empty cell."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")
