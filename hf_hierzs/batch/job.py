"""Labelling one file, from checking it to writing the output."""

from __future__ import annotations

import shutil
import sys
import tempfile
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice, repeat
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from ..data.columns import Names, as_names, find_text_columns, text_of
from ..data.output_columns import ERROR, Columns, OutputColumns, Result, added_columns, as_first_written, expected_cells
from ..data.restrictions import read_restrictions
from ..files import Table, read_table, write_table
from ..files.atomic import StrPath, check_writable, remove_leftovers
from ..files.names import find_column
from ..files.outputs import check_output, content_hash
from ..files.progress import slow_step
from ..files.rows import TableRow
from ..files.writing import check_xlsx_row, output_format, write_text_table
from ..tables import taxonomy_of
from .chunks import Input, RestrictedText, classify_in_chunks
from .journal import Journal
from .looks import looks_of
from .processes import Processes
from .rerun import Earlier, Rerun, with_status

if TYPE_CHECKING:
    from ..classifier import Classifier

# Called with the rows done and the rows in all: once before the first chunk, then after each.
Progress = Callable[[int, int], object]
_MODEL = "model or an option"
_READING = "way of reading the input"


@dataclass
class Summary:
    """Counts of a job's rows: all, resumed from a partial output, given no label, cut short, and bad or failed.

    `problems` describes the first few failures. Of the rows sent to a judge, it decided the `judged` ones. `statuses`
    are those of a rerun, and `keys` the added columns that occur.
    """

    rows: int = 0
    resumed: int = 0
    unlabeled: int = 0
    truncated: int = 0
    needs_review: int = 0
    failed: int = 0
    problems: list[str] = field(default_factory=list)
    judged: int = 0
    undecided: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    keys: set[str] = field(default_factory=set)

    def count(self, columns: Columns) -> None:
        errors = list(filter(None, columns.get(ERROR, ())))
        self.rows += len(columns["predicted_id"])
        self.failed += len(errors)
        self.problems = [*self.problems, *errors][:10]
        self.unlabeled += columns["predicted_labels"].count([]) - len(errors)
        self.truncated += columns.get("truncated", []).count(True)
        self.needs_review += columns.get("needs_review", []).count(True)
        self.judged += columns.get("judged", []).count(True)
        self.undecided += columns.get("judged", []).count(False)
        self.statuses.update(columns.get("status", ()))
        self.keys.update(columns)


class Chunk(NamedTuple):
    rows: list[TableRow]
    results: list[Result]
    columns: Columns


