"""What the page's buttons do. Each returns values for the page, and shows a mistake there as text."""

import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2

from ..batch import open_job
from ..batch.job import Progress
from ..classifier import Classifier
from ..files import read_table
from ..files.cells import as_text
from ..taxonomy import Taxonomy
from ..taxonomy.display import code_of
from ..taxonomy.readers.reading import GUESSED_LAYOUTS
from ..taxonomy.review import texts_for_names
from .editing import BOX_FOLDER, from_text, to_text
from .limits import Limits
from .trial import Trial, run_trial

FORMATS = ("csv", "xlsx", "jsonl", "parquet")
PREVIEW_ROWS = 8
FLAG = re.compile("(?:The flag )?--(layout|language|sheet|encoding|delimiter|columns|text-column)")

Reading = Mapping[str, Any]
"""What a visitor has said about how to read a file: its `layout`, `sheet`, `encoding` and so on."""


@dataclass(frozen=True)
class Controls:
    """The taxonomy box and the decoding settings, as the page holds them."""

    taxonomy: str
    threshold: str
    decoding: str
    rollback_thresholds: str
    multi_label: bool
    reading: Reading = field(default_factory=dict)

    def arguments(self, limits: Limits) -> dict[str, Any]:
        threshold = self.threshold.strip().lower()
        floors = [_number(part) for part in self.rollback_thresholds.replace(",", " ").split()]
        return {
            "threshold": _number(threshold) if threshold else None,
            "rollback_thresholds": floors or None,
            "decoding": self.decoding,
            "multi_label": self.multi_label,
            "taxonomy": from_text(self.taxonomy, limits, **{**self.reading, "encoding": "utf-8"}),
        }


@dataclass
class _Notes:
    error: str = ""
    warnings: list[str] = field(default_factory=list)


class Actions:
    """Shared by all visitors, so it keeps nothing of theirs. Run one action at a time: warnings are process-wide."""

    def __init__(self, classifier: Classifier, limits: Limits, cache: Path) -> None:
        self.classifier, self.limits, self.cache = classifier, limits, cache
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

    def open_taxonomy(self, upload: str, current: str, reading: Reading) -> tuple[str, str]:
        """Return the text for the box, which stays `current` if the file is refused, and a message."""
        taxonomy = None
        with self._noting() as notes:
            self.limits.check_file(path := self.uploaded(upload))
            read = Taxonomy.from_file(path, **reading)
            self.limits.check_count(len(read), "labels", path.name)
            # Nesting shows a file to be a taxonomy, also if its labels are intents such as "Where is my order?".
            is_guessed = "layout" not in reading and read.account and read.account.layout in GUESSED_LAYOUTS
            if is_guessed and texts_for_names(read):
                raise ValueError(
                    f"The rows of {path.name} look like texts, not labels, so the box is left as it was. To classify "
                    "them, upload the file under “Label a table”. If they are labels after all, choose its “Layout”."
                )
            taxonomy, current = read, to_text(read, path)
        return current, str(self._views.opened(taxonomy, notes))

    def try_text(self, text: str, controls: Controls, previous: Trial | None) -> tuple[str, Trial | None]:
        """Return the result as HTML, and what to pass as `previous` next time."""
        found = None
        with self._noting() as notes:
            self.limits.check_count(len(text), "characters", "The text")
            classifier = self.classifier.with_arguments(**controls.arguments(self.limits))
            if text.strip():
                found = run_trial(classifier, text, previous)
        return str(self._views.result(found, notes)), found or previous

    def label_table(
        self, upload: str | None, column: str, format: str, controls: Controls, progress: Progress, reading: Reading
    ) -> tuple[str, Path | None]:
        """Return a summary as HTML, and the labelled file if there is one."""
        summary, output, preview = None, None, []
        with self._noting() as notes:
            if not upload:
                raise ValueError("Upload a table of texts first.")
            self.limits.check_file(path := self.uploaded(upload))
            arguments = controls.arguments(self.limits)
            target = Path(
                tempfile.mkdtemp(dir=self.cache), f"{Path(path.name.removesuffix('.gz')).stem[:50]}-labelled.{format}"
            )
            names = [name.strip() for name in column.split(" + ") if name.strip()]
            with open_job(path, target, text_columns=names, **reading) as job:
                if not job.num_rows:
                    raise ValueError(f"{path.name} has no rows to label. Add texts below its header.")
                self.limits.check_count(job.num_rows, "rows", path.name)
                done = job.run(self.classifier.with_arguments(**arguments), progress=progress)
            preview = _first_rows(target, job.text_columns, arguments["taxonomy"])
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
        text = re.sub(rf"({re.escape(str(self.cache))}[/\\]|{re.escape(BOX_FOLDER)})\w+[/\\]", "", str(message))
        text = re.sub(r" \(`?\w+=`? in Python\)", "", text)
        text = text.replace("Name the sheet to choose", "Type another into --sheet")
        return FLAG.sub(lambda flag: f"“{flag[1].replace('-', ' ').capitalize()}”", text)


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
