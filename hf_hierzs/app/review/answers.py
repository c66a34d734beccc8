"""The answers file: an ordinary table with `text` and `label`, written whole after each answer."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...data.columns import MODEL_LABELED
from ...data.gold import GoldReader, list_items
from ...files import read_table, write_table
from ...files.atomic import StrPath, check_writable, remove_leftovers
from ...files.cells import as_text
from ...files.names import column_key, listed
from ...files.writing import output_format
from ...taxonomy import SEPARATOR, Taxonomy

PATHS = "answer_paths"
EARLIER = "earlier_answer"
# A workbook or a Parquet file is too slow to write between two texts.
FORMATS = ("csv", "tsv", "jsonl", "json")


def text_id(text: str) -> str:
    """Return an id that copies of a text share, whatever their case, spacing, or apostrophe before a formula."""
    words = text.replace("\0", " ").lstrip("'").casefold().split()
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:20]


@dataclass(frozen=True)
class Row:
    """A row's `cells` as the file has them. `labels` is None if it has no answer that this taxonomy knows."""

    id: str
    text: str
    labels: tuple[str, ...] | None
    cells: Mapping[str, Any]
    lost: str = ""
    """The answer in words, if it names a label that the taxonomy no longer has."""


class AnswerFile:
    """The rows of the file. A change is on disk when its method returns, or else it raises and nothing has changed.

    Rows and columns that are not ours are kept. `rename` leads from a label's former spelling to its present one.
    """

    def __init__(self, path: Path, taxonomy: Taxonomy, rename: Mapping[str, str]) -> None:
        self.path, self.taxonomy = path, taxonomy
        self._rename, self._reader = rename, GoldReader(taxonomy)
        self._text_column, self._label_column = "text", "label"
        self._columns = ["text", "label"]
        self._replaced: dict[str, Row | None] = {}
        self._stamp: tuple[int, int] | None = None
        self._hold([])
        self._read_if_changed()

    def answer_to(self, id: str) -> tuple[str, ...] | None:
        return self.by_id[id].labels if id in self.by_id else None

    def put(self, text: str, labels: list[str], details: Mapping[str, Any]) -> None:
        """Record an answer, with `details` as further cells. It takes the place of the text's earlier row."""
        self._read_if_changed()
        id, text = text_id(text), text.replace("\0", " ")
        earlier = self.by_id.get(id)
        cells = dict(earlier.cells if earlier else {self._text_column: text}) | self._cells_of(labels) | dict(details)
        if earlier and (earlier.labels is not None or earlier.lost):
            cells[EARLIER] = as_text(earlier.cells[self._label_column])
        self._write(self._rows_with(earlier, Row(id, text, tuple(labels), cells)))
        self._replaced[id] = earlier

    def withdraw(self, id: str) -> None:
        """Take an answer back, and restore the row that it replaced. One from an earlier run stays."""
        self._read_if_changed()
        if id in self._replaced and id in self.by_id:
            self._write(self._rows_with(self.by_id[id], self._replaced[id]))
            del self._replaced[id]

    def _rows_with(self, old: Row | None, new: Row | None) -> list[Row]:
        rows = [*self.rows, new] if old is None else [new if row is old else row for row in self.rows]
        return [row for row in rows if row is not None]

    def _cells_of(self, labels: list[str]) -> dict[str, Any]:
        paths = [self.taxonomy.path(label) for label in labels]
        if len(labels) == 1 and output_format(self.path) in ("csv", "tsv"):
            return {self._label_column: labels[0], PATHS: paths[0]}
        return {self._label_column: labels, PATHS: paths}

    def _hold(self, rows: list[Row]) -> None:
        self.rows = rows
        # Of two rows with one text, the later holds, unless it has no answer.
        self.by_id = {row.id: row for row in sorted(rows, key=lambda row: row.labels is not None)}

    def _write(self, rows: list[Row]) -> None:
        columns = list(dict.fromkeys([*self._columns, *(column for row in rows for column in row.cells)]))
        write_table(self.path, columns, (row.cells for row in rows))
        self._columns, self._stamp = columns, _stamp_of(self.path)
        self._hold(rows)

    def _read_if_changed(self) -> None:
        """Take in what a person has edited meanwhile. A file that is gone or empty is written again from memory."""
        stamp = _stamp_of(self.path)
        if stamp in (None, self._stamp):
            return
        table = read_table(self.path, expected=["text"])
        if records := list(table):
            columns = {column_key(column): column for column in table.columns}
            if not {"text", "label"} <= columns.keys():
                raise ValueError(
                    f"{self.path} is no answers file: it needs the columns 'text' and 'label', and has "
                    f"{listed(table.columns)}. Rename its columns, or give --answers another file."
                )
            if MODEL_LABELED in table.columns:
                raise model_labelled_refusal(self.path)
            self._columns, self._text_column, self._label_column = table.columns, columns["text"], columns["label"]
        self._hold([self._row(record) for record in records])
        self._stamp = stamp

    def _row(self, cells: dict[str, Any]) -> Row:
        text, answer = as_text(cells[self._text_column]), cells[self._label_column]
        if self._reader.is_missing(answer) or not text.strip():
            return Row(text_id(text), text, None, cells)
        with suppress(ValueError):
            return Row(text_id(text), text, tuple(self._reader.cell(answer)), cells)
        ids, paths = _items(answer), _items(cells.get(PATHS))
        paths = paths if len(paths) == len(ids) else ids
        followed = [self._followed(label, path) for label, path in zip(ids, paths, strict=True)]
        if not all(followed):
            return Row(text_id(text), text, None, cells, lost="; ".join(paths))
        return Row(text_id(text), text, tuple(followed), cells | self._cells_of(followed) | {EARLIER: as_text(answer)})

    def _followed(self, label: str, path: str) -> str:
        """Return the present id of a label that was renamed, moved or given a new code; "" if that is not certain."""
        spellings = (label, path, path.split(SEPARATOR)[-1])
        renamed = [self._rename[spelling] for spelling in spellings if spelling in self._rename]
        for spelling in (*renamed, *spellings):
            if len(found := self.taxonomy.matches(spelling)) == 1:
                return found[0]
        return ""


def model_labelled_refusal(path: StrPath) -> ValueError:
    return ValueError(
        f"{path} holds a model's answers, which would pass for a person's here. To build on them, give them to "
        "`hierzs fit --train`, and the fitted model to this command as --model."
    )


def check_answers_path(path: StrPath) -> None:
    if output_format(path) not in FORMATS:
        raise ValueError(
            f"The answers are written after each key, which {path} is too slow for. Name a .csv or .jsonl file."
        )
    check_writable(path)


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keep a second `hierzs review` from writing over this one's answers."""
    target = path.resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise OSError(f"Another `hierzs review` is writing {path}. Use its page, or stop it first.") from None
    try:
        remove_leftovers(path)
        yield
    finally:
        lock.release()


def _items(cell: Any) -> list[str]:
    return [as_text(item) for item in list_items(cell) or [cell] if as_text(item)]


def _stamp_of(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        if (status := path.stat()).st_size:
            return status.st_mtime_ns, status.st_size
    return None
