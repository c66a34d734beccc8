"""What people call their columns."""

import re
from collections.abc import Collection, Iterable

# In the singular, as `column_key` gives them.
BODY_NAMES = frozenset(
    {"text", "body", "content", "description", "message", "abstract", "sentence", "document", "review", "comment"}
    | {"article", "question", "query", "utterance", "tweet", "feedback", "summary", "sequence", "input", "fulltext"}
)
TITLE_NAMES = frozenset({"title", "subject", "headline", "name", "productname", "producttitle"})
LABEL_NAMES = frozenset(
    {"label", "category", "class", "tag", "topic", "target", "intent", "gold", "goldlabel", "truelabel", "labelid"}
    | {"labelname", "labeltext", "labelpath", "categoryid", "categoryname", "categorypath"}
)
USUAL_NAMES = BODY_NAMES | TITLE_NAMES | LABEL_NAMES | {"id"}


def column_key(name: str) -> str:
    """Return a column's name without case, spacing or plural: `Gold Labels` and `gold_label` are one name."""
    key = re.sub(r"[\W_]+", "", name.casefold()) or name
    return re.sub("ies$", "y", key) if key.endswith("ies") else re.sub("(?<=ss)es$|(?<=..[^s])s$", "", key)


def matching_column(name: str, columns: Collection[str]) -> str | None:
    """Return the one column that is `name`, or differs from it only in case, spacing or plural."""
    if name in columns:
        return name
    found = [column for column in columns if column_key(column) == column_key(name)]
    return found[0] if len(found) == 1 else None


def find_column(name: str, columns: Iterable[str], source: object) -> str:
    """Return the column that a user means by `name`, or raise a ValueError that lists them all."""
    columns = list(columns)
    found = matching_column(name, columns)
    if found is None:
        raise ValueError(f"{source} has no column {name!r}. Its columns are {listed(columns)}.")
    return found


def listed(columns: list[str]) -> str:
    shown = ", ".join(repr(column[:60]) for column in columns[:30])
    return shown + (f" and {len(columns) - 30:,} more" if len(columns) > 30 else "")
