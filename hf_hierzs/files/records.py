"""JSON and JSON Lines as tables."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .atomic import StrPath
from .header import MAX_COLUMNS
from .names import BODY_NAMES, LABEL_NAMES, column_key
from .rows import Table, TableRow
from .text import BAD_BYTE, bad_bytes, read_lines, read_text

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_NOT_SPACE = re.compile(r"\S")
_DECODER = json.JSONDecoder(strict=False)


def json_lines_table(path: StrPath, name: str, encoding: str) -> Table:
    def rows() -> Iterator[TableRow]:
        for number, line in read_lines(path, encoding):
            if not line.strip():
                continue
            try:
                row = _record(f"line {number}", _decode(line.replace(BAD_BYTE, "\ufffd"))[0])
            except json.JSONDecodeError as error:
                row = TableRow(f"line {number}", {}, f"this is not JSON ({error.msg}, column {error.colno})")
            yield row._replace(problem=bad_bytes(encoding)) if BAD_BYTE in line else row

    return _table(name, "jsonl", rows)


def json_table(path: StrPath, name: str, encoding: str) -> Table:
    """Read a whole JSON file: records, alone or under one key; columns; or one object after another."""
    try:
        documents = _decode(read_text(path, encoding), several=True)
    except json.JSONDecodeError as error:
        raise ValueError(f"{name}, line {error.lineno}: this is not JSON ({error.msg}).") from None
    return records_table(_unwrap(documents[0], name) if len(documents) == 1 else documents, name)


def records_table(records: list[Any], name: str) -> Table:
    """Return the table of a list whose items are mappings, or texts."""
    return _table(name, "json", lambda: (_record(f"row {i}", record) for i, record in enumerate(records, 1)))


def records_of_columns(columns: Mapping[Any, Any], name: str) -> list[dict[str, Any]]:
    lengths = {str(column): len(values) for column, values in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns of {name} differ in length: {lengths}.")
    return [dict(zip(lengths, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def json_values(text: str, decoder: json.JSONDecoder) -> list[Any]:
    """Return the JSON values that follow one another in `text`."""
    values, position = [], 0
    while start := _NOT_SPACE.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        values.append(value)
    return values


def _decode(text: str, several: bool = False) -> list[Any]:
    try:
        documents = json_values(text, _DECODER) if several else [_DECODER.decode(text.rstrip())]
        if _SURROGATE_ESCAPE.search(text):
            # Half an emoji, as left by cutting a text to length, can be neither tokenised nor written.
            return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(documents, ensure_ascii=False)))
    except json.JSONDecodeError:
        raise
    except (RecursionError, ValueError):
        raise json.JSONDecodeError("Nested too deeply, or a number too long", text, 0) from None
    return documents


def _unwrap(document: Any, name: str) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):  # pandas, "split"
        rows = document["data"]
        if all(isinstance(row, list) and len(row) == len(document["columns"]) for row in rows):
            return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in rows]
    values = list(document.values())
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    if any(column_key(key) in BODY_NAMES and isinstance(value, str) for key, value in document.items()):
        lists = {key: value for key, value in lists.items() if column_key(key) not in LABEL_NAMES}  # a record's own
    nested = {key: value for key, value in lists.items() if isinstance(value[0], dict)}
    if len(nested) > 1:
        raise ValueError(f"{name} holds several lists of records ({', '.join(nested)}). Save one to a file of its own.")
    if nested and "text" not in document:
        return next(iter(nested.values()))
    if values and all(isinstance(value, list) for value in values):
        return records_of_columns(document, name)
    if any(key.endswith("s") and column_key(key) in BODY_NAMES for key in lists):  # {"version": 1, "texts": [...]}
        return records_of_columns(lists, name)
    if values and all(isinstance(value, dict) for value in values):
        if all(key.isdigit() for value in values for key in value):  # pandas' default: column, then row number
            numbers = dict.fromkeys(key for value in values for key in value)
            return [{column: cells.get(number) for column, cells in document.items()} for number in numbers]
        return [{"key": key} | record for key, record in document.items()]
    return [document]


def _record(place: str, record: Any) -> TableRow:
    if isinstance(record, Mapping):
        return TableRow(place, {str(key): value for key, value in record.items()})
    if isinstance(record, str | None) or (isinstance(record, float) and record != record):
        return TableRow(place, {"text": record})
    return TableRow(place, {}, f'expected a record such as {{"text": "..."}}, but found {repr(record)[:40]}')


def _table(name: str, format: str, rows: Callable[[], Iterator[TableRow]]) -> Table:
    columns: dict[str, None] = {}
    bad = None
    for row in rows():
        columns.update(dict.fromkeys(row.values))
        bad = bad or (row if row.problem else None)
        if len(columns) > MAX_COLUMNS:
            raise ValueError(f"{name} has more than {MAX_COLUMNS:,} different keys, the limit.")
    if bad and not columns:
        raise ValueError(f"{name}, {bad.place}: {bad.problem}.")
    return Table(name, format, list(columns) or ["text"], rows)
