"""Reading a text without its markup, signature and quoted replies. Whatever is in doubt stays.

Each step takes time in proportion to the text's length.
"""

import html
import re
from collections.abc import Callable
from html.entities import html5

from .document import Document, map_fields
from .markup import is_only_layout, without_markup

FENCED_CODE = re.compile(r"(```(?:[^`]|`(?!``))*+```|`[^`\n]++`)")

# A line of an earlier message. ">>> " is a Python prompt, ">=" and ">5" compare, and ">:(" is a face.
QUOTED_LINE = re.compile(r"\s*>(?![=\d:_$£€]|>> \S* ?[(=]|>> import |>> from \S+ import )")
# A line that ends in a colon leads into an earlier message if it has an address, a year, a time or such a verb.
CITING = re.compile(r"@|\b(?:19|20)\d\d\b|\d:\d\d|\b(?:wrote|writes|schrieb|écrit|escribió|scritto|schreef)\b")
ATTRIBUTION = re.compile(
    r"\s*(?:On|Am|Le|El|Il|Op) .{0,200}\b(?:wrote|schrieb.*|a écrit|escribió|ha scritto|schreef.*) ?:\s*"
)
ORIGINAL_MESSAGE = re.compile(r"\s*-{2,} ?Original Message ?-{2,}\s*", re.IGNORECASE)
FORWARDED = re.compile(r"\s*(?:-{2,} ?Forwarded message ?-{2,}|Begin forwarded message:)\s*", re.IGNORECASE)
MAIL_HEADER = re.compile(r"\s*(From|Sent|Date|To|Cc): ")
# Any field of a header, a line that continues one, or a blank line.
HEADER_FIELD = re.compile(r"[A-Z][\w-]*+:(?: |$)|\s|$")
LONGEST_MARKER_LINE = 300

SIGNATURE_DELIMITER = "-- "
SIGN_OFF = re.compile(
    r"\s*(?:(?:many )?thanks(?: again| in advance)?|thank you|cheers|best|best wishes|(?:yours )?sincerely"
    r"|(?:(?:best|kind|warm) )?regards|mit freundlichen grüßen|viele grüße|cordialement|saludos)[,.!]?\s*",
    re.IGNORECASE,
)
DEVICE_NOTE = re.compile(
    r"(?:^|(?<=[.!?] ))(?:Sent from (?:my )?(?:iPhone|iPad|Android|Samsung|Galaxy|BlackBerry|Huawei|Pixel|phone|mobile"
    r"|Outlook|Yahoo Mail|Mail)(?: (?:for|[A-Z\d]\w*|(?:smart)?phone|device)){0,4}|Get Outlook for \w+)\.?[ \t]*$",
    re.MULTILINE,
)
LEGAL_NOTICE = re.compile(
    r"\s*(?:confidentiality notice|this (?:e-?mail|message)\b.{0,80}\b(?:confidential|privileged)\b.{0,200}\bintended)",
    re.IGNORECASE,
)
ADDRESS = re.compile(r"@|www\.|://")
LINKING_WORDS = frozenset(("of", "and", "for", "at", "the", "de", "van", "von"))
MAX_SIGNATURE_WORDS = 8

# A message of only these words points to what it quotes.
POINTING_WORDS = frozenset(
    """fyi fw fwd re hi hello hey dear all team please pls see below attached this the it that any update updates news
    on can could you help advise look take a at into handle forwarding forwarded message mail email thanks""".split()
)

# An emoji that touches a word makes the whole word unknown to a tokenizer.
EMOJI = re.compile(r" ?([\u231a-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff][\u200d\ufe0f]?) ?")
REPEATED_MARKS = re.compile(r"([!?])[!?]+")
# A single line is changed only if it has one of these, or an emoji.
CLUTTER = ("<", "&", "](", "!!", "??", "!?", "?!", "..", "…", "Sent from", "Get Outlook")


def cleaned(text: str, joined: bool = False) -> str:
    """Return what the writer of `text` has to say. A document keeps its fields, each cleaned alone.

    With `joined`, the string that it is as a whole is cleaned as one text.
    """
    result = map_fields(_cleaned, text)
    if joined and isinstance(result, Document):
        return Document(result.fields, _cleaned(str(text)))
    return result


def _cleaned(text: str) -> str:
    """If nothing would be left of it, the text keeps its quotations."""
    if _is_plain(text):
        return text.strip()
    plain = _outside_code(text, _without_html)
    if not plain.strip() and is_only_layout(text):
        return ""
    lines = plain.splitlines()
    own = _without_signature(_without_quotations(lines)) if len(lines) > 1 else plain
    own = DEVICE_NOTE.sub("", own) if "Sent from" in own or "Get Outlook" in own else own
    if own != plain and POINTING_WORDS.issuperset(re.findall(r"\w+", own.lower())):
        own = "\n".join(line.lstrip("> ") for line in lines)
    return _tidied(own) or text