@dataclass
class Job:
    """A checked input and output that wait for a classifier. `open_job` makes one.

    `identity` has all that a partial output must share with this job, each under its name in a refusal.
    `within_rename` leads the labels of `within_column` to the taxonomy's, in place of the classifier's `rename`.
    """

    path: Path
    table: Table
    num_rows: int
    text_columns: list[str]
    within_column: str | None
    reading: dict[str, Any]
    identity: dict[str, Any]
    rerun: Rerun | None
    output: Path | None = None
    journal: Journal | None = None
    resume: bool = False
    within_rename: tuple[tuple[str, str], ...] = ()
    processes: Processes = field(default_factory=Processes)
    summary: Summary = field(default_factory=Summary)

    def run(self, classifier: Classifier, progress: Progress = lambda done, total: None) -> Summary:
        """Label every row and write the output file."""
        if self.output is None or (journal := self.journal) is None:
            raise ValueError("This job was opened without an output file. Use `stream` or `results`.")
        if self.resume and journal.job is not None and _MODEL not in journal.job:
            self._read_as_begun(*journal.job[_READING][1:4])
        keys = self._prepare(classifier)
        self._begin(classifier, journal)
        remove_leftovers(self.output)
        self.summary = Summary(resumed=journal.num_rows)
        for columns in journal:
            self.summary.count(columns)
        format = output_format(self.output)
        try:
            for chunk in self._chunks(classifier, progress):
                for i, row in enumerate(chunk.rows if format == "xlsx" else ()):
                    cells = {key: column[i] for key, column in chunk.columns.items()}
                    check_xlsx_row(1, cells, f"The result for {row.place}")
                journal.append(chunk.columns)
            if content_hash(self.path) != self.identity["input"]:
                journal.discard()
                raise ValueError(f"{self.table.name} changed while it was being labelled. Run the job again.")
            self._write(self.output, OutputColumns(self.table, keys | self.summary.keys, format), journal)
        except BaseException as error:
            if journal.num_rows:
                error.add_note(f"({journal.num_rows:,} rows are saved in {journal.path}; --resume goes on from there.)")
            raise
        journal.discard()
        return self.summary

    def _read_as_begun(self, text_columns: list[str], columns: list[str], num_rows: int) -> None:
        """Line the input up with the rows of an earlier release, which may have found the header further down."""
        self.text_columns = self.text_columns or text_columns
        table, above = self.table, self.num_rows - num_rows
        if above <= 0 or len(columns) != len(table.columns):
            return

        def rows() -> Iterator[TableRow]:
            for row in islice(table.rows(), above, None):
                yield row._replace(values=dict(zip(columns, row.values.values(), strict=True)))

        self.table, self.num_rows = replace(table, columns=columns, rows=rows), num_rows
        warnings.warn(
            f"This job took row {above} of {table.name} for its header, so the output starts below it. To label "
            "every row, run it without --resume.",
            stacklevel=3,
        )

    def _write(self, path: Path, output: OutputColumns, journal: Journal) -> None:
        def rows() -> Iterator[dict[str, Any]]:
            values = (row.values for row in self.table.rows())
            for columns in journal:
                yield from output.rows(list(islice(values, len(columns["predicted_id"]))), columns)

        # Corrections are a person's work, so a file that carries them is never replaced.
        writer = None if self.summary.statuses["corrected"] else "classify"
        looks = looks_of(self.table) if output_format(path) == "xlsx" else None
        write_table(path, output.names, rows(), types=output.types, looks=looks, writer=writer)

    def stream(self, classifier: Classifier, stream: IO[str], format: str, progress: Progress) -> Summary:
        """Label every row and write `csv`, `tsv`, `jsonl` or `json` to `stream` as the chunks are done."""
        # The header goes out first, so it has a place for whatever a row may come to need.
        keys = self._prepare(classifier) | {ERROR} | ({"language"} if classifier.settings.routes_languages else set())
        output = OutputColumns(self.table, keys, format)

        def rows() -> Iterator[dict[str, Any]]:
            for chunk in self._chunks(classifier, progress):
                yield from output.rows([row.values for row in chunk.rows], chunk.columns)
                stream.flush()

        write_text_table(stream, format, output.names, rows())
        return self.summary

    def results(self, classifier: Classifier, progress: Progress) -> Iterator[tuple[str, Result]]:
        """Yield each row's text and its result, which has an `error` if the row is bad."""
        self._prepare(classifier)
        for chunk in self._chunks(classifier, progress):
            yield from zip((text_of(row.values, self.text_columns) for row in chunk.rows), chunk.results, strict=True)

    def _prepare(self, classifier: Classifier) -> set[str]:
        """Check what could not be checked without the model, and return the cells that every row will get."""
        self.text_columns = find_text_columns(self.table, self.text_columns, fields=classifier.settings.fields)
        keys = expected_cells(classifier)
        deque(self._restrictions(classifier), maxlen=0)  # an unknown label is refused before any row is labelled
        if self.rerun is None:
            return keys
        deciding = [*self.text_columns, *as_names(self.within_column)]
        self.rerun.load(taxonomy_of(classifier), classifier.settings.rename, deciding)
        return keys | {"previous_id", "status"}

    def _begin(self, classifier: Classifier, journal: Journal) -> None:
        """Go on from the saved rows if they are this job's, and else start again."""
        reading = [self.reading, self.text_columns, self.table.columns, self.num_rows, *as_names(self.within_column)]
        self.identity |= {_READING: reading, "taxonomy": taxonomy_of(classifier).fingerprint}
        self.identity["correspondence"] = [list(pair) for pair in self.within_rename] or None
        saved = journal.job or {}
        if saved and self.resume and _MODEL not in saved and self.is_continued():
            message = f"An earlier release began {journal.path}, and its model cannot be compared with this one."
            warnings.warn(f"{message} The first {journal.num_rows:,} rows keep their labels.", stacklevel=3)
            return
        self.identity[_MODEL] = classifier.fingerprint
        if not self.is_continued():
            journal.restart(self.identity | {"precision": classifier.precision})
        elif saved["precision"] != classifier.precision:
            warnings.warn(
                f"The first {journal.num_rows:,} rows were computed in {saved['precision']}, and this machine computes "
                f"in {classifier.precision}, so a label near the cut may fall differently. To avoid that, delete "
                f"{journal.path} and start again.",
                stacklevel=3,
            )

    def is_continued(self) -> bool:
        """Say whether the saved rows belong to this job, as far as it is known; refuse to `resume` another's."""
        if self.journal is None or self.journal.job is None:
            return False
        changed = [part for part, value in self.identity.items() if self.journal.job.get(part) != value]
        if changed and self.resume:
            raise ValueError(
                f"Cannot resume: the {changed[0]} has changed since {self.journal.path} was begun. "
                "Put it back as it was, or run without --resume to start again."
            )
        return not changed

    def _restrictions(self, classifier: Classifier) -> Iterator[list[str]]:
        if self.within_column is None:
            return repeat([], self.num_rows)
        rename = self.within_rename or classifier.settings.rename
        return read_restrictions(self.table, self.within_column, taxonomy_of(classifier), rename)

    def _chunks(self, classifier: Classifier, progress: Progress) -> Iterator[Chunk]:
        """Label and count the rows that are not yet counted."""
        waiting: list[TableRow] = []
        earlier: list[Earlier | None] = []

        def inputs() -> Iterator[Input]:
            restricted = zip(self.table.rows(), self._restrictions(classifier), strict=False)
            for row, within in islice(restricted, self.summary.rows, None):
                waiting.append(row)
                found = None if self.rerun is None else self.rerun.find(row)
                earlier.append(found)
                if found and found.result:
                    yield found.result
                else:
                    text = "" if row.problem else text_of(row.values, self.text_columns)
                    yield RestrictedText(text, within) if within else text

        progress(self.summary.rows, self.num_rows)
        for results in classify_in_chunks(classifier, inputs(), self.processes):
            for row, result in zip(waiting, results, strict=True):
                if not result["labels"] and (problem := row.problem or result.get("error")):
                    result["error"] = f"{row.place}: {problem}"
                    result.pop("needs_review", None)
            if self.rerun is not None:
                results = list(map(with_status, results, earlier))
            chunk = Chunk(waiting.copy(), results, added_columns(results))
            waiting.clear()
            earlier.clear()
            self.summary.count(chunk.columns)
            yield chunk
            progress(self.summary.rows, self.num_rows)


