"""The package's own records, as `to_records` gives them."""

from collections.abc import Mapping
from typing import Any

from ...graph import Label
from ...words import tidy
from ..columns import Detection
from ..entries import TEXT_LISTS, Entry

LIST_FIELDS = ("parents", *TEXT_LISTS)


def is_own_record(record: Any) -> bool:
    return (
        isinstance(record, Mapping)
        and {"id", "name", "parents"} <= record.keys() <= Label.__dataclass_fields__.keys()
        and all(isinstance(record.get(key, []), list) for key in LIST_FIELDS)
        and all(isinstance(text, str) for text in (record["id"], record["name"], record.get("description", "")))
        and all(isinstance(parent, str) for parent in record["parents"])
    )


def read_records(detection: Detection) -> list[Entry]:
    return [
        Entry(
            tidy(record["id"]),
            tidy(record["name"]),
            [tidy(parent) for parent in record["parents"] if parent],
            line=getattr(record, "line", 0),
            row=row,
            description=record.get("description", ""),
            lists={key: tuple(map(str, record[key])) for key in TEXT_LISTS if key in record},
            also_top=bool(record.get("also_top")),
        )
        for row, record in enumerate(detection.content)
    ]
