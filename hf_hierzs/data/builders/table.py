"""A user's own table and taxonomy."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...taxonomy import Taxonomy
from ...text.document import Document
from ..bundle import TAXONOMY_FILE, UNSEEN_FILE, split_tables
from ..columns import Names, as_names
from ..examples import read_examples
from .archives import find_beside
from .base import About, Builder, LabeledText

_READING = ("text_columns", "label_column", "skip_unknown", "sheet", "encoding", "delimiter")


@dataclass
class Table(Builder):
    """The options after `taxonomy` are those of `read_examples`. Several text columns make `text` a record."""

    taxonomy: Any = None
    text_columns: Names = None
    label_column: Names = None
    skip_unknown: bool = False
    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    about = About(
        title="Labelled texts",
        summary="Texts labelled with a taxonomy, built from their owner's table.",
        source="The owner's own table and taxonomy.",
        terms="Whatever the owner of the data grants; none is stated here. The repository that `hierzs dataset` pushes "
        "to is private unless `--public` is given.",
        credit="The texts and labels are the owner's. The seen/unseen recipe is from Liu, Zhang, Yin and Zhu (NAACL "
        "2021); it also gives the shape of their QCD dataset, which was never published.",
        recipe="Labels become ids and gain their ancestors. One table is split 80/10/10 with a seed; with `--unseen`, "
        "texts with one of those labels or a descendant are halved into validation and test, and the rest train. A "
        "folder's `train`, `validation` and `test` tables keep their splits, but a tenth of train is validation if "
        "there is no such table. Rows keep their order. If several text columns are named, `text` is a record of them.",
        checked="",
        needs="a table of texts and labels, or a folder of tables named train, validation and test",
        license="unknown",
    )

    def _rows(self, source: str) -> Iterator[LabeledText]:
        files: dict[str, Any] = split_tables(source) if os.path.isdir(source) else {"": source}
        if not files:
            raise FileNotFoundError(f"{source} has no table named train, validation or test, such as train.csv.")
        if "" not in files:
            self.taxonomy = self.taxonomy or find_beside(source, TAXONOMY_FILE)
            self.unseen = find_beside(source, UNSEEN_FILE) if self.unseen is None else self.unseen
        if self.taxonomy is None:
            raise ValueError(f"{source} needs a taxonomy for its labels. Give one with --taxonomy (taxonomy=).")
        self.taxonomy = Taxonomy.load(self.taxonomy)
        options = {name: getattr(self, name) for name in _READING}
        for split, file in files.items():
            examples = read_examples(file, self.taxonomy, **options)
            for number, (text, labels) in enumerate(zip(examples.texts, examples.labels or [], strict=True)):
                yield LabeledText((split, number), self._cell(text), labels, split)

    def _cell(self, text: str) -> str | dict[str, str]:
        """Name the fields as the user did, since each table of a folder may spell its columns its own way."""
        names = as_names(self.text_columns)
        if len(names) > 1 and isinstance(text, Document):
            return dict(zip(names, text.fields.values(), strict=True))
        return text

    def _text_type(self) -> pa.DataType:
        names = as_names(self.text_columns)
        return pa.struct(dict.fromkeys(names, pa.string())) if len(names) > 1 else pa.string()

    def _order(self, indices: np.ndarray) -> np.ndarray:
        return np.sort(indices)
