"""Running a job again: which rows keep what an earlier output says of them.

The earlier rows wait in a temporary database, so that memory does not grow with their number.
"""

import hashlib
import json
import pickle
import sqlite3
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..data.corrections import Outcome, as_number, is_output, read_outcomes
from ..data.output_columns import ERROR, PLAIN_NUMBER, Result, added_name, suggestion_prefixes
from ..files import Table
from ..files.cells import YES, as_text, is_blank
from ..files.names import find_column
from ..files.progress import slow_step
from ..files.rows import TableRow
from ..taxonomy import Taxonomy

STATUSES = ("kept", "corrected", "new", "changed")


class Earlier(NamedTuple):
    """What the earlier output has for a row. `result` is None if the row must be labelled anew."""

    label: str | None
    is_same_text: bool
    result: Result | None


class Rerun:
    """Matches the rows of `table` to those of the `previous` output: by `key`, or else by their text.

    Unchanged rows keep their results; with `relabel`, only the corrected ones do.
    """

    def __init__(self, table: Table, previous: Table, key: str | None, relabel: bool) -> None:
        if not is_output(previous):
            raise ValueError(f"{previous.name} lacks predicted_id or predicted_labels. Give an output of classify.")
        self.table, self.previous, self.relabel = table, previous, relabel
        self.key = key and find_column(key, table.columns, table.name)
        self._previous_key = key and find_column(key, previous.columns, previous.name)
        self._columns: Sequence[str] = ()
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE rows (key PRIMARY KEY, text, place, label, is_corrected, result)")
        self._check_keys()

    def close(self) -> None:
        self._database.close()

    def _check_keys(self) -> None:
        places: dict[str, str] = {}
        for row in self.table.rows() if self.key else ():
            key = _key(row, self.key)
            if key and not row.problem and places.setdefault(key, row.place) != row.place:
                raise _repeated(self.table, row, key, places[key])

    def load(self, taxonomy: Taxonomy, rename: Sequence[tuple[str, str]], columns: Sequence[str]) -> None:
        """Read the earlier output. `columns` are those of the input that decide a row's label."""
        self._columns = columns
        same_columns = [find_column(column, self.previous.columns, self.previous.name) for column in columns]
        results = _ResultReader(self.previous, taxonomy)
        corrected = {}
        outcomes = read_outcomes(self.previous, taxonomy, rename)
        for outcome in slow_step(f"Reading {self.previous.name}", "rows", outcomes):
            row, text = outcome.row, _text_hash(outcome.row, same_columns)
            key = _key(row, self._previous_key) or text
            result = results.read(outcome) if outcome.is_corrected or not self.relabel else None
            label = next(iter(outcome.labels), None)
            record = (key, text, row.place, label, outcome.is_corrected, pickle.dumps(result))
            if not self._database.execute("INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?, ?, ?)", record).rowcount:
                self._settle(record, row)
            if outcome.is_corrected:
                corrected[key] = row.place
        self._warn_of_unused(corrected)

    def _settle(self, record: tuple[Any, ...], row: TableRow) -> None:
        """Of rows that have the same text and no key, a corrected one speaks for all."""
        key, text, _, label, is_corrected, _ = record
        _, _, first_place, first_label, is_first_corrected, _ = self._select(key)
        if key != text:
            raise _repeated(self.previous, row, key, first_place)
        if is_corrected and is_first_corrected and label != first_label:
            raise ValueError(
                f"In {self.previous.name}, {row.place} has the text of {first_place}, and another correction. "
                "Make them agree, or tell such rows apart with --key COLUMN."
            )
        if is_corrected:
            self._database.execute("REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?)", record)

    def _warn_of_unused(self, corrected: dict[Any, str]) -> None:
        for row in self.table.rows() if corrected else ():
            text = _text_hash(row, self._columns)
            if (record := self._match(row, text)) and record[1] == text:
                corrected.pop(record[0], None)
        if places := list(corrected.values()):
            warnings.warn(
                f"{len(places):,} of the corrections in {self.previous.name} are for rows that have changed or gone "
                f"({', '.join(places[:5])}). Keep that file if `hierzs fit` is to learn from them.",
                stacklevel=2,
            )

    def _select(self, key: str | bytes) -> Any:
        return self._database.execute("SELECT * FROM rows WHERE key = ?", (key,)).fetchone()

    def _match(self, row: TableRow, text: bytes) -> Any:
        key = _key(row, self.key)
        if (record := self._select(key or text)) or not key.startswith("0"):
            return record
        record = self._select(key.lstrip("0") or "0")  # a spreadsheet drops the zeros in front of a key
        return record if record and record[1] == text else None

    def find(self, row: TableRow) -> Earlier | None:
        """Return what the earlier output has for a row of the input, or None if the row is new."""
        text = _text_hash(row, self._columns)
        if (record := self._match(row, text)) is None:
            return None
        _, earlier_text, _, label, _, result = record
        return Earlier(label, text == earlier_text, pickle.loads(result) if text == earlier_text else None)


