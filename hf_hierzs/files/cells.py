"""A cell's value as text."""

import base64
import datetime
import json
import math
from typing import Any

# What pandas, databases and spreadsheets write for a missing value. A label may still be called so.
FILLERS = frozenset({"nan", "NaN", "N/A", "n/a", "#N/A", "NULL", "\\N", "-"})


def is_blank(value: Any) -> bool:
    """Say whether `value` is None, NaN or a string of nothing but white space."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: Any) -> str:
    """Return a cell as a person would type it: nothing for a missing value, `3` for 3.0, JSON for a list."""
    if isinstance(value, str):
        return value
    if is_blank(value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, list | tuple | dict):
        return to_json(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=as_text)


def to_json(value: Any) -> str:
    """Return strict JSON: NaN and infinities become null, and dates, decimals and bytes become text."""
    try:
        return _ENCODER.encode(value)
    except ValueError:
        finite = json.loads(json.dumps(value, default=as_text), parse_constant=lambda _: None)
        return json.dumps(finite, ensure_ascii=False)
