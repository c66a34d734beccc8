"""RCV1-v2 (Lewis et al., 2004), made from a licensed copy of RCV1."""

import re
import warnings
from collections.abc import Iterator
from typing import IO

from defusedxml import DefusedXmlException, ElementTree

from ...taxonomy import Label, Taxonomy
from .archives import find_files
from .base import About, Builder, LabeledText

LAST_TRAINING_ID = 26_150  # the last story of 31 August 1996
_NAMES_FILE = "topic_codes.txt"


def _parent(code: str) -> str | None:
    """A code spells its place: C1511 is under C151, and C15 under CCAT, as GCRIM is under GCAT."""
    if re.fullmatch(r"[A-Z]\d{3,}", code):
        return code[:-1]
    return None if code[1:] == "CAT" else f"{code[0]}CAT"


def _read_story(name: str, stream: IO[bytes]) -> tuple[LabeledText, bool]:
    """Return a story, and whether it has a region code."""
    try:
        item = ElementTree.parse(stream).getroot()
        number = int(item.attrib["itemid"])
    except (ElementTree.ParseError, DefusedXmlException, KeyError, ValueError) as error:
        raise ValueError(f"{name} is not an RCV1 newsitem with an itemid ({error}).") from None
    parts = ("".join(part.itertext()).strip() for part in (*item.findall("headline"), *item.findall("text/p")))
    topics = [code.get("code", "").strip() for code in item.iterfind(".//codes[@class='bip:topics:1.0']/code")]
    split = "train" if number <= LAST_TRAINING_ID else "test"
    has_region = item.find(".//codes[@class='bip:countries:1.0']/code") is not None
    return LabeledText(number, "\n".join(filter(None, parts)), list(filter(None, topics)), split), has_region


class Rcv1(Builder):
    about = About(
        title="RCV1-v2",
        summary="Reuters newswire stories of 1996 and 1997, labelled with a tree of 103 topics.",
        source="Your own licensed copy of the Reuters Corpus, Volume 1, which NIST distributes.",
        terms="The agreement under which RCV1 is supplied forbids passing its text on.",
        credit="Labelled by Reuters' editors. The corrections and the split are from Lewis, Yang, Rose and Li, \"RCV1: "
        'A New Benchmark Collection for Text Categorization Research", JMLR 5 (2004); the validation split is from '
        "Yao, Wang and Yan (2019), doi:10.1109/ACCESS.2019.2960626.",
        recipe="The text is the headline and the paragraphs; the labels are the `bip:topics:1.0` codes. As in version "
        "2, stories with no topic or no region are dropped and missing ancestors are added. Stories up to id 26150 "
        "are for training, a seeded tenth of them for validation, and the rest are the test set. The tree follows "
        "from the codes, and the names from the distribution's `topic_codes.txt`.",
        checked="The builder was not run on the full distribution. It was tested on small files in the documented "
        "format, and the tree it derives was checked against the published one.",
        needs="the RCV1 archive, or a folder of its daily zip files or newsML.xml files, with topic_codes.txt",
        may_share=False,
        published_rows=(20_835, 2_314, 781_265),
    )

    def _rows(self, source: str) -> Iterator[LabeledText]:
        self.topic_names: dict[str, str] = {}
        without_region, any_region = [], False
        for name, stream in find_files(source, rf"\d[^/]*\.xml|{_NAMES_FILE}"):
            if name.lower().endswith(_NAMES_FILE):
                self.topic_names = dict(re.findall(r"^(\w+)\t(.*\S)", stream.read().decode("latin-1"), re.MULTILINE))
                continue
            row, has_region = _read_story(name, stream)
            any_region |= has_region
            if row.labels and has_region:
                yield row
            elif row.labels:
                without_region.append(row)
        if not any_region:  # a copy cut down to its topics
            yield from without_region

    def _taxonomy(self, source: str, used: list[str]) -> Taxonomy:
        if not self.topic_names:
            warnings.warn(
                f"Found no {_NAMES_FILE} in {source}, so the labels are named by their codes, which a zero-shot model "
                "cannot read. Add that file from the distribution.",
                stacklevel=1,
            )
        codes = set(used)
        while missing := {parent for code in codes if (parent := _parent(code))} - codes:
            codes |= missing
        return Taxonomy(
            Label(code, self.topic_names.get(code, "").capitalize() or code, tuple(filter(None, [_parent(code)])))
            for code in sorted(codes)
        )