def with_status(result: Result, earlier: Earlier | None) -> Result:
    """Add `previous_id` and `status` to a row's result. A row has changed if its text or its label has."""
    if earlier is None:
        return result | {"previous_id": None, "status": "new"}
    label = result["paths"][0]["ids"][-1] if result["paths"] else None
    status = "kept" if earlier.is_same_text and label == earlier.label else "changed"
    return {"previous_id": earlier.label, "status": status} | result


def _key(row: TableRow, column: str | None) -> str:
    return as_text(row.values.get(column)).strip() if column else ""


def _repeated(table: Table, row: TableRow, key: str, first_place: str) -> ValueError:
    return ValueError(
        f"In {table.name}, {row.place} repeats the key {key!r} of {first_place}. Give --key a column that is "
        "different in every row, or leave it out to match rows by their text."
    )


def _text_hash(row: TableRow, columns: Sequence[str]) -> bytes:
    """Hash a row's text without what a spreadsheet or another format changes: spacing, and how a number is written."""
    texts = []
    for column in columns:
        text = " ".join(as_text(row.values.get(column)).split()).lstrip("'")
        texts.append(str(float(text)) if PLAIN_NUMBER.fullmatch(text) else text)
    return hashlib.blake2b("\n".join(texts).encode(errors="replace"), digest_size=16).digest()


class _ResultReader:
    """Turns the cells of an earlier output back into results."""

    def __init__(self, table: Table, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        names = {key: added_name(key, table.columns) for key in ("reason", "language", "why", "judge_error")}
        self.texts = {key: column for key, column in names.items() if column in table.columns}
        self.flags = [column for column in ("needs_review", "judged") if column in table.columns]
        self.suggestions = suggestion_prefixes(table.columns)
        self.paths: dict[tuple[str, str], dict[str, Any] | None] = {}

    def read(self, outcome: Outcome) -> Result | None:
        """Return None for a row that failed, or whose labels no longer stand in the taxonomy as they did."""
        values = outcome.row.values
        if outcome.is_corrected:
            labels = self.taxonomy.complete(outcome.labels)
            paths = [self._path(label, "", 1.0) for label in outcome.labels]
            return {"labels": labels, "scores": [1.0] * len(labels), "paths": paths, "status": "corrected"}
        result: Result = {key: values[column] for key, column in self.texts.items() if not is_blank(values.get(column))}
        labels, scores = outcome.listed, outcome.scores
        has_failed = not is_blank(values.get(ERROR)) or result.get("reason") == "unreadable"
        if has_failed or len(labels) != len(scores) or not all(self._stands(label, labels) for label in labels):
            return None
        path = values.get("predicted_path")
        result["paths"] = [self._path(label, path, scores[labels.index(label)]) for label in outcome.labels]
        result |= {"labels": labels, "scores": scores}
        result |= {flag: True for flag in self.flags if as_text(values.get(flag)).lower() in YES}
        result["suggestions"] = [path for prefix in self.suggestions if (path := self._suggestion(values, prefix))]
        if all_scores := values.get("all_scores"):
            result["all_scores"] = dict(json.loads(all_scores) if isinstance(all_scores, str) else all_scores)
        return result

    def _stands(self, label: str, labels: list[str]) -> bool:
        if label not in self.taxonomy:
            return False
        index = self.taxonomy.index[label]
        return self.taxonomy.is_top[index] or any(self.taxonomy.ids[i] in labels for i in self.taxonomy.parents[index])

    def _suggestion(self, values: Mapping[str, Any], prefix: str) -> dict[str, Any] | None:
        score = as_number(values.get(f"{prefix}_score"))
        return self._path(values[f"{prefix}_id"], values.get(f"{prefix}_path"), score) if score >= 0 else None

    def _path(self, label: Any, path: Any, score: float) -> dict[str, Any] | None:
        """Return a path as results hold it: the one that was written, unless the taxonomy now words it otherwise."""
        key = as_text(label), as_text(path)
        if key not in self.paths:
            self.paths[key] = None
            if ids := self.taxonomy.matches(key[0])[:1]:
                is_current = ">" in key[1] and self.taxonomy.matches(key[1]) == ids
                self.paths[key] = {"ids": ids, "names": [key[1] if is_current else self.taxonomy.path(ids[0])]}
        found = self.paths[key]
        return found and found | {"score": score}
