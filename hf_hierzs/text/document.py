"""A text that consists of named fields, such as the columns of a row."""

from collections.abc import Callable, Mapping


class Document(str):
    """As a string it is its fields on separate lines, so code that knows nothing of fields reads all of them.

    >>> Document({"title": "Oak table", "brand": "", "notes": "Seats six"})
    'Oak table\\nSeats six'
    """

    fields: dict[str, str]

    def __new__(cls, fields: Mapping[str, str]) -> "Document":
        document = super().__new__(cls, "\n".join(value for value in fields.values() if value.strip()))
        document.fields = dict(fields)
        return document

    def __reduce__(self) -> tuple[type, tuple[dict[str, str]]]:
        return Document, (self.fields,)


def map_fields(function: Callable[[str], str], text: str) -> str:
    """Apply `function` to each field of a document, or to the whole of a plain text."""
    if isinstance(text, Document):
        return Document({name: function(value) for name, value in text.fields.items()})
    return function(text)
