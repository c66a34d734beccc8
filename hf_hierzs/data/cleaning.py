"""Reading a text without its markup, signature and quoted replies. Whatever is in doubt stays.

Each step takes time in proportion to the text's length.
"""

import html
import re

from .markup import without_markup

FENCED_CODE = re.compile(r"(```(?:[^`]|`(?!``))*+```|`[^`\n]++`)")

# A line of an earlier message. ">>> " is a Python prompt and ">=" an operator.
QUOTED_LINE = re.compile(r"\s*>(?!=|>> \S*[(=]|>> import )")
ATTRIBUTION = re.compile(
    r"\s*(?:On|Am|Le|El|Il|Op) .{0,200}\b(?:wrote|schrieb.*|a écrit|escribió|ha scritto|schreef.*) ?:\s*"
)
ORIGINAL_MESSAGE = re.compile(r"\s*-{2,} ?Original Message ?-{2,}\s*", re.IGNORECASE)
FORWARDED = re.compile(r"\s*(?:-{2,} ?Forwarded message ?-{2,}|Begin forwarded message:)\s*", re.IGNORECASE)
MAIL_HEADER = re.compile(r"\s*(From|Sent|Date|To|Cc): ")
LONGEST_MARKER_LINE = 300

SIGNATURE_DELIMITER = "-- "
SIGN_OFF = re.compile(
    r"\s*(?:--|(?:many )?thanks(?: again| in advance)?|thank you|cheers|best|best wishes|(?:yours )?sincerely"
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
LINKING_WORDS = frozenset(("of", "and", "for", "at", "the", "de", "van", "von"))
MAX_SIGNATURE_WORDS = 8

# A message of only these words points to what it quotes.
POINTING_WORDS = frozenset(
    """fyi fw fwd re hi hello hey dear all team please pls see below attached this the it that any update updates news
    on can could you help advise look take a at into handle forwarding forwarded message mail email thanks""".split()
)

# An emoji that touches a word makes the whole word unknown to a tokenizer.
EMOJI = re.compile(r" ?([\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff][\u200d\ufe0f]?) ?")
REPEATED_MARKS = re.compile(r"([!?])[!?]+")


def cleaned(text: str) -> str:
    """Return what the writer of `text` has to say. If that would be nothing, the text keeps its quotations."""
    plain = _outside_code(text)
    lines = plain.splitlines()
    own = _without_signature(_without_quotations(lines)) if len(lines) > 1 else plain
    own = DEVICE_NOTE.sub("", own) if "Sent from" in own or "Get Outlook" in own else own
    if own != plain and POINTING_WORDS.issuperset(re.findall(r"\w+", own.lower())):
        own = "\n".join(line.lstrip("> ") for line in lines)
    return _tidied(own) or text


def _outside_code(text: str) -> str:
    """Remove the markup of all but what stands in backticks."""
    if "`" not in text:
        return _unescaped(without_markup(text))
    parts = FENCED_CODE.split(text)
    return "".join(part if i % 2 else _unescaped(without_markup(part)) for i, part in enumerate(parts))


def _unescaped(text: str) -> str:
    """Spell out whole entities. `html.unescape` alone would also change "R&D&copy" and the like."""
    return re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _without_quotations(lines: list[str]) -> list[str]:
    """Leave out earlier messages. A forwarded one is what the text is about, so it loses only its header."""
    kept = []
    in_code = is_forwarded = False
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
            if not any(map(QUOTED_LINE.match, lines[i + 1 : i + 4])):
                break
        elif _is(ORIGINAL_MESSAGE, line) or (kept and _starts_mail_header(lines[i : i + 3])):
            break
        elif not QUOTED_LINE.match(line):
            kept.append(line)
    return kept


def _starts_mail_header(lines: list[str]) -> bool:
    """A trip may have "From:", "To:" and "Date:" too, so a header needs an address or a "Sent:" line."""
    names = [header[1] if (header := MAIL_HEADER.match(line)) else None for line in lines]
    return names[0] == "From" and len(names) == 3 and all(names) and ("@" in lines[0] or "Sent" in names)


def _without_signature(lines: list[str]) -> str:
    """Leave out a sign-off with the names and addresses under it, and legal notices. Sentences after it stay."""
    kept: list[str] = []
    has_body = in_signature = in_notice = False
    for line in lines:
        if has_body and line == SIGNATURE_DELIMITER:
            break
        in_notice = bool(line.strip()) and (in_notice or (has_body and bool(LEGAL_NOTICE.match(line))))
        in_signature = (has_body and _is(SIGN_OFF, line)) or (in_signature and _is_signature_line(line))
        if not (in_signature or in_notice):
            kept.append(line)
            has_body = has_body or not POINTING_WORDS.issuperset(re.findall(r"\w+", line.lower()))
    return "\n".join(kept)


def _is_signature_line(line: str) -> bool:
    """Say whether `line` is like a name, a job title, an address or a number, and not like a sentence."""
    words = [word for word in line.split() if word not in LINKING_WORDS and not re.search(r"@|www\.|://", word)]
    initials = [word[0] for word in words if word[0].isalpha()]
    is_shouted = line.isupper() and len(initials) > 2
    return len(words) <= MAX_SIGNATURE_WORDS and all(map(str.isupper, initials)) and not is_shouted and "?" not in line


def _is(marker: re.Pattern[str], line: str) -> bool:
    return len(line) <= LONGEST_MARKER_LINE and marker.fullmatch(line) is not None


def _tidied(text: str) -> str:
    """Part emoji from words, and drop the runs of punctuation that would outweigh a short text's words."""
    if not text.isascii():
        text = EMOJI.sub(r" \1 ", text)
    text = REPEATED_MARKS.sub(r"\1", text).strip()
    return text.rstrip(".… ") if text.endswith(("..", "…")) else text
