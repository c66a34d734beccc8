"""A card that ends with its own hash, which shows whether a person has edited it since."""

import hashlib

_MARK = "\n<!-- hf_hierzs replaces this card unless it was edited: "


def with_hash(card: str) -> str:
    return f"{card}{_MARK}{hashlib.sha256(card.encode()).hexdigest()[:16]} -->\n"


def is_edited(card: str) -> bool:
    return bool(card.strip()) and card != with_hash(card.rpartition(_MARK)[0])
