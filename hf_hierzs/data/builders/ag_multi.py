"""AG-multi (Yao et al., 2019): the articles of Gulli's AG corpus that are filed under several categories."""

import html
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import IO

from defusedxml import DefusedXmlException, ElementTree

from ...taxonomy import Taxonomy
from .archives import find_files
from .base import About, Builder, LabeledText

MIN_ARTICLES = 100
_FIELDS = ("source", "url", "title", "image", "category", "description", "rank", "pubdate")


def _entries(name: str, stream: IO[bytes]) -> Iterator[dict[str, str]]:
    """No element encloses an entry: the fields follow one another, and a repeated one starts the next entry."""
    entry: dict[str, str] = {}
    try:
        for _, element in ElementTree.iterparse(stream):
            if element.tag in entry:
                yield entry
                entry = {}
            if element.tag in _FIELDS:
                # The corpus writes line breaks as backslashes, and escapes some characters twice.
                entry[element.tag] = " ".join(html.unescape(element.text or "").replace("\\", " ").split())
                element.clear()
    except (ElementTree.ParseError, DefusedXmlException) as error:
        raise ValueError(f"{name} is not the AG corpus's XML ({error}).") from None
    yield entry


class AgMulti(Builder):
    about = About(
        title="AG-multi",
        summary="Titles and summaries of news articles that were filed under more than one category.",
        source="The XML version of Antonio Gulli's AG corpus of news articles, "
        "<http://groups.di.unipi.it/~gulli/AG_corpus_of_news_articles.html>.",
        terms="For non-commercial use. The publisher forbids passing on a changed version, or a part under another "
        "name, and asks that publications cite the corpus's page.",
        credit="Gathered and categorised by the ComeToMyHead news search engine; published by Antonio Gulli. The "
        "recipe is from Yao, Wang and Yan (2019), doi:10.1109/ACCESS.2019.2960626.",
        recipe="Entries with the same title and description are one article (the paper does not say how it matched "
        "them). Articles with two or more categories are kept, and then categories with fewer than 100 of those are "
        "removed; the paper is left with 12. The split is 80/10/10, with a seed.",
        checked="The builder was not run on the full distribution, so it is not known whether it gives the paper's "
        "counts. It was tested on small files in the corpus's format, and its download only against a local server.",
        needs="newsspace200.xml, compressed or not",
        url="http://groups.di.unipi.it/~gulli/newsspace200.xml.bz",
        may_share=False,
        published_rows=(74_784, 9_348, 9_348),
    )

    def _rows(self, source: str) -> Iterator[LabeledText]:
        filed = defaultdict(set)
        for name, stream in find_files(source, r"newsspace[^/]*\.xml", alone=True):
            for entry in _entries(name, stream):
                text = f"{entry.get('title', '')}\n{entry.get('description', '')}".strip()
                if text and entry.get("category"):
                    filed[text].add(entry["category"])
        articles = {text: categories for text, categories in filed.items() if len(categories) > 1}
        sizes = Counter(category for categories in articles.values() for category in categories)
        common = {category for category, size in sizes.items() if size >= MIN_ARTICLES}
        if filed and not common:
            raise ValueError(
                f"No category in {source} has {MIN_ARTICLES} articles that are also filed under another. "
                "Give the whole corpus."
            )
        for number, (text, categories) in enumerate(articles.items()):
            if categories & common:
                yield LabeledText(number, text, categories & common)

    def _taxonomy(self, source: str, used: list[str]) -> Taxonomy:
        return Taxonomy.flat(used)
