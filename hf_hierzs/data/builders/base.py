"""What every builder does: fetch the source, read it once, complete the labels and split the texts.

`datasets` replaces `open`, `Path` and `os.path` in a builder's module with versions of its own, so the reading of
folders and archives is kept apart, in `archives`.
"""

from __future__ import annotations

import json
import tempfile
import warnings
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple

import datasets
import numpy as np

from ...taxonomy import Taxonomy
from ..examples import read_unseen
from ..splits import SPLITS, shuffled, split_as_given, split_at_random, split_unseen
from .archives import DAMAGE


@dataclass(frozen=True)
class About:
    """What a dataset's card says, and what its licence and recipe require of a build."""

    title: str
    summary: str
    source: str
    terms: str
    credit: str
    recipe: str
    checked: str
    needs: str  # what `source` must be, to finish the sentence "It should be ..."
    license: str = "other"  # the Hub's identifier
    url: str | None = None
    may_share: bool = True
    published_rows: tuple[int, int, int] | None = None


@dataclass
class Config(datasets.BuilderConfig):
    """`data_dir` is the source. `unseen`, a list or a file of labels, decides the splits if the source has none."""

    seed: int = 0
    unseen: Any = None


class LabeledText(NamedTuple):
    """A text. Rows are sorted by `key`, and one is kept per key, so a folder and an archive give the same build."""

    key: Any
    text: str
    labels: Iterable[str]
    split: str = ""


class Builder(datasets.GeneratorBasedBuilder):
    """A dataset of `text` and `labels`. After `download_and_prepare`, it has a `taxonomy` and perhaps `unseen` ids."""

    BUILDER_CONFIG_CLASS = Config
    about: ClassVar[About]
    taxonomy: Taxonomy
    unseen: list[str] | None = None

    @abstractmethod
    def _rows(self, source: str) -> Iterator[LabeledText]:
        """Read the distribution."""

    @abstractmethod
    def _taxonomy(self, source: str, used: list[str]) -> Taxonomy:
        """Return the taxonomy, given the sorted labels that the rows used."""

    def _default_unseen(self) -> list[str] | None:
        return None

    def _info(self) -> datasets.DatasetInfo:
        # Ids rather than ClassLabel positions: the pipeline gives ids and the metric takes them.
        features = datasets.Features(text=datasets.Value("string"), labels=datasets.List(datasets.Value("string")))
        return datasets.DatasetInfo(description=self.about.summary, features=features)

    def _download(self, url: str, advice: str) -> str:
        try:
            return str(self.dl_manager.download(url))
        except Exception as error:  # fsspec and aiohttp have exceptions of their own
            raise ConnectionError(f"Could not download {url} ({type(error).__name__}). {advice}") from error

    def _download_and_prepare(self, *args: Any, **kwargs: Any) -> None:
        # Texts wait on disk until their splits are known; the largest corpora do not fit in memory.
        with tempfile.TemporaryFile(dir=self._cache_dir_root) as self.spool:
            super()._download_and_prepare(*args, **kwargs)

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        self.dl_manager = dl_manager
        source = self.config.data_dir or self._download(
            self.about.url or "", f"Fetch it yourself and give it as the source (--source): {self.about.needs}."
        )
        try:
            offsets, label_sets, given = self._spool_rows(source)
            self.taxonomy = self._taxonomy(source, sorted(set().union(*set(label_sets))))
        except DAMAGE as error:
            raise ValueError(f"{source} is damaged or cut off ({error}). Fetch it again.") from error
        complete = cache(self.taxonomy.complete)
        labels = [complete(label_set) for label_set in label_sets]
        splits = {name: indices for name, indices in self._split(labels, given).items() if len(indices)}
        self._check_sizes(splits)
        shared = {"offsets": offsets, "labels": tuple(labels)}
        return [
            datasets.SplitGenerator(name, gen_kwargs={"indices": self._order(indices), **shared})
            for name, indices in splits.items()
        ]

    def _spool_rows(self, source: str) -> tuple[tuple[int, ...], tuple[frozenset[str], ...], tuple[str, ...]]:
        """Write the texts to the spool, and return each row's offset there, its labels and its own split."""
        rows: dict[Any, tuple[int, frozenset[str], str]] = {}
        distinct: dict[frozenset[str], frozenset[str]] = {}
        for row in datasets.utils.tqdm(self._rows(source), desc="Reading", unit=" texts", leave=False):
            labels = frozenset(row.labels)
            rows[row.key] = (self.spool.tell(), distinct.setdefault(labels, labels), row.split)
            self.spool.write(json.dumps(row.text).encode() + b"\n")
        if not rows:
            raise ValueError(f"Found no labelled text in {source}. It should be {self.about.needs}.")
        offsets, label_sets, given = zip(*(rows[key] for key in sorted(rows)), strict=True)
        return offsets, label_sets, given

    def _split(self, labels: list[list[str]], given: tuple[str, ...]) -> dict[str, np.ndarray]:
        asked = self.config.unseen
        held_out = self._default_unseen() if asked is None else read_unseen(asked, self.taxonomy)
        if asked is not None and not held_out:
            warnings.warn("The list of unseen labels is empty, so no label is held out.", stacklevel=1)
        if held_out:
            marked = self.taxonomy.with_descendants(self.taxonomy.mask(held_out))
            self.unseen = [self.taxonomy.ids[i] for i in np.flatnonzero(marked)]
        if self.unseen and not any(given):
            unseen = set(self.unseen)
            splits = split_unseen([not unseen.isdisjoint(row) for row in labels], self.config.seed)
            if not len(splits["train"]) or not len(splits["test"]):
                which = "No" if len(splits["train"]) else "Every"
                warnings.warn(f"{which} text has an unseen label, so some splits are missing.", stacklevel=1)
            return splits
        if any(given):
            return split_as_given(given, self.config.seed)
        return split_at_random(len(labels), self.config.seed)

    def _order(self, indices: np.ndarray) -> np.ndarray:
        """Shuffle, since distributions are sorted by label or date and users take the first rows as a sample."""
        return shuffled(indices, self.config.seed)

    def _check_sizes(self, splits: dict[str, np.ndarray]) -> None:
        sizes = tuple(len(splits.get(split, ())) for split in SPLITS)
        if self.about.published_rows not in (None, sizes):
            found, published = (" / ".join(f"{n:,}" for n in row or ()) for row in (sizes, self.about.published_rows))
            warnings.warn(
                f"The source gave {found} texts for train, validation and test, where the paper has {published}. "
                "Results on this build will not be comparable with the paper's.",
                stacklevel=1,
            )

    def _generate_examples(
        self, indices: np.ndarray, offsets: tuple[int, ...], labels: tuple[list[str], ...]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        for i in indices.tolist():
            self.spool.seek(offsets[i])
            # JSON sources can hold half a surrogate pair, which Parquet cannot.
            text = json.loads(self.spool.readline()).encode(errors="replace").decode()
            yield i, {"text": text, "labels": labels[i]}
