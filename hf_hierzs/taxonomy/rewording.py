"""Following labels through an edit of their wording."""

from .changes import follow
from .graph import Taxonomy


def before_rewording(old: Taxonomy, new: Taxonomy) -> list[int]:
    """Return for each label of `new` its index in `old`, or -1 for an added label.

    Where ids are paths, a new name is a new id. If the two have the same shape, such a label is known by its place.
    """
    source = follow(old, new).tolist()
    if old.parents != new.parents:
        return source
    taken = set(source)
    return [i if found < 0 and i not in taken else found for i, found in enumerate(source)]
