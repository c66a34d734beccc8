"""The answers file: an ordinary table with `text` and `label`, written whole after each answer."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..data.columns import MODEL_LABELED, text_of
from ..data.gold import GoldReader, list_items
from ..files import read_table, write_table
from ..files.atomic import StrPath, check_writable, remove_leftovers, replacing
from ..files.cells import as_text
from ..files.names import column_key, listed
from ..files.writing import output_format
from ..taxonomy import SEPARATOR, Taxonomy
from .estimate import verdict_cells
from .source import Source, text_cells, text_id

PATHS = "answer_paths"
# What the page wrote as `label`. If the two differ, a person has edited the file, and `PATHS` is out of date.
SAVED = "saved_answer"
EARLIER = "earlier_answer"
# A workbook or a Parquet file is too slow to write between two texts.
FORMATS = ("csv", "tsv", "jsonl", "json")


@dataclass(frozen=True)
class Row:
    """A row's `cells` as the file has them. `labels` is None if it has no answer that this taxonomy knows."""

    id: str
    text: str
    labels: tuple[str, ...] | None
    cells: Mapping[str, Any]
    lost: str = ""
    """The answer in words, if it names a label that the taxonomy does not have."""


class AnswerFile:
    """The rows of the file. A change is on disk when its method returns, or else it raises and nothing has changed.

    Rows and columns that are not ours are kept. `rename` leads from a label's former spelling to its present one.
    A text of `source`, the table under review, is held as it is there, with its fields.
    """

    def __init__(self, path: Path, taxonomy: Taxonomy, rename: Mapping[str, Any], source: Source | None = None) -> None:
        self.path, self.taxonomy, self._source = path, taxonomy, source
        self._fields = source.text_columns if source and "label" not in map(column_key, source.text_columns) else []
        self._rename, self._reader = rename, GoldReader(taxonomy)
        self._columns: list[str] = []
        self._replaced: dict[str, list[Row | None]] = defaultdict(list)
        self._stamp: tuple[int, int] | None = None
        self._hold([])
        self.reread()

    def answer_to(self, id: str) -> tuple[str, ...] | None:
        return self.by_id[id].labels if id in self.by_id else None

    def put(self, text: str, labels: list[str], details: Mapping[str, Any]) -> None:
        """Record an answer, with `details` as further cells. It takes the place of the text's earlier row."""
        id = text_id(text)
        earlier = self.by_id.get(id)
        cells = dict(earlier.cells if earlier else self._text_cells(text)) | self._cells_of(labels) | dict(details)
        cells |= verdict_cells(cells, labels)
        if earlier and (earlier.lost or earlier.labels not in (None, tuple(labels))):
            cells[EARLIER] = as_text(earlier.cells[self._column("label")])
        self._write(earlier, Row(id, text, tuple(labels), cells))
        self._replaced[id].append(earlier)

    def withdraw(self, id: str) -> None:
        """Take an answer back, and restore the row that it replaced. One from an earlier run stays."""
        if self._replaced[id] and id in self.by_id:
            self._write(self.by_id[id], self._replaced[id][-1])
            self._replaced[id].pop()

    def reread(self) -> bool:
        """Take in a person's edits, and say if there were any. A file that is gone or empty is held in memory."""
        stamp = _stamp_of(self.path)
        if stamp in (None, self._stamp):
            return False
        table = read_table(self.path, expected=["text", "label"])
        if records := list(table):
            names = set(map(column_key, table.columns))
            if "label" not in names or not ("text" in names or set(self._fields) & set(table.columns)):
                raise ValueError(
                    f"{self.path} is no answers file: it needs the columns 'text' and 'label', and has "
                    f"{listed(table.columns)}. Rename its columns, or give --answers another file."
                )
            if MODEL_LABELED in table.columns:
                raise model_labelled_refusal(self.path)
            self._columns = table.columns
        self._hold([self._row(record) for record in records])
        self._stamp = stamp
        return True

    def _column(self, name: str) -> str:
        """Return the file's own spelling of a column."""
        return next((column for column in self._columns if column_key(column) == column_key(name)), name)

    def _text_cells(self, text: str) -> dict[str, str]:
        """A file that names its one text column as the source does gets the text there too."""
        named = dict.fromkeys(set(self._fields) & set(self._columns), text)
        return {self._column(name): cell.replace("\0", " ") for name, cell in (named | text_cells(text)).items()}

    def _cells_of(self, labels: list[str]) -> dict[str, Any]:
        paths = [self.taxonomy.path(label) for label in labels]
        if len(labels) == 1 and output_format(self.path) in ("csv", "tsv"):
            return {self._column("label"): labels[0], PATHS: paths[0], SAVED: labels[0]}
        return {self._column("label"): labels, PATHS: paths, SAVED: labels}

    def _hold(self, rows: list[Row]) -> None:
        self.rows = rows
        # Of two rows with one text, the later holds, unless it has no answer.
        self.by_id = {row.id: row for row in sorted(rows, key=lambda row: row.labels is not None)}

    def _write(self, old: Row | None, new: Row | None) -> None:
        changed = [*self.rows, new] if old is None else [new if row is old else row for row in self.rows]
        rows = [row for row in changed if row is not None]
        columns = list(dict.fromkeys([*self._columns, *(column for row in rows for column in row.cells)]))
        with replacing(self.path) as temporary:
            write_table(temporary, columns, (row.cells for row in rows))
        self._columns, self._stamp = columns, _stamp_of(self.path)
        self._hold(rows)

    def _row(self, cells: dict[str, Any]) -> Row:
        text = text_of(cells, list(map(self._column, self._fields))) or text_of(cells, [self._column("text")])
        id, answer = text_id(text), cells[self._column("label")]
        text = (self._source and self._source.text(id)) or text
        cells = cells | self._text_cells(text)
        if self._reader.is_missing(answer) or not text.strip():
            return Row(id, text, None, cells)
        ids, paths, saved = (_items(cell) for cell in (answer, cells.get(PATHS), cells.get(SAVED)))
        is_edited = bool(as_text(cells.get(SAVED))) and saved != ids
        if saved != ids:
            with suppress(ValueError):
                labels = self._reader.cell(answer)
                edit = self._cells_of(labels) | verdict_cells(cells, labels) | {EARLIER: as_text(cells.get(SAVED))}
                return Row(id, text, tuple(labels), cells | edit if is_edited else cells)
        paths = ids if is_edited or len(paths) != len(ids) else paths
        labels = [self._followed(label, path) for label, path in zip(ids, paths, strict=True)]
        if not all(labels):
            return Row(id, text, None, cells, lost="; ".join(paths))
        earlier = {} if labels == ids else {EARLIER: as_text(answer)}
        return Row(id, text, tuple(labels), cells | self._cells_of(labels) | earlier)

    def _followed(self, label: str, path: str) -> str:
        """Return the present id of a label that may be renamed, moved or recoded; "" if that is not certain."""
        name = path.split(SEPARATOR)[-1]
        renamed = [self._rename[spelling] for spelling in (label, path, name) if spelling in self._rename]
        for spelling in (path, *(renamed or (label, name))):
            # A label that was split has a list of successors, and a person must choose.
            if isinstance(spelling, str) and len(found := self.taxonomy.matches(spelling)) == 1:
                return found[0]
        return ""


def model_labelled_refusal(path: StrPath) -> ValueError:
    return ValueError(
        f"{path} holds a model's answers, which would pass for a person's here. To build on them, give them to "
        "`hierzs fit --train`, and the fitted model to this command as --model."
    )


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Check that answers can be written to `path`, and keep a second `hierzs review` from writing over them."""
    if output_format(path) not in FORMATS:
        raise ValueError(
            f"The answers are written after each key, which {path} is too slow for. Name a .csv or .jsonl file."
        )
    check_writable(path)
    target = path.resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"), blocking=False)
    try:
        held = lock.acquire()
    except Timeout:
        raise OSError(f"Another `hierzs review` is writing {path}. Use its page, or stop it first.") from None
    with held:
        remove_leftovers(path)
        yield


def _items(cell: Any) -> list[str]:
    items = list_items(cell)
    return [as_text(item) for item in ([cell] if items is None else items) if as_text(item)]


def _stamp_of(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        if (status := path.stat()).st_size:
            return status.st_mtime_ns, status.st_size
    return None
