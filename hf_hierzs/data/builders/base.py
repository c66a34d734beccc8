"""What every builder does: fetch the source, read it once, complete the labels and split the texts."""

import json
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple

import datasets
import numpy as np
import pyarrow as pa

from ...files import write_table
from ...taxonomy import Taxonomy
from ..examples import read_unseen
from .archives import DAMAGE

SPLITS = ("train", "validation", "test")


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


class LabeledText(NamedTuple):
    """A text. Rows are sorted by `key`, and one is kept per key, so a folder and an archive give the same build."""

    key: Any
    text: str | dict[str, str]
    labels: Iterable[str]
    split: str = ""


@dataclass
class Builder(ABC):
    """Turns one corpus into Parquet files of `text` and `labels`. Its arguments are the dataset's options.

    `unseen`, a list or a file of labels, decides the splits if the source has none. After `build` it is a list of ids,
    `taxonomy` is set, and `sizes` has the number of texts in each of `SPLITS`.
    """

    about: ClassVar[About]
    seed: int = 0
    unseen: Any = None
    taxonomy: Taxonomy = field(init=False)

    @abstractmethod
    def _rows(self, source: str) -> Iterator[LabeledText]:
        """Read the distribution."""

    def _taxonomy(self, source: str, used: list[str]) -> Taxonomy:
        """Return the taxonomy, given the sorted labels that the rows used, unless `_rows` has set it."""
        return self.taxonomy

    def _default_unseen(self) -> list[str]:
        return []

    def _text_type(self) -> pa.DataType:
        return pa.string()

    def _order(self, indices: np.ndarray) -> np.ndarray:
        """Shuffle, since distributions are sorted by label or date and users take the first rows as a sample."""
        return self._shuffled(indices)

    def build(self, source: str | None, scratch: Path) -> list[Path]:
        """Write each split that has texts into `scratch`, as `train.parquet` and so on, and return those files."""
        self.scratch = scratch
        source = source or self._download(
            self.about.url or "", f"Fetch it yourself and give it as the source (--source): {self.about.needs}."
        )
        # Texts wait on disk until their splits are known; the largest corpora do not fit in memory.
        with open(scratch / "texts", "w+b") as spool:
            try:
                offsets, label_sets, given = zip(*self._spool_rows(source, spool), strict=True)
                self.taxonomy = self._taxonomy(source, sorted(set().union(*set(label_sets))))
            except DAMAGE as error:
                raise ValueError(f"{source} is damaged or cut off ({error}). Fetch it again.") from error
            labels = list(map(cache(self.taxonomy.complete), label_sets))
            self.unseen = self._held_out()
            splits = self._split(labels, given)
            self.sizes = tuple(map(len, splits))
            self._check_sizes()

            def row(index: int) -> dict[str, Any]:
                spool.seek(offsets[index])
                return {"text": json.loads(spool.readline()), "labels": labels[index]}

            # Ids rather than ClassLabel positions: the pipeline gives ids and the metric takes them.
            types = {"text": self._text_type(), "labels": pa.list_(pa.string())}
            files = {scratch / f"{name}.parquet": rows for name, rows in zip(SPLITS, splits, strict=True) if len(rows)}
            for file, indices in files.items():
                write_table(file, list(types), map(row, self._order(indices)), types=types)
        return list(files)

    def _download(self, url: str, advice: str) -> str:
        manager = datasets.DownloadManager(download_config=datasets.DownloadConfig(cache_dir=self.scratch))
        try:
            return str(manager.download(url))
        except Exception as error:  # fsspec and aiohttp have exceptions of their own
            raise ConnectionError(f"Could not download {url} ({type(error).__name__}). {advice}") from error

    def _spool_rows(self, source: str, spool: IO[bytes]) -> list[tuple[int, frozenset[str], str]]:
        """Write the texts to `spool`, and return each row's offset there, its labels and its own split."""
        rows = {}
        distinct: dict[frozenset[str], frozenset[str]] = {}
        for row in datasets.utils.tqdm(self._rows(source), desc="Reading", unit=" texts", leave=False):
            labels = frozenset(row.labels)
            rows[row.key] = (spool.tell(), distinct.setdefault(labels, labels), row.split)
            spool.write(json.dumps(row.text).encode() + b"\n")
        if not rows:
            raise ValueError(f"Found no labelled text in {source}. It should be {self.about.needs}.")
        return [rows[key] for key in sorted(rows)]

    def _held_out(self) -> list[str]:
        """Return the ids of the unseen labels and of their descendants."""
        named = self._default_unseen() if self.unseen is None else read_unseen(self.unseen, self.taxonomy)
        if self.unseen is not None and not named:
            warnings.warn("The list of unseen labels is empty, so no label is held out.", stacklevel=1)
        marked = self.taxonomy.with_descendants(self.taxonomy.mask(named))
        return [self.taxonomy.ids[i] for i in np.flatnonzero(marked)]

    def _split(self, labels: list[list[str]], given: tuple[str, ...]) -> list[np.ndarray]:
        """Return the positions of the texts in each of `SPLITS`."""
        if any(given):
            # If no text is in validation, a tenth of train moves there (Yao et al., 2019).
            train, validation, test = (np.flatnonzero([name == split for name in given]) for split in SPLITS)
            if not len(validation):
                validation, train = np.split(self._shuffled(train), [len(train) // 10])
        elif unseen := set(self.unseen):
            # The texts that have an unseen label are halved into validation and test (Liu et al., 2021).
            is_seen = np.array([unseen.isdisjoint(row) for row in labels])
            train, held_out = np.flatnonzero(is_seen), np.flatnonzero(~is_seen)
            validation, test = np.split(self._shuffled(held_out), [len(held_out) // 2])
            if not len(train) or not len(test):
                which = "No" if len(train) else "Every"
                warnings.warn(f"{which} text has an unseen label, so some splits are missing.", stacklevel=1)
        else:
            tenth = len(labels) // 10
            validation, test, train = np.split(self._shuffled(np.arange(len(labels))), [tenth, 2 * tenth])
        return [train, validation, test]

    def _shuffled(self, indices: np.ndarray) -> np.ndarray:
        # RandomState, unlike Generator, promises the same draws in every NumPy release.
        return np.random.RandomState(self.seed).permutation(indices)

    def _check_sizes(self) -> None:
        if (published := self.about.published_rows) and published != self.sizes:
            found, expected = (" / ".join(f"{n:,}" for n in sizes) for sizes in (self.sizes, published))
            warnings.warn(
                f"The source gave {found} texts for train, validation and test, where the paper has {expected}. "
                "Results on this build will not be comparable with the paper's.",
                stacklevel=1,
            )
