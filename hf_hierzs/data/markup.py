"""The words of HTML and of Markdown links.

A parser would take `List<String>` or `a <b and c> d` for tags, so only HTML's own tags, with proper attributes, count.
"""

import html
import re

BLOCK_TAGS = """p div br hr li ul ol dl dt dd tr table thead tbody tfoot h1 h2 h3 h4 h5 h6 pre section article header
footer main center html body figure figcaption title nav aside caption form label button details summary""".split()
CELL_TAGS = ("td", "th")
INLINE_TAGS = """a b i u s em strong span font small big sub sup code tt mark abbr cite del ins strike kbd wbr col
colgroup img input meta link o:p""".split()
UNREAD_TAGS = ("script", "style", "head")
QUOTATION_TAG = "blockquote"

_NAMES = "|".join([*BLOCK_TAGS, *CELL_TAGS, *INLINE_TAGS, *UNREAD_TAGS, QUOTATION_TAG])
_ATTRIBUTE = r"""\s++(?:[\w:-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)|nowrap|hidden)"""
TAG = re.compile(
    rf"<(?P<closing>/?)(?P<name>{_NAMES})(?P<attributes>(?:{_ATTRIBUTE})*+)\s*+/?>"
    r"|<!doctype[^<>]*+>|<!--(?:(?!-->|<!--).)*+-->",
    re.IGNORECASE | re.DOTALL,
)
MARKDOWN_LINK = re.compile(r"!?\[([^\[\]\n]*+)\]\(https?://[^\s()\[\]]++\)")


def without_markup(text: str) -> str:
    """Return the words of `text`, a line for each block. A quotation's lines start with ">", as in plain mail."""
    if "](" in text:
        text = MARKDOWN_LINK.sub(r"\1", text)
    tags = list(TAG.finditer(text)) if "<" in text else []
    if not any(map(_shows_html, tags)):
        return text
    pieces = []
    position = quotations = 0
    unread = None
    for tag in tags:
        name = (tag["name"] or "").lower()
        if unread is None:
            pieces.append(_quoted(text[position : tag.start()], quotations))
        position = tag.end()
        if unread is not None:
            unread = None if name == unread and tag["closing"] else unread
        elif name in UNREAD_TAGS and not tag["closing"]:
            unread, unread_from = name, position
        elif name == QUOTATION_TAG:
            quotations = max(0, quotations + (-1 if tag["closing"] else 1))
            pieces.append(_quoted("\n", quotations))
        elif name in BLOCK_TAGS:
            pieces.append(_quoted("\n", quotations))
        elif name in CELL_TAGS:
            pieces.append(" ")
    # A tag that was never closed hides nothing.
    pieces.append(text[position if unread is None else unread_from :])
    return "".join(pieces)


def is_only_layout(text: str) -> bool:
    """Say whether `text` is what an editor saves for an empty field, such as `<p><br></p>`."""
    rest = TAG.sub(lambda tag: "" if (tag["name"] or "").lower() in (*BLOCK_TAGS, "span") else tag[0], text)
    return not html.unescape(rest).strip()


def _shows_html(tag: re.Match[str]) -> bool:
    """A text about HTML may name a tag, as in "centre a <div>". A text in HTML closes some, or gives attributes."""
    return bool(tag["closing"] or tag["attributes"]) or (tag["name"] or "").lower() in ("br", "")


def _quoted(text: str, quotations: int) -> str:
    return text.replace("\n", "\n> ") if quotations else text
