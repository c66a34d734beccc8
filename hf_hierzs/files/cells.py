"""A cell's value as text."""

import base64
import datetime
import json
import math
import re
from typing import Any

# What pandas, databases and spreadsheets write for a missing value. A label may still be called so.
FILLERS = frozenset({"nan", "NaN", "N/A", "n/a", "#N/A", "NULL", "\\N", "-"})
# How a cell says yes or no, in lower case. Excel saves TRUE and FALSE in the language that it runs in.
YES = {"1", "1.0", "true", "t", "yes", "y", "x", "✓", "ja", "oui", "sí", "si", "sim"}
YES |= {"wahr", "vrai", "verdadero", "waar"}
NO = {"0", "0.0", "false", "f", "no", "n", "nein", "non", "não", "nee", "nej"}
NO |= {"falsch", "faux", "falso", "falskt", "fałsz", "onwaar", "ложь"}
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"\s*[+-](\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*%?\s*")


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
    if isinstance(value, datetime.timedelta):
        hours, seconds = divmod(abs(value.total_seconds()), 3600)
        return f"{'-' if value.days < 0 else ''}{hours:.0f}{str(datetime.timedelta(seconds=seconds))[1:]}"  # 26:30:00
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def escaped(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula, and before what looks escaped."""
    bare = text.lstrip("'")
    return f"'{text}" if _FORMULA.match(bare) and not _NUMBER.fullmatch(bare) else text


def unescaped(text: str) -> str:
    """Undo `escaped`."""
    return text[1:] if text.startswith("'") and escaped(text[1:]) == text else text


def unguarded(text: str) -> str:
    """Return a CSV cell as a spreadsheet shows it: without the apostrophe before a formula, and `01` for `="01"`."""
    return text[2:-1] if text.startswith('="') and re.fullmatch(r'="[^"]*"', text) else unescaped(text)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=as_text)


def to_json(value: Any) -> str:
    """Return strict JSON: NaN and infinities become null, and dates, decimals and bytes become text."""
    try:
        return _ENCODER.encode(value)
    except ValueError:
        finite = json.loads(json.dumps(value, default=as_text), parse_constant=lambda _: None)
        return json.dumps(finite, ensure_ascii=False)
