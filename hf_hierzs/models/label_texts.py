"""How a label is put into words for a model."""

import re
from collections import Counter
from functools import lru_cache

from ..taxonomy import Taxonomy
from ..taxonomy.words import is_catch_all

# Both halves must look like words, so that "iPhone", "McDonald" and "mRNA" stay whole.
CAMEL_HUMP = re.compile(r"(?<=[A-Za-z][a-z]{2})(?=[A-Z][a-z]{2})")


def readable(name: str) -> str:
    """Spell `Face_skincare` and `SoccerPlayer` as words."""
    return " ".join(CAMEL_HUMP.sub(" ", name).replace("_", " ").split()) or name


def path_words(taxonomy: Taxonomy, label: int) -> list[str]:
    """Return the readable names from the top level down to `label`."""
    return [readable(taxonomy.names[i]) for i in taxonomy.chain(label)]


@lru_cache(maxsize=4)
def short_texts(taxonomy: Taxonomy) -> list[str]:
    """Return one phrase a label: its name, followed by its ancestors where the name alone is not enough.

    A flat list of labels stays as typed, as it does in Transformers' own pipeline.
    """
    if taxonomy.depth == 1 and len(set(taxonomy.names)) == len(taxonomy):
        return list(taxonomy.names)
    uses = Counter(name.casefold() for name in taxonomy.names)
    texts = []
    for i, name in enumerate(taxonomy.names):
        unclear = (uses[name.casefold()] > 1 or is_catch_all(name)) and not taxonomy.is_top[i]
        above = f" ({', '.join(path_words(taxonomy, i)[-2::-1])})" if unclear else ""
        texts.append(readable(name) + above)
    return texts