def _is_plain(text: str) -> bool:
    """Say quickly whether `text` is one line that no step would change."""
    if not text.isprintable() or any(map(text.__contains__, CLUTTER)):
        return False
    return text.isascii() or EMOJI.search(text) is None


def _outside_code(text: str, change: Callable[[str], str]) -> str:
    """Apply `change` to all but what stands in backticks."""
    if "`" not in text:
        return change(text)
    return "".join(part if i % 2 else change(part) for i, part in enumerate(FENCED_CODE.split(text)))


def _without_html(text: str) -> str:
    text = without_markup(text)
    return re.sub(r"&(#?\w{1,8};)", _spelled_out, text) if "&" in text else text


def _spelled_out(entity: re.Match[str]) -> str:
    """Only whole entities count. `html.unescape` alone would also change "R&D&copy" and "&region;"."""
    return html.unescape(entity[0]) if entity[1].startswith("#") else html5.get(entity[1], entity[0])


def _without_quotations(lines: list[str]) -> list[str]:
    """Leave out earlier messages. A forwarded one is what the text is about, so it loses only its header.

    A quotation that the writer leads into, as with "I get this error:", stays too.
    """
    kept = []
    in_code = is_forwarded = is_introduced = has_body = False
    for i, line in enumerate(lines):
        in_code ^= line.count("```") % 2 == 1
        if in_code:
            kept.append(line)
        elif _is(FORWARDED, line):
            is_forwarded = True
        elif is_forwarded:
            if not MAIL_HEADER.match(line.lstrip(">")):
                kept.append(line.lstrip("> "))
        elif _is(ATTRIBUTION, line):
            # Where the earlier message is marked line by line, the reply may go on below it.
            is_introduced = False
            if any(map(QUOTED_LINE.match, lines[i + 1 : i + 4])):
                continue
            # A mail program gives a date, and "On the form I wrote:" does not.
            if any(map(str.isdigit, line)):
                break
            kept.append(line)
        elif _is(ORIGINAL_MESSAGE, line) or (has_body and _starts_mail_header(lines[i : i + 3])):
            break
        elif not QUOTED_LINE.match(line):
            kept.append(line)
            # Until there is a body, a header is the mail's own.
            has_body = has_body or not HEADER_FIELD.match(line)
            if line.strip():
                is_introduced = line.rstrip().endswith(":") and not CITING.search(line)
        elif is_introduced:
            kept.append(line.lstrip("> "))
    return kept


def _starts_mail_header(lines: list[str]) -> bool:
    """A trip may have "From:", "To:" and "Date:" too, so a header needs an address or a "Sent:" line."""
    names = [header[1] if (header := MAIL_HEADER.match(line)) else None for line in lines]
    return names[0] == "From" and len(names) == 3 and all(names) and ("@" in lines[0] or "Sent" in names)


def _without_signature(lines: list[str]) -> str:
    """Leave out a sign-off with the names and addresses under it, and legal notices. Sentences after it stay."""
    kept: list[str] = []
    has_body = has_sentence = in_code = in_signature = in_notice = False
    has_dashes = any(line.strip() == "--" for line in lines)
    for line in lines:
        in_code ^= line.count("```") % 2 == 1
        if in_code:
            kept.append(line)
            continue
        if has_body and line == SIGNATURE_DELIMITER:
            break
        in_notice = bool(line.strip()) and (in_notice or (has_body and bool(LEGAL_NOTICE.match(line))))
        # Two dashes also part the fields of a product or an address, which look like a signature's lines.
        signs_off = _is(SIGN_OFF, line) or (has_sentence and line.strip() == "--")
        in_signature = (has_body and signs_off) or (in_signature and _is_signature_line(line))
        if not (in_signature or in_notice):
            kept.append(line)
            has_body = has_body or not POINTING_WORDS.issuperset(re.findall(r"\w+", line.lower()))
            has_sentence = has_sentence or (has_dashes and not _is_signature_line(line))
    return "\n".join(kept)


def _is_signature_line(line: str) -> bool:
    """Say whether `line` is like a name, a job title, an address or a number, and not like a sentence."""
    if len(line) > LONGEST_MARKER_LINE:
        return False
    words = [word for word in line.split() if word not in LINKING_WORDS and not ADDRESS.search(word)]
    initials = [word[0] for word in words if word[0].isalpha()]
    is_shouted = line.isupper() and len(initials) > 2
    return len(words) <= MAX_SIGNATURE_WORDS and all(map(str.isupper, initials)) and not is_shouted and "?" not in line


def _is(marker: re.Pattern[str], line: str) -> bool:
    return len(line) <= LONGEST_MARKER_LINE and marker.fullmatch(line) is not None


def _tidied(text: str) -> str:
    """Part emoji from words, and drop the runs of punctuation that would outweigh a short text's words."""
    if not text.isascii():
        text = EMOJI.sub(r" \1 ", text)
    text = _outside_code(text, lambda prose: REPEATED_MARKS.sub(r"\1", prose)).strip()
    return text.rstrip(".… ") if text.endswith(("..", "…")) else text
