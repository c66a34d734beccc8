"""The code that a page shows beside a label's name."""

import re

from .taxonomy import Taxonomy

MAX_CODE_LENGTH = 20


def code_of(taxonomy: Taxonomy, index: int) -> str:
    """Return a label's id, or the end of a URI. An id that only spells the name or the path is no code."""
    label = taxonomy.labels[index]
    if _letters(label.id).endswith(_letters(label.name)):
        return ""
    code = re.split("[/#]", label.id)[-1] if "://" in label.id else label.id
    return code if len(code) <= MAX_CODE_LENGTH else f"…{code[1 - MAX_CODE_LENGTH :]}"


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
