"""The words of HTML and of Markdown links.

A parser would take `List<String>` or `<me@example.com>` for tags, so it is shown only HTML's own.
"""

import html
import re
from html.parser import HTMLParser

BLOCK_TAGS = """p div br hr li ul ol dl dt dd tr table thead tbody tfoot h1 h2 h3 h4 h5 h6 pre section article header
footer main center html body figure figcaption title nav aside caption form label button details summary""".split()
CELL_TAGS = ("td", "th")
INLINE_TAGS = """a b i u s em strong span font small big sub sup code tt mark abbr cite del ins strike kbd wbr col
colgroup img input meta link o:p""".split()
UNREAD_TAGS = ("script", "style", "head")
QUOTATION_TAG = "blockquote"

_NAMES = "|".join([*BLOCK_TAGS, *CELL_TAGS, *INLINE_TAGS, *UNREAD_TAGS, QUOTATION_TAG])
NOT_A_TAG = re.compile(
    rf"<(?!/?(?:{_NAMES}|!doctype)(?:\s[^<>]*+|/)?>|!--(?:(?!-->|<!--).)*+-->)", re.IGNORECASE | re.DOTALL
)
LAYOUT_TAG = re.compile(rf"</?(?:{'|'.join(BLOCK_TAGS)}|span)(?:\s[^<>]*+|/)?>", re.IGNORECASE)
MARKDOWN_LINK = re.compile(r"!?\[([^\[\]\n]*+)\]\(https?://[^\s()\[\]]++\)")


def without_markup(text: str) -> str:
    """Return the words of `text`, a line for each block. A quotation's lines start with ">", as in plain mail."""
    if "](" in text:
        text = MARKDOWN_LINK.sub(r"\1", text)
    if "<" not in text:
        return text
    reader = _Reader()
    reader.feed(NOT_A_TAG.sub("&lt;", text.replace("&", "&amp;")))
    reader.close()
    return "".join(reader.pieces) if reader.is_html else text


def is_only_layout(text: str) -> bool:
    """Say whether `text` is what an editor saves for an empty field, such as `<p><br></p>`."""
    return not html.unescape(LAYOUT_TAG.sub("", text)).strip()


class _Reader(HTMLParser):
    CDATA_CONTENT_ELEMENTS = ()  # type: ignore[assignment, misc]

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        # A text about HTML may name a tag, as in "centre a <div>". A text in HTML closes some, or gives attributes.
        self.is_html = False
        self.quotations = 0
        # Their content is dropped when they close, so one that never does hides nothing.
        self.unread_from: dict[str, int] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if any(value is None and name not in ("nowrap", "hidden") for name, value in attrs):
            self.handle_data(html.unescape(self.get_starttag_text() or ""))  # as in "a <b and c> d"
            return
        self.is_html |= bool(attrs) or tag == "br"
        if tag in UNREAD_TAGS:
            self.unread_from.setdefault(tag, len(self.pieces))
        self.quotations += tag == QUOTATION_TAG
        self._separate(tag)

    def handle_endtag(self, tag: str) -> None:
        self.is_html = True
        del self.pieces[self.unread_from.pop(tag, len(self.pieces)) :]
        self.quotations = max(0, self.quotations - (tag == QUOTATION_TAG))
        self._separate(tag)

    handle_startendtag = handle_starttag

    def handle_comment(self, data: str) -> None:
        self.is_html = True

    handle_decl = handle_comment  # type: ignore[assignment]

    def handle_data(self, data: str) -> None:
        self.pieces.append(data.replace("\n", "\n> ") if self.quotations else data)

    def _separate(self, tag: str) -> None:
        if tag in BLOCK_TAGS or tag == QUOTATION_TAG:
            self.handle_data("\n")
        elif tag in CELL_TAGS:
            self.handle_data(" ")
