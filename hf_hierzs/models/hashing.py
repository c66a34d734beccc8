"""Hashing settings and weights so that a hash outlives the release that made it.

Partial outputs and the figures in a model's card carry such hashes. The fields of format 1 are always hashed, and a
later field only where it differs from its default, so adding one changes no hash.
"""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import torch

from .saved_settings import Link, Settings

# New fields go after these, in each class.
LAST_FIELD_OF_FORMAT_1 = {Settings: "base_model", Link: "sharpness"}


def hashed_fields(value: Settings | Link) -> dict[str, Any]:
    """Return the fields of `value` that a hash covers."""
    covered = {}
    is_later = False
    for field in fields(value):
        if not is_later or getattr(value, field.name) != field.default:
            covered[field.name] = getattr(value, field.name)
        is_later = is_later or field.name == LAST_FIELD_OF_FORMAT_1[type(value)]
    return covered


def stable_repr(value: Any) -> str:
    """Return `repr(value)`, with only the hashed fields of settings and links."""
    if not isinstance(value, Settings | Link):
        return repr(value)
    listed = ", ".join(f"{name}={stable_repr(item)}" for name, item in hashed_fields(value).items())
    return f"{type(value).__name__}({listed})"


def hash_tensors(digest: Any, tensors: Iterable[torch.Tensor]) -> None:
    """Add the bytes of `tensors` to a hashlib `digest`."""
    for tensor in tensors:
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())
