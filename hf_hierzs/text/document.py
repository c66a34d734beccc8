"""A text that consists of named fields, such as the columns of a row."""

from collections.abc import Callable, Mapping


class Document(str):
    """As a string it is `whole`, or else its fields on separate lines, so code that knows nothing of fields reads all.

    >>> Document({"title": "Oak table", "brand": "", "notes": "Seats six"})
    'Oak table\\nSeats six'
    """

    fields: dict[str, str]

    def __new__(cls, fields: Mapping[str, str], whole: str | None = None) -> "Document":
        if whole is None:
            whole = "\n".join(value for value in fields.values() if value.strip())
        document = super().__new__(cls, whole)
        document.fields = dict(fields)
        return document

    def __reduce__(self) -> tuple[type, tuple[dict[str, str], str]]:
        return Document, (self.fields, str(self))


def fields_in(text: str) -> dict[str, str]:
    """Return a document's fields. A plain text is one field with no name."""
    return text.fields if isinstance(text, Document) else {"": text}


def map_fields(function: Callable[[str], str], text: str) -> str:
    """Apply `function` to each field of a document, or to the whole of a plain text."""
    if isinstance(text, Document):
        return Document({name: function(value) for name, value in text.fields.items()})
    return function(text)
