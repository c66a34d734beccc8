"""A user's own table and taxonomy."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ...taxonomy import Taxonomy
from ..bundle import TAXONOMY_FILE, UNSEEN_FILE, split_tables
from ..examples import read_examples, read_unseen
from .archives import find_beside
from .base import About, Builder, Config, LabeledText


@dataclass
class Reading:
    """The keywords of `read_examples`."""

    text_columns: Any = None
    label_column: Any = None
    skip_unknown: bool = False
    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None


@dataclass
class TableConfig(Reading, Config):
    taxonomy: Any = None


class Table(Builder):
    BUILDER_CONFIG_CLASS = TableConfig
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
        "there is no such table. Rows keep their order.",
        checked="",
        needs="a table of texts and labels, or a folder of tables named train, validation and test",
        license="unknown",
    )

    def _rows(self, source: str) -> Iterator[LabeledText]:
        files: dict[str, Any] = split_tables(source) if os.path.isdir(source) else {"": source}
        if not files:
            raise FileNotFoundError(f"{source} has no table named train, validation or test, such as train.csv.")
        own = {} if "" in files else {name: find_beside(source, name) for name in (TAXONOMY_FILE, UNSEEN_FILE)}
        taxonomy = self.config.taxonomy or own.get(TAXONOMY_FILE)
        if taxonomy is None:
            raise ValueError(f"{source} needs a taxonomy for its labels. Give one with --taxonomy (taxonomy=).")
        self.taxonomy = Taxonomy.load(taxonomy)
        self.unseen = read_unseen(own.get(UNSEEN_FILE) or [], self.taxonomy) if self.config.unseen is None else None
        options = {field.name: getattr(self.config, field.name) for field in fields(Reading)}
        for split, file in files.items():
            examples = read_examples(file, self.taxonomy, **options)
            for number, (text, labels) in enumerate(zip(examples.texts, examples.labels or [], strict=True)):
                yield LabeledText((split, number), text, labels, split)

    def _taxonomy(self, source: str, used: list[str]) -> Taxonomy:
        return self.taxonomy

    def _default_unseen(self) -> list[str] | None:
        return self.unseen

    def _order(self, indices: np.ndarray) -> np.ndarray:
        return np.sort(indices)
