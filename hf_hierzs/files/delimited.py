"""CSV and its relatives: finding the delimiter, and splitting lines so that a stray quote loses no row.

The `csv` module does the parsing. Its `Sniffer` is not used, since a title or a comma in prose misleads it, and left to
itself its reader joins every row after a stray quote into one cell. The tests show both.
"""

import csv
import io
import re
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from typing import Any, NamedTuple

from .atomic import StrPath
from .cells import as_text
from .text import BAD_BYTE, MAX_LINE, bad_bytes, find_encoding, read_lines, suffix_of

TextRows = list[tuple[int, list[str]]]

_DELIMITERS = ",\t;|"
_SPOKEN = {"\\t": "\t", "tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_SEP_LINE = re.compile(r'"?sep=(.)"?[\r\n]*', re.IGNORECASE)
_QUOTE_ADVICE = 'Put the cell in quotes and double the quotes inside it ("")'


class Cells(NamedTuple):
    """One row of a grid: the line it starts on, its cells, and what is wrong with it."""

    line: int
    values: list[Any]
    problem: str = ""

    @property
    def last_line(self) -> int:
        return self.line + sum(value.count("\n") for value in self.values if isinstance(value, str))


class Delimited:
    """The rows of a delimited file, read afresh by each iteration. An empty line has no cells.

    `text` is the file's content, for a caller that has read it already.
    """

    def __init__(
        self, path: StrPath, encoding: str | None = None, delimiter: str | None = None, text: str | None = None
    ) -> None:
        self.path = path
        self.text = text
        self.encoding = find_encoding(path, encoding) if text is None else ""
        if csv.field_size_limit() < MAX_LINE:
            csv.field_size_limit(MAX_LINE)
        sample = list(islice(self._lines(), 300))
        declared = _SEP_LINE.fullmatch(sample[0][1]) if sample else None
        self.is_declared = bool(declared)
        self.warned = False
        if delimiter:
            self.delimiter = _SPOKEN.get(delimiter.lower(), delimiter)
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
                raise ValueError(f"The delimiter must be one character, such as ';', or 'tab'; got {delimiter!r}.")
        else:
            self.delimiter = declared[1] if declared else _find_delimiter(sample, suffix_of(path))

    def _lines(self) -> Iterator[tuple[int, str]]:
        return read_lines(self.path, self.encoding) if self.text is None else enumerate(io.StringIO(self.text), 1)

    def __iter__(self) -> Iterator[Cells]:
        lines = islice(self._lines(), int(self.is_declared), None)
        for row, doubt in _split_rows(lines, self.delimiter):
            if doubt and not self.warned:
                self.warned = True
                warnings.warn(
                    f"{self.path}, line {row.line}: a quoted cell runs to line {doubt}, so these lines were read as "
                    f"one row, though each could be a row. If the quote is a stray one, remove or double it.",
                    stacklevel=2,
                )
            if BAD_BYTE in "".join(row.values):
                row = Cells(row.line, [c.replace(BAD_BYTE, "\ufffd") for c in row.values], bad_bytes(self.encoding))
            yield row

    def sample(self) -> list[Cells]:
        """Return the first rows that are not blank, with no warning: the file may turn out not to be a table."""
        rows = _split_rows(islice(self._lines(), int(self.is_declared), 1000), self.delimiter)
        return [row for row, _ in islice(rows, 300) if any(map(str.strip, row.values))]

    def rows_below(self, header: int) -> Iterator[Cells]:
        return dropwhile(lambda row: row.line <= header, self)


def _find_delimiter(sample: list[tuple[int, str]], suffix: str) -> str:
    """Choose the delimiter that cuts most rows, into equal numbers of cells, and least looks like punctuation."""
    sample = [(number, line) for number, line in sample if not line.startswith(("# ", "## ", "// "))] or sample
    has_tabs = suffix != ".csv" and any("\t" in line.strip() for _, line in sample)
    usual = "\t" if has_tabs or suffix in (".tsv", ".tab") else ","

    def merit(delimiter: str) -> float:
        rows = [row for row, _ in _split_rows(sample, delimiter) if row.values]
        widths = Counter(len(row.values) for row in rows if len(row.values) > 1 and not row.problem)
        if delimiter != usual and widths.total() * 2 < len(rows) - 2:
            return -1
        if not widths:
            return 0 if delimiter == usual else -1
        later = [cell for row in rows for cell in row.values[1:]]
        spaced = sum(cell.startswith(" ") for cell in later) / len(later) if delimiter != "\t" else 0
        evenness = (widths.total() + max(widths.values())) / len(rows)
        return evenness * (1 - 0.4 * spaced) + {usual: 0.02, "\t": 0.03}.get(delimiter, 0)

    return max(_DELIMITERS, key=merit)


def _split_rows(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[tuple[Cells, int]]:
    """Yield each row, and its last line if it may be several rows joined by stray quotes (else 0).

    After bad quoting only the first line is given up, and reading goes on from the next one.
    """
    source = iter(lines)
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def take() -> Iterator[str]:
        yield taken[0][1]
        while following := again.popleft() if again else next(source, None):
            taken.append(following)
            yield following[1]

    width = 0  # of the last sound row
    while first := again.popleft() if again else next(source, None):
        number, line = first[0], first[1].rstrip("\r\n")
        plain = line.split(delimiter) if line else []
        if '"' not in line:
            width = len(plain) or width
            yield Cells(number, plain), 0
            continue
        taken[:] = [first]
        # Typed by hand, `a, "b, c"` has a space before the quote; spaces elsewhere belong to their cells.
        all_quoted = f'"{delimiter} "' in line and '""' not in line
        spaced = delimiter != "\t" and f'{delimiter} "' in line and (all_quoted or all(c[:1] != '"' for c in plain))
        try:
            cells = next(csv.reader(take(), delimiter=delimiter, strict=True, skipinitialspace=spaced))
        except csv.Error:
            # Many programs write no quoting at all. Then a quote is just a character, as in `"Best" buy`.
            is_unquoted = len(plain) == width and all(cell.count('"') % 2 == 0 for cell in plain)
            problem = "" if is_unquoted or delimiter == "\t" else "a quote opens a cell and does not close at its end"
        else:
            apart = [cut for _, text in taken if (cut := text.rstrip("\r\n").split(delimiter)) != [""]]
            doubtful = len(taken) > 1 and _could_be_rows(apart, len(cells))
            misfit = len(taken) > 1 and len(cells) != width and len(apart[0]) == len(apart[-1]) == width > 1
            if not (misfit or (doubtful and _alike(apart))):
                width = len(cells)
                yield Cells(number, cells), taken[-1][0] if doubtful else 0
                continue
            problem = f"a stray quote would join this row with those down to line {taken[-1][0]}"
        again.extendleft(reversed(taken[1:]))
        yield Cells(number, plain, problem and f"{problem}. {_QUOTE_ADVICE}"), 0


def _could_be_rows(apart: list[list[str]], width: int) -> bool:
    """Say whether the lines of one record would each be a whole row if its quotes were plain characters."""
    comma_in_prose = any(cell[:1] == " " for cell in apart[-1][1:]) and not any(c[:1] == " " for c in apart[0][1:])
    if comma_in_prose and len(apart) == 2:
        return False
    return len(apart[-1]) == width and all(len(cells) >= width for cells in apart)


def _alike(apart: list[list[str]]) -> bool:
    """Say whether some column holds a number or code of one shape on every line, as prose would not."""
    for column in zip(*apart, strict=False):
        shapes = {re.sub(r"\d+", "0", cell) for cell in column}
        if len(shapes) == 1 and "0" in shapes.pop():
            return True
    return False


def text_rows(grid: Iterable[Cells], name: object) -> TextRows:
    """Return the line and unstripped cells of each row that is not blank. A bad row is a ValueError."""
    rows = []
    for line, values, problem in grid:
        if problem:
            raise ValueError(f"{name}, line {line}: {problem}.")
        rows.append((line, [as_text(value) for value in values]))
    return [(line, cells) for line, cells in rows if any(map(str.strip, cells))]


def fixed_width_rows(lines: Sequence[tuple[int, str]]) -> TextRows:
    """Cut lines that are padded with spaces into their columns. Return nothing unless there are three or more."""
    if len(lines) < 3 or sum("  " in text.strip() for _, text in lines) * 2 < len(lines):
        return []
    used = {i for _, text in lines for i, character in enumerate(text) if character != " "}
    # A single space between two words parts no columns, even if every line happens to have one there.
    starts = [i for i in sorted(used) if i - 1 not in used]
    starts = [i for i in starts if not any(re.fullmatch(r"[^\d\s] [^\d\s]", text[i - 2 : i + 1]) for _, text in lines)]
    spans = list(zip(starts, [*starts[1:], None], strict=True))
    return [(number, [text[a:b].strip() for a, b in spans]) for number, text in lines] if len(spans) > 2 else []
