"""The public class: the label graph, with ways to read and save it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..files.outputs import writing
from .graph import Label, LabelGraph
from .readers import Account, read
from .readers.layouts.rows import LIST_FIELDS, is_own_record


class Taxonomy(LabelGraph):
    """A tree or DAG of labels under an implicit root.

    Labels keep the order they were given in, and that order indexes every array of scores. `account` says how the
    taxonomy was read from its file or object; it is None for one that was built from labels.
    """

    account: Account | None = None

    @classmethod
    def load(cls, source: Any, **options: Any) -> Taxonomy:
        """Return `source` as a taxonomy.

        `source` is a `Taxonomy`, a file path (read by `from_file`, which takes the `options`), a nested dict,
        a list of `A > B` paths, a list of records, or a `networkx.DiGraph` whose edges lead from parent to child.
        """
        if isinstance(source, Taxonomy):
            return source
        taxonomy, account = read(Path(source) if isinstance(source, str | os.PathLike) else source, cls, **options)
        taxonomy.account = account
        return taxonomy

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        *,
        columns: Mapping[str, str | int | None] | str | None = None,
        layout: str | None = None,
        language: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
    ) -> Taxonomy:
        """Read a file, recognising its layout from the content unless `layout` states it.

        `columns` says what a table's columns are, as in `{"id": "CODE", "name": "TEXT", "parent": "UP"}`. `language`
        picks the names where the file has several sets. Each of the others is found when left out.
        """
        reading = {"sheet": sheet, "encoding": encoding, "delimiter": delimiter}
        return cls.load(path, columns=columns, layout=layout, language=language, **reading)

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> Taxonomy:
        """Build a taxonomy from records with an `id`, a `name` and `parents`: the inverse of `to_records`."""
        records = list(records)
        if not all(map(is_own_record, records)):
            return cls.load(records)
        return cls(
            Label(**{**record, **{key: tuple(record.get(key, ())) for key in LIST_FIELDS}}) for record in records
        )

    @classmethod
    def flat(cls, names: Iterable[str]) -> Taxonomy:
        """Return a one-level taxonomy. Each name is kept whole and is also the label's id."""
        if isinstance(names, str):
            raise TypeError(f"Expected a list of names, not the string {names!r}. Put it in a list.")
        unique = list(dict.fromkeys(map(str, names)))
        if not all(name.strip() for name in unique):
            raise ValueError("One of the labels is blank. Remove it, or give it a name.")
        return cls(Label(name, name) for name in unique)

    def save(self, path: str | os.PathLike[str], *, writer: str | None = "taxonomy") -> None:
        """Write `to_records()` as JSON, one label a line. A file that `writer` did not leave so is set aside first."""
        records = ",\n".join(json.dumps(record, ensure_ascii=False) for record in self.to_records())
        with writing(path, writer) as temporary:
            temporary.write_text(f"[\n{records}\n]\n", encoding="utf-8")

    def subset(self, mask: np.ndarray) -> Taxonomy:
        """Return the taxonomy of the marked labels that marked labels connect to the root."""
        kept = {self.ids[i] for i in np.flatnonzero(self.connected(mask))}
        return Taxonomy(
            replace(label, parents=tuple(parent for parent in label.parents if parent in kept))
            for label in self.labels
            if label.id in kept
        )
