"""Yelp reviews, labelled with their business's categories, with the seen/unseen split of Liu et al. (2021)."""

import json
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...taxonomy import Taxonomy
from ..examples import read_unseen
from .archives import find_beside, find_files
from .base import About, Builder, LabeledText

PAPER_FILES = "https://raw.githubusercontent.com/amzn/zero-shot-rlhr/978c79941c1e2f901771c4d6a26502159e197a2c/data/yelp"
_WITH_COMMAS = (
    "Beer, Wine & Spirits",
    "Books, Mags, Music & Video",
    "Used, Vintage & Consignment",
    "Wills, Trusts, & Probates",
)


def _pieces(text: str) -> tuple[str, ...]:
    return tuple(piece.strip() for piece in text.split(",") if piece.strip())


def _split_categories(joined: str, with_commas: dict[tuple[str, ...], str]) -> list[str]:
    """Split at commas, but for those within a name. `with_commas` maps such names' pieces to the names."""
    names, rest = [], _pieces(joined)
    while rest:
        taken = max((pieces for pieces in with_commas if rest[: len(pieces)] == pieces), key=len, default=rest[:1])
        names.append(with_commas.get(taken, rest[0]))
        rest = rest[len(taken) :]
    return names


@dataclass
class Yelp(Builder):
    """`taxonomy` replaces the paper's. `reviews_per_business` keeps only that many of each one's first reviews."""

    taxonomy: Any = None
    reviews_per_business: int | None = None
    about = About(
        title="Yelp",
        summary="Customers' reviews, each labelled with the categories of the business that it is about.",
        source="Your own download of the Yelp Open Dataset, <https://www.yelp.com/dataset>. The taxonomy and the "
        "unseen labels are `taxonomy.json` and `unseen_labels.txt` in `data/yelp` of "
        "<https://github.com/amzn/zero-shot-rlhr>. They are downloaded unless they lie beside the data, or are given "
        "as `--taxonomy` and `--unseen`.",
        terms="Yelp's terms of use for the dataset forbid passing it on. The paper's taxonomy and list of unseen "
        "labels are under Apache-2.0.",
        credit="Reviews by Yelp's users; categories from Yelp's listings. The taxonomy and the seen/unseen split are "
        "from Liu, Zhang, Yin and Zhu (NAACL 2021).",
        recipe="Reviews are streamed and joined to businesses by `business_id`. Categories outside the taxonomy are "
        "dropped, and so are reviews left with none. Of the paper's 537 labels 71 are unseen; reviews with one are "
        "halved into validation and test with a seed. The paper does not say which release or which reviews it used, "
        "and the whole download has millions: `--reviews-per-business 1` keeps each business's first, and so also "
        "keeps every business within one split.",
        checked="The builder was not run on the full distribution, and its download of the paper's files was tested "
        "only against a local server. It was tested on small files in the documented format, with the paper's labels.",
        needs="Yelp's JSON archive, or a folder with its business.json and review.json files",
        may_share=False,
        published_rows=(187_153, 10_858, 10_858),
    )

    def _paper_file(self, source: str, name: str, option: str) -> str:
        advice = f"Fetch it yourself, and put it beside the data or give it as --{option}."
        return find_beside(source, name) or self._download(f"{PAPER_FILES}/{name}", advice)

    def _rows(self, source: str) -> Iterator[LabeledText]:
        limit = self.reviews_per_business
        if limit is not None and limit < 1:
            raise ValueError(f"reviews_per_business is {limit}, which would keep nothing. Give 1 or more.")
        # The labels come first, so that a fault in them shows before the reviews are read.
        is_own_taxonomy = self.taxonomy is not None
        self.taxonomy = Taxonomy.load(self.taxonomy or self._paper_file(source, "taxonomy.json", "taxonomy"))
        if self.unseen is None and (not is_own_taxonomy or find_beside(source, "unseen_labels.txt")):
            self.unseen = self._paper_file(source, "unseen_labels.txt", "unseen")
        if self.unseen is None:
            warnings.warn("A taxonomy was given without --unseen, so the split is 80/10/10.", stacklevel=1)
        else:
            self.unseen = read_unseen(self.unseen, self.taxonomy)

        categories = self._categories(source)
        taken: Counter[str] = Counter()
        for number, business, text in self._records(source, "review", "text"):
            if categories.get(business) and text and (limit is None or taken[business] < limit):
                taken[business] += 1
                # JSON can hold half a surrogate pair, which Parquet cannot.
                yield LabeledText(number, text.encode(errors="replace").decode(), categories[business])

    def _categories(self, source: str) -> dict[str, list[str]]:
        with_commas = {_pieces(name): name for name in (*_WITH_COMMAS, *self.taxonomy.names) if len(_pieces(name)) > 1}
        categories = {}
        unknown: set[str] = set()
        for _, business, value in self._records(source, "business", "categories"):
            # Early releases have a list.
            names = _split_categories(value, with_commas) if isinstance(value, str) else value or []
            found = {name: self.taxonomy.matches(name) for name in names}
            unknown.update(name for name, ids in found.items() if not ids)
            possible = {label for ids in found.values() for label in ids}
            # Yelp's own category list repeats some names; the business's other categories say which is meant.
            categories[business] = [
                label
                for ids in found.values()
                for label in ids
                if len(ids) == 1 or possible.intersection(self.taxonomy[label].parents)
            ]
        if unknown:
            warnings.warn(
                f"Left out categories that are not in the taxonomy: {len(unknown):,}, such as {min(unknown)!r}.",
                stacklevel=1,
            )
        return categories

    def _records(self, source: str, kind: str, field: str) -> Iterator[tuple[int, str, Any]]:
        for name, stream in find_files(source, rf"[^/]*{kind}\.json"):
            for number, line in enumerate(stream, 1):
                try:
                    if line.strip():
                        record = json.loads(line)
                        yield number, record["business_id"], record[field]
                except (ValueError, KeyError, TypeError):
                    raise ValueError(
                        f"{name}, line {number}: expected a JSON object with 'business_id' and {field!r}."
                    ) from None
            return
        raise FileNotFoundError(f"Found no {kind}.json in {source}. It should be {self.about.needs}.")
