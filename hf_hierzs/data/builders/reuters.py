"""Reuters-21578, as Yao et al. (2019) use it."""

import html
import re
from collections.abc import Iterator

from ...taxonomy import Label, Taxonomy
from .archives import find_files
from .base import About, Builder, LabeledText

# The files are SGML with control characters and stray bytes, which XML parsers refuse.
_STORY = re.compile(r"<REUTERS\b([^>]*)>(.*?)</REUTERS>", re.DOTALL)
_DESCRIBED = re.compile(r"^(\w.*) \(([A-Z-]+)\)\s*$", re.MULTILINE)


def _element(tag: str, markup: str) -> str:
    found = re.search(rf"<{tag}\b[^>]*>(.*?)</{tag}>", markup, re.DOTALL)
    return found[1] if found else ""


class Reuters21578(Builder):
    about = About(
        title="Reuters-21578",
        summary="Reuters newswire stories of 1987, each with one or more of 118 economic topics.",
        source="Reuters-21578, Distribution 1.0, from the UCI KDD Archive.",
        terms="Reuters Ltd. holds the copyright, and allows free distribution for research purposes only. If you "
        'publish results, name the data "Reuters-21578, Distribution 1.0" and say where to find it.',
        credit="Labelled by staff of Reuters Ltd. and Carnegie Group, Inc.; prepared by David D. Lewis. The recipe "
        "is from Yao, Wang and Yan (2019), doi:10.1109/ACCESS.2019.2960626.",
        recipe="Every story with a topic whose `LEWISSPLIT` is `TRAIN` or `TEST`; this is not the ModApte split. A "
        "seeded tenth of train is validation. The text is the title and the body. Labels are flat: ids are the topic "
        "codes, and names come from the distribution's notes where those spell a code out.",
        checked="The builder was run on the whole distribution and gives the paper's counts. Its download was tested "
        "only against a local server.",
        needs="reuters21578.tar.gz, or a folder of its reut2-*.sgm files",
        url="https://kdd.ics.uci.edu/databases/reuters21578/reuters21578.tar.gz",
        published_rows=(7_002, 778, 3_022),
    )

    def _rows(self, source: str) -> Iterator[LabeledText]:
        for name, stream in find_files(source, r"[^/]*\.sgm"):
            content = stream.read().decode("latin-1")
            stories = _STORY.findall(content)
            if len(stories) != content.count("<REUTERS"):
                raise ValueError(f"{name} has a story that does not end. The file is cut off; fetch it again.")
            for position, (attributes, story) in enumerate(stories):
                fields = dict(re.findall(r'(\w+)="([^"]*)"', attributes))
                topics = re.findall(r"<D>(.*?)</D>", _element("TOPICS", story))
                if topics and fields.get("LEWISSPLIT") in ("TRAIN", "TEST"):
                    text = _element("TEXT", story)
                    # Stories of the type UNPROC have neither a title nor a body element.
                    text = f"{_element('TITLE', text).strip()}\n{_element('BODY', text)}".strip() or text
                    key = (name.rpartition("/")[2], position)
                    yield LabeledText(key, html.unescape(text).strip(), topics, fields["LEWISSPLIT"].lower())

    def _taxonomy(self, source: str, used: list[str]) -> Taxonomy:
        names = {}
        for _, stream in find_files(source, r"cat-descriptions[^/]*\.txt"):
            names = {code.lower(): name for name, code in _DESCRIBED.findall(stream.read().decode("latin-1"))}
        return Taxonomy(Label(code, names.get(code, code.replace("-", " ").capitalize())) for code in used)
