"""Labelling one file, from checking it to writing the output."""

import hashlib
import shutil
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice, repeat
from pathlib import Path
from typing import IO, Any

from ..data.columns import Names, as_names, find_text_columns, text_of
from ..data.output_columns import ERROR, OutputColumns, added_cells, expected_cells
from ..data.restrictions import read_restrictions
from ..files import Table, read_table, write_table
from ..files.atomic import StrPath, check_writable, remove_leftovers
from ..files.names import find_column
from ..files.progress import slow_step
from ..files.rows import TableRow
from ..files.writing import check_xlsx_row, output_format, write_text_table
from .chunks import RestrictedText, classify_in_chunks
from .journal import Journal, open_journal
from .team import Team

# Called with the rows done and the rows in all: once before the first chunk, then after each.
Progress = Callable[[int, int], object]
MODEL = "model or one of its options"


@dataclass
class Summary:
    """Counts of a job's rows: all, taken from an earlier run, given no label, cut short, and bad or failed.

    `problems` describes the first few failures. Of the rows sent to a judge, it decided the `judged` ones.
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

    def count(self, cells: dict[str, Any]) -> None:
        self.rows += 1
        self.truncated += bool(cells.get("truncated"))
        self.judged += cells.get("judged") is True
        self.undecided += cells.get("judged") is False
        if ERROR in cells:
            self.failed += 1
            self.problems = [*self.problems, cells[ERROR]][:10]
        else:
            self.unlabeled += not cells["predicted_labels"]
            self.needs_review += bool(cells.get("needs_review"))


class Job:
    """A checked input and output that wait for a pipeline. `open_job` makes one."""

    def __init__(
        self, path: Path, table: Table, text_columns: list[str], format: str | None, within_column: str | None
    ) -> None:
        self._within_column = within_column
        self.table, self.text_columns, self.summary = table, text_columns, Summary()
        self._path, self._format, self._digest = path, format, _digest(path)
        self.num_rows = 0
        for row in slow_step(f"Checking {table.name}", "rows", table.rows()):
            self.num_rows += 1
            if format == "xlsx":
                check_xlsx_row(self.num_rows, row.values, f"{table.name}, {row.place}")
        self._saving: tuple[Path, Journal, bool] | None = None
        self._identity: dict[str, Any] = {"input": self._digest}

    def _save_to(self, output: Path, journal: Journal, resume: bool, reading: dict[str, Any]) -> None:
        self._saving = output, journal, resume
        self._identity["way of reading the input"] = [reading, self.text_columns, self.table.columns, self.num_rows]
        if self._within_column is not None:
            self._identity["way of reading the input"].append(self._within_column)
        if resume and journal.job is None:
            warnings.warn(f"There is no {journal.path} to resume, so this run starts at the first row.", stacklevel=2)
        self._continues(journal, resume)

    def _continues(self, journal: Journal, resume: bool, identity: dict[str, Any] | None = None) -> bool:
        """Say whether the saved rows belong to this job, as far as it is known; refuse to `resume` another's."""
        if journal.job is None:
            return False
        parts = (identity or self._identity).items()
        changed = next((part for part, value in parts if journal.job.get(part) != value), None)
        if changed and resume:
            raise ValueError(
                f"Cannot resume: the {changed} has changed since {journal.path} was begun. "
                "Put it back as it was, or run without --resume to start again."
            )
        return changed is None

    def _as_begun(self, classify: Any, journal: Journal) -> Any:
        """Return the pipeline to go on with. A job begun under format 1's defaults is finished under them."""
        # Format 1 did not note the precision.
        if journal.job is None or "precision" in journal.job or journal.job.get(MODEL) == self._identity[MODEL]:
            return classify
        earlier = classify._as_format_1()
        if not self._continues(journal, resume=False, identity=self._identity | {MODEL: earlier.fingerprint}):
            return classify
        self._identity[MODEL] = earlier.fingerprint
        return earlier

    def run(self, classify: Any, *, team: Team | None = None, progress: Progress | None = None) -> Summary:
        """Label every row and write the output file."""
        if self._saving is None:
            raise ValueError("This job was opened without an output file. Use `stream` or `results`.")
        output, journal, resume = self._saving
        keys = expected_cells(classify)
        self._identity["taxonomy"] = classify.taxonomy.fingerprint
        self._identity[MODEL] = classify.fingerprint
        classify = self._as_begun(classify, journal)
        precision = classify.precision
        if self._continues(journal, resume):
            _warn_of_other_precision(journal, precision)
        else:
            if journal.num_rows:
                warnings.warn(f"Starting again: {journal.path} was left by a different job.", stacklevel=2)
            journal.restart(self._identity | {"precision": precision})
        remove_leftovers(output)
        self.summary = Summary(resumed=journal.num_rows)
        for cells in journal:
            self.summary.count(cells)
        try:
            for chunk in self._chunks(classify, team, progress):
                journal.append([cells for _, cells in chunk])
            if _digest(self._path) != self._digest:
                journal.discard()
                raise ValueError(f"{self.table.name} changed while it was being labelled. Run the job again.")
            output_columns = OutputColumns(
                self.table, keys | {ERROR} if self.summary.failed else keys, str(self._format)
            )
            rows = (
                output_columns.row(row.values, cells) for row, cells in zip(self.table.rows(), journal, strict=True)
            )
            write_table(output, output_columns.names, rows, types=output_columns.types)
        except BaseException as error:
            if journal.num_rows:
                error.add_note(f"({journal.num_rows:,} rows are saved in {journal.path}; --resume goes on from there.)")
            raise
        journal.discard()
        return self.summary

    def stream(
        self, classify: Any, stream: IO[str], format: str, *, team: Team | None = None, progress: Progress | None = None
    ) -> Summary:
        """Label every row and write `csv`, `tsv`, `jsonl` or `json` to `stream` as the chunks are done."""
        # The header goes out before any row can fail, so it always has a place for errors.
        output_columns = OutputColumns(self.table, {*expected_cells(classify), ERROR}, format)

        def rows() -> Iterator[dict[str, Any]]:
            for chunk in self._chunks(classify, team, progress):
                yield from (output_columns.row(row.values, cells) for row, cells in chunk)
                stream.flush()

        write_text_table(stream, format, output_columns.names, rows())
        return self.summary

    def results(
        self, classify: Any, *, team: Team | None = None, progress: Progress | None = None
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each row's text and the pipeline's result, which has an `error` if the row is bad."""
        for chunk in self._classified(classify, team, progress):
            yield from ((text_of(row.values, self.text_columns), result) for row, result, _ in chunk)

    def _chunks(
        self, classify: Any, team: Team | None, progress: Progress | None
    ) -> Iterator[list[tuple[TableRow, dict[str, Any]]]]:
        return ([(row, cells) for row, _, cells in chunk] for chunk in self._classified(classify, team, progress))

    def _classified(
        self, classify: Any, team: Team | None, progress: Progress | None
    ) -> Iterator[list[tuple[TableRow, dict[str, Any], dict[str, Any]]]]:
        """Yield chunks of the rows not yet counted, each with its result and added cells."""
        waiting: deque[TableRow] = deque()

        def restrictions() -> Iterator[list[str]]:
            if self._within_column is None:
                return repeat([], self.num_rows)
            return read_restrictions(self.table, self._within_column, classify.taxonomy)

        def texts() -> Iterator[str | RestrictedText]:
            for row, within in islice(zip(self.table.rows(), restrictions(), strict=False), self.summary.rows, None):
                waiting.append(row)
                text = "" if row.problem else text_of(row.values, self.text_columns)
                yield RestrictedText(text, within) if within else text

        for _ in restrictions():  # an unknown label is refused before the first row is labelled
            pass

        report = progress or (lambda done, total: None)
        report(self.summary.rows, self.num_rows)
        for results in classify_in_chunks(classify, texts(), team):
            chunk = []
            for result in results:
                row = waiting.popleft()
                if problem := row.problem or result.get("error"):
                    result["error"] = f"{row.place}: {problem}"
                cells = added_cells(result)
                self.summary.count(cells)
                if self._format == "xlsx":
                    check_xlsx_row(self.summary.rows, cells, f"The result for {row.place}")
                chunk.append((row, result, cells))
            yield chunk
            report(self.summary.rows, self.num_rows)


@contextmanager
def open_job(
    input: StrPath | IO[bytes],
    output: StrPath | None,
    *,
    resume: bool = False,
    text_columns: Names = None,
    within_column: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> Iterator[Job]:
    """Read all of `input` (a path, `-` or a binary stream) and check `output`, so that mistakes show before slow work.

    Rows that an earlier run of the same job saved are not labelled again. Those of a different job are dropped, unless
    `resume` is set, which makes that a ValueError.
    """
    if resume and output is None:
        raise ValueError("--resume needs --output, the file that the interrupted run was writing.")
    format = None if output is None else output_format(output)
    with ExitStack() as stack:
        path, name = _rereadable(input, stack)
        if output is not None:
            check_writable(output)
            if Path(output).exists() and path.exists() and path.samefile(output):
                raise ValueError(f"The output {output} is the input. Give it a name of its own.")
        reading: dict[str, Any] = {"sheet": sheet, "encoding": encoding, "delimiter": delimiter}
        table = read_table(path, expected=as_names(text_columns), name=name, **reading)
        job = Job(
            path,
            table,
            find_text_columns(table, text_columns),
            format,
            within_column and find_column(within_column, table.columns, table.name),
        )
        if output is not None:
            job._save_to(Path(output), stack.enter_context(open_journal(Path(output))), resume, reading)
        yield job


def label_file(
    classify: Any, input: StrPath | IO[bytes], output: StrPath, *, progress: Progress | None = None, **options: Any
) -> Summary:
    """Write `input`'s rows with their predictions to `output`. `options` are the keywords of `open_job`.

    `classify` is a pipeline that has its taxonomy. A failure leaves an existing `output` as it was, and the rows done
    so far in `<output>.partial`.
    """
    with open_job(input, output, **options) as job:
        return job.run(classify, progress=progress)


def _warn_of_other_precision(journal: Journal, precision: str) -> None:
    begun_in = (journal.job or {}).get("precision")
    if begun_in and begun_in != precision:
        warnings.warn(
            f"The first {journal.num_rows:,} rows were computed in {begun_in}, and this machine computes in "
            f"{precision}, so a label near the cut may fall differently. To avoid that, delete {journal.path} and "
            "start again.",
            stacklevel=3,
        )


def _rereadable(input: Any, stack: ExitStack) -> tuple[Path, str]:
    """Return a path to `input` and its name. The input is read several times, so a pipe is copied to disk."""
    is_stream = hasattr(input, "read") or input == "-"
    if not (is_stream or Path(input).is_fifo() or Path(input).is_char_device()):
        return Path(input), str(input)
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hierzs-"))) / "input"
    with open(copy, "wb") as file, nullcontext(input) if is_stream else open(input, "rb") as stream:
        shutil.copyfileobj(sys.stdin.buffer if stream == "-" else stream, file)
    return copy, "the input" if is_stream else str(input)


def _digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
