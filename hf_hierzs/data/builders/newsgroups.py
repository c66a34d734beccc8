"""20 Newsgroups, with the groups' names split into labels (Yao et al., 2019) or kept as a tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from ...taxonomy import Label, Taxonomy
from .archives import find_files
from .base import About, Builder, LabeledText

_POST = r"20news-bydate-(train|test)/([^/]+)/(\d+)"
# These also turn up in the bodies of forwarded and quoted posts.
_ROUTING = re.compile(r"^[>|: \t]*(Newsgroups|Followups?-To|Xref):.*\n?", re.IGNORECASE | re.MULTILINE)
_SPELLED_OUT = {
    "alt": "Alternative topics",
    "autos": "Cars",
    "christian": "Christianity",
    "comp": "Computers",
    "crypt": "Cryptography",
    "forsale": "For sale",
    "ibm": "IBM",
    "mac": "Apple Macintosh",
    "med": "Medicine",
    "mideast": "Middle East",
    "misc": "Miscellaneous",
    "ms-windows": "Microsoft Windows",
    "os": "Operating systems",
    "pc": "PC",
    "rec": "Recreation",
    "sci": "Science",
    "soc": "Society",
    "sys": "Computer systems",
    "talk": "Debate",
    "windows": "Window systems",
    "x": "X Window System",
}


def _without_group(post: str, group: str) -> str:
    head, gap, body = post.partition("\n\n")
    headers = [header for header in re.split(r"\n(?![ \t])", head) if group not in header.lower()]
    return _ROUTING.sub("", "\n".join(headers) + gap + body).strip()


@dataclass
class Newsgroups(Builder):
    """`tree` keeps the groups' hierarchy, so that `misc` under `politics` is not `misc` under `religion`."""

    tree: bool = False
    about = About(
        title="20 Newsgroups",
        summary="Usenet posts of 1993, labelled with the parts of their newsgroup's name.",
        source='The "bydate" version of 20 Newsgroups, from Jason Rennie\'s page.',
        terms="The publisher states no licence. Posts belong to their writers, and carry their names and addresses.",
        credit="Collected by Ken Lang; sorted by date by Jason Rennie. The recipe is from Yao, Wang and Yan (2019), "
        "doi:10.1109/ACCESS.2019.2960626.",
        recipe="Headers that name the group are dropped, and a seeded tenth of train is validation. A group's name is "
        "split at its dots into flat labels, 33 in all: `talk.politics.misc` gives `talk`, `politics` and `misc`. With "
        "`--tree` it gives the path `talk`, `talk.politics`, `talk.politics.misc` instead. The readable names "
        "(`Cryptography` for `crypt`) are this package's own, written by a language model.",
        checked="The builder was run on the whole distribution and gives the paper's counts. Its download was tested "
        "only against a local server.",
        needs="20news-bydate.tar.gz, or the folder that holds 20news-bydate-train and 20news-bydate-test",
        license="unknown",
        url="http://qwone.com/~jason/20Newsgroups/20news-bydate.tar.gz",
        published_rows=(10_183, 1_131, 7_532),
    )

    def _rows(self, source: str) -> Iterator[LabeledText]:
        for name, stream in find_files(source, _POST):
            split, group, number = re.findall(_POST, name.lower())[-1]
            parts = group.split(".")
            labels = accumulate(parts, "{}.{}".format) if self.tree else parts
            post = stream.read().decode("latin-1").replace("\r\n", "\n")
            yield LabeledText((split, group, int(number)), _without_group(post, group), labels, split)

    def _taxonomy(self, source: str, used: list[str]) -> Taxonomy:
        labels = []
        for label in used:
            parent, _, part = label.rpartition(".")
            labels.append(Label(label, _SPELLED_OUT.get(part, part.capitalize()), (parent,) if parent else ()))
        return Taxonomy(labels)
