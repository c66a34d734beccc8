"""What the page's buttons do. Each returns values for the page, and shows a mistake there as text."""

import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
import openpyxl

from ..batch import open_job
from ..batch.job import Progress
from ..files import read_table
from ..files.cells import as_text
from ..files.names import BODY_NAMES, column_key
from ..files.workbook import is_workbook
from ..settings import checked_rollback_thresholds, checked_threshold
from ..taxonomy import Taxonomy
from ..taxonomy.review import texts_for_names
from .codes import code_of
from .editing import from_text, to_text
from .explanation import Explanation, explain
from .limits import Limits

FORMATS = ("csv", "xlsx", "jsonl", "parquet")
PREVIEW_ROWS = 8


@dataclass(frozen=True)
class Reading:
    """How a visitor wants a file read. None leaves it to the reader."""

    layout: str | None = None
    language: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None


AUTOMATIC = Reading()


@dataclass(frozen=True)
class Controls:
    """The taxonomy box and the decoding settings, as the page holds them."""

    taxonomy: str
    threshold: str
    decoding: str
    rollback_thresholds: str
    multi_label: bool
    reading: Reading = AUTOMATIC

    def arguments(self, limits: Limits) -> dict[str, Any]:
        threshold = self.threshold.strip().lower()
        floors = [_number(part) for part in self.rollback_thresholds.replace(",", " ").split()]
        return {
            "threshold": checked_threshold(_number(threshold)) if threshold else None,
            "rollback_thresholds": checked_rollback_thresholds(floors) if floors else None,
            "decoding": self.decoding,
            "multi_label": self.multi_label,
            "taxonomy": from_text(self.taxonomy, limits, **(asdict(self.reading) | {"encoding": "utf-8"})),
        }


@dataclass
class _Notes:
    error: str = ""
    warnings: list[str] = field(default_factory=list)


class _Configured:
    """A pipeline with one visitor's arguments, in the shape that a labelling job takes."""

    fingerprint = precision = ""  # they guard resuming, and each job here starts in a new folder

    def __init__(self, classify: Any, arguments: dict[str, Any]) -> None:
        self.classify, self.arguments, self.taxonomy = classify, arguments, arguments["taxonomy"]

    def __call__(self, texts: list[str]) -> Any:
        return self.classify(texts, **self.arguments)


