"""Describing settings for a hash. Only fields that differ from their defaults count, so a new field changes none."""

import json
from dataclasses import fields
from typing import Any


def stable_repr(settings: Any) -> str:
    """Return a dataclass as JSON, which saving and loading leave as it is."""
    return json.dumps(settings, default=_changed_fields, sort_keys=True)


def _changed_fields(value: Any) -> dict[str, Any]:
    return {f.name: getattr(value, f.name) for f in fields(value) if getattr(value, f.name) != f.default}
