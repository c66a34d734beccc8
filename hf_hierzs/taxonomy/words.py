"""What a piece of text looks like: a code, a sentence, another spelling of a name."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")
_BREAK = re.compile(r"[^\S ]\s*")
_CODE = re.compile(r"(?=.*\d)(?:[A-Za-z]+:)?(?:[A-Z\d._/:-]+|[a-z]{1,3}[_-]?[\d._-]+[a-z]?)|\w+://\S+")
_TOTAL = re.compile(r"(?:(?:grand )?totals?|totaa?le?|(?:ins)?gesamt|(?:gesamt)?summe|итого|合计|合計):?")
_CATCH_ALL = re.compile(
    r"(?:all |everything )?(?:others?|else|misc|miscellaneous|general|various|unknown|uncategori[sz]ed|unspecified"
    r"|unclassified|none of the above|sonstiges?|andere|allgemein|autres?|divers|otr[oa]s|varios|outros|altro|overig)"
)


def tidy(value: object) -> str:
    """Return `value` as one trimmed line in NFC. None and NaN are blank, and 12.0 is "12"."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if not text.isprintable():
        text = _BREAK.sub(" ", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", text.strip())


def loose(text: str) -> str:
    """Return a key shared by spellings that differ only in case, width, spacing or a final period."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def whole_number(text: str) -> str:
    """Return `3237` for `3237.0`, as pandas saves a column of ids with blanks in it, and other text as it is."""
    return match[1] if (match := re.fullmatch(r"(\d+)[.,]0+", text)) else text


def usual_spelling(spellings: Counter[str]) -> str:
    """Return the commonest spelling; among equals, the one that looks least like a slip."""
    return max(spellings, key=lambda s: (spellings[s], not (s.islower() or s.isupper()), -len(s.encode())))


def is_code(text: str) -> bool:
    """Tell whether `text` is like `C151`, `01.1` or a URI: nothing a language model could read."""
    return _CODE.fullmatch(text) is not None


def is_sentence(text: str) -> bool:
    """Tell whether `text` reads as a description rather than a name."""
    words = text.split()
    return len(words) > 7 or (len(words) > 3 and sum(word.islower() for word in words) > 2) or text.endswith("。")


def is_catch_all(name: str) -> bool:
    return _CATCH_ALL.fullmatch(loose(name)) is not None


def is_total(text: str) -> bool:
    return len(text) < 20 and _TOTAL.fullmatch(loose(text)) is not None


def mostly(flags: Iterable[object], share: float = 0.5) -> bool:
    """Tell whether more than `share` of `flags` are true. With no flags the answer is no."""
    counts = Counter(map(bool, flags))
    return counts[True] > share * counts.total()