class Actions:
    """Shared by all visitors, so it keeps nothing of theirs. Run one action at a time: warnings are process-wide."""

    def __init__(self, classify: Any, limits: Limits, cache: Path) -> None:
        self.classify, self.limits, self.cache = classify, limits, cache
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        environment.globals["code_of"] = code_of
        self._views: Any = environment.get_template("views.jinja").module

    def uploaded(self, name: str) -> Path:
        """Return the path of an upload. Any other path or address that a request names is a ValueError."""
        path = Path(os.path.normpath(name))
        if not (path.is_relative_to(self.cache) and path.is_file()):
            raise ValueError("That file was not uploaded to this page, or it has expired. Upload it again.")
        return path

    def too_large_note(self) -> str:
        """Return the hidden message that the page shows for an upload over the limit."""
        return str(self._views.too_large(self.limits))

    def sheets(self, upload: str) -> list[str]:
        """Return the names of a workbook's sheets. Any other file has none, and reading it will say what is wrong."""
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            self.limits.check_file(path := self.uploaded(upload))
            if is_workbook(path):
                with path.open("rb") as file:
                    return openpyxl.load_workbook(file, read_only=True).sheetnames
        return []

    def open_taxonomy(self, upload: str, current: str, reading: Reading = AUTOMATIC) -> tuple[str, str]:
        """Return the text for the box, which stays `current` if the file is refused, and a message."""
        taxonomy = None
        with self._noting() as notes:
            self.limits.check_file(path := self.uploaded(upload))
            read = Taxonomy.from_file(path, **asdict(reading))
            self.limits.check_count(len(read), "labels", path.name)
            if reading.layout is None and _is_table_of_texts(read):
                raise ValueError(
                    f"The rows of {path.name} look like texts, not labels, so the box is left as it was. To classify "
                    "them, upload the file under “Label a table”. If they are labels after all, choose its “Layout”."
                )
            taxonomy, current = read, to_text(read, path)
        return current, str(self._views.opened(taxonomy, notes))

    def try_text(self, text: str, controls: Controls, previous: Explanation | None) -> tuple[str, Explanation | None]:
        """Return the result as HTML, and what to pass as `previous` next time."""
        found = None
        with self._noting() as notes:
            self.limits.check_count(len(text), "characters", "The text")
            arguments = controls.arguments(self.limits)
            if text.strip():
                found = explain(self.classify, text, arguments, previous)
        return str(self._views.result(found, notes)), found or previous

    def label_table(
        self,
        upload: str | None,
        column: str,
        format: str,
        controls: Controls,
        progress: Progress,
        reading: Reading = AUTOMATIC,
    ) -> tuple[str, Path | None]:
        """Return a summary as HTML, and the labelled file if there is one."""
        summary, output, preview = None, None, []
        with self._noting() as notes:
            if not upload:
                raise ValueError("Upload a table of texts first.")
            self.limits.check_file(path := self.uploaded(upload))
            classify = _Configured(self.classify, controls.arguments(self.limits))
            target = Path(tempfile.mkdtemp(dir=self.cache), f"{path.name.split('.')[0][:50]}-labelled.{format}")
            names = [name.strip() for name in column.split(" + ") if name.strip()]
            options: dict[str, Any] = {name: getattr(reading, name) for name in ("sheet", "encoding", "delimiter")}
            with open_job(path, target, text_columns=names, **options) as job:
                if not job.num_rows:
                    raise ValueError(f"{path.name} has no rows to label. Add texts below its header.")
                self.limits.check_count(job.num_rows, "rows", path.name)
                done = job.run(classify, progress=progress)
            preview = _first_rows(target, job.text_columns, classify.taxonomy)
            summary, output = done, target
        return str(self._views.table(summary, preview, notes)), output

    @contextmanager
    def _noting(self) -> Iterator[_Notes]:
        """Collect the block's warnings, and a visitor's mistake that ends it."""
        notes = _Notes()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                yield notes
            except (ValueError, TypeError, OSError, ImportError) as error:
                notes.error = self._for_visitor(error)
        messages = (self._for_visitor(warning.message) for warning in caught if warning.category is UserWarning)
        notes.warnings = list(dict.fromkeys(messages))

    def _for_visitor(self, message: object) -> str:
        """Leave out the server's folders, and name the page's field where a message names a flag."""
        text = re.sub(re.escape(str(self.cache)) + r"[/\\]\w+[/\\]", "", str(message))
        text = re.sub(r" \(`?\w+=`? in Python\)", "", text)
        text = re.sub(r"with --([a-z-]+)", lambda flag: f"under “{flag[1].replace('-', ' ').capitalize()}”", text)
        text = re.sub(r"use --layout ([a-z-]+)", r"choose \1 under “Layout”", text)
        text = text.replace("Name the sheet to choose", "Choose another under “Sheet”")
        return text.replace("or several to join them", "or join several as in “title + body”")


def _is_table_of_texts(taxonomy: Taxonomy) -> bool:
    """Say whether the labels are texts, or are the gold labels of a text column, which repeat as no taxonomy's do."""
    account = taxonomy.account
    if account and any(role == "ignored" and column_key(title) in BODY_NAMES for title, role in account.columns):
        distinct = {(label.parents, label.name) for label in taxonomy.labels}
        if "repeated" in account.left_out or len(distinct) < len(taxonomy):
            return True
    return texts_for_names(taxonomy) is not None


def _first_rows(path: Path, text_columns: list[str], taxonomy: Taxonomy) -> list[tuple[str, str, str, str]]:
    """Return the text, code, path and score of each of the first rows."""
    preview = []
    for row in islice(read_table(path, expected=["predicted_path"]).rows(), PREVIEW_ROWS):
        text = " ".join(as_text(row.values.get(column)) for column in text_columns)
        label, best_path, score = (as_text(row.values.get(f"predicted_{part}")) for part in ("id", "path", "score"))
        preview.append((text, code_of(taxonomy, taxonomy.index[label]) if label in taxonomy else "", best_path, score))
    return preview


def _number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