@contextmanager
def open_job(
    input: StrPath | IO[bytes],
    output: StrPath | None,
    *,
    resume: bool = False,
    text_columns: Names = None,
    within_column: str | None = None,
    previous: StrPath | None = None,
    key: str | None = None,
    relabel: bool = False,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> Iterator[Job]:
    """Read all of `input` (a path, `-` or a binary stream) and check `output`, so that mistakes show before slow work.

    Rows that an interrupted run of the same job saved are not labelled again. Those of a different job are set aside,
    unless `resume` is set, which makes that a ValueError. `previous`, `key` and `relabel` are those of `Rerun`.
    """
    if resume and output is None:
        raise ValueError("--resume needs --output, the file that the interrupted run was writing.")
    if previous is None and (key or relabel):
        raise ValueError("--key and --relabel need --previous, the output of an earlier run.")
    format = None if output is None else output_format(output)
    with ExitStack() as stack:
        path, name = _rereadable(input, stack)
        if output is not None:
            check_writable(output)
            check_output(output, "classify", [path])
        reading: dict[str, Any] = {"sheet": sheet, "encoding": encoding, "delimiter": delimiter}
        table = as_first_written(read_table(path, expected=as_names(text_columns), name=name, **reading))
        names = find_text_columns(table, text_columns) if text_columns else []
        within_column = within_column and find_column(within_column, table.columns, table.name)
        identity: dict[str, Any] = {"input": content_hash(path), "previous output or its use": None}
        rerun = None
        if previous is not None:
            earlier_path, earlier_name = _rereadable(previous, stack)
            earlier = read_table(earlier_path, expected=["predicted_id"], name=earlier_name)
            rerun = stack.enter_context(closing(Rerun(table, earlier, key, relabel)))
            identity["previous output or its use"] = [content_hash(earlier_path), key, relabel]
        job = Job(path, table, _checked_count(table, format), names, within_column, reading, identity, rerun)
        if output is not None:
            job.output, job.resume = Path(output), resume
            job.journal = journal = stack.enter_context(closing(Journal(job.output)))
            if not job.is_continued() and resume:
                warnings.warn(f"There is no {journal.path} to resume, so this run starts at row 1.", stacklevel=3)
        yield job


def _checked_count(table: Table, format: str | None) -> int:
    """Return the number of rows, and refuse those that the output's `format` could not hold."""
    count = 0
    for count, row in enumerate(slow_step(f"Checking {table.name}", "rows", table.rows()), 1):
        if format == "xlsx":
            check_xlsx_row(count, row.values, f"{table.name}, {row.place}")
    return count


def _rereadable(input: Any, stack: ExitStack) -> tuple[Path, str]:
    """Return a path to `input` and its name. The input is read several times, so a pipe is copied to disk."""
    is_stream = hasattr(input, "read") or input == "-"
    if not (is_stream or Path(input).is_fifo() or Path(input).is_char_device()):
        return Path(input), str(input)
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hierzs-"))) / "input"
    with open(copy, "wb") as file, nullcontext(input) if is_stream else open(input, "rb") as stream:
        shutil.copyfileobj(sys.stdin.buffer if stream == "-" else stream, file)
    return copy, "the input" if is_stream else str(input)
