"""Gold labels as people spell them in a cell."""

import ast
import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..files.cells import FILLERS, NO, YES, as_text, is_blank, unguarded
from ..taxonomy import SEPARATOR, Taxonomy

_LIST_SEPARATORS = ("\n", "\t", ";", "|", ",")
_PATH_SEPARATORS = (">>", "->", ">", "::", "→", "»", "›", "/", "\\", ":")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PRINTED_LIST = re.compile(rf"[\[({{]\s*(?:(?:{_QUOTED})[\s,]*)*[\])}}]")
_DECODER = json.JSONDecoder(parse_float=str)
_URIS = re.compile(r"(?:<\w+:[^<>\s]+>\s*)+")  # as Annif writes them
# How a cell says whether the label that heads its column applies.
FLAGS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
_MAX_PIECES = 12  # the most separators that one label's own name or path is taken to hold

# What one mention could mean: its text, and the ids that fit it.
Mention = tuple[str, list[str]]


def list_items(cell: Any) -> list[Any] | None:
    """Return the items of a list, of a JSON list, or of one as Python or NumPy prints it; else None.

    Fractions in a text stay text, since the id 1.10 is not 1.1.
    """
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, list | tuple | set | frozenset):
        items = sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell
        return [item for item in items if not is_blank(item)]
    if isinstance(cell, dict):
        return [cell]
    if not isinstance(cell, str) or not cell.strip().startswith(("[", "(", "{")):
        return None
    with suppress(ValueError, RecursionError):
        return list_items(_DECODER.decode(cell))
    with suppress(ValueError, SyntaxError):
        if _PRINTED_LIST.fullmatch(cell.strip()):
            return list_items([ast.literal_eval(item) for item in re.findall(_QUOTED, cell)])
    return None


def _tidy(text: str) -> str:
    """Undo what typing and pasting do to a name: decomposed accents, full-width letters, odd or doubled spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


class GoldReader:
    """Turns cells into label ids, and remembers each spelling. An unknown or ambiguous label is a ValueError."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self.hints = True  # whether an error names the nearest label, which is slow to find
        self._seen: dict[str, list[Mention]] = {}
        self._paths: dict[tuple[str, ...], list[list[str]]] = {}

    def cell(self, *cells: Any) -> list[str]:
        """Return the ids named by one row's cells: lists, JSON strings, delimited cells, paths or single labels."""
        mentions = [mention for cell in cells for mention in self._mentions(cell)]
        ids = [found[0] for _, found in mentions if len(found) == 1]
        for text, found in mentions:
            if len(found) != 1:
                # In `Billing, Other`, the parent says which `Other` is meant.
                under = [label for label in found if set(self.taxonomy[label].parents).intersection(ids)]
                ids.append(under[0] if len(under) == 1 else self._refuse(text, found))
        return list(dict.fromkeys(ids))

    def known(self, cell: Any) -> list[str]:
        """Return the ids that `cell` names, or none if any of its labels is unknown."""
        mentions = [] if self._twins(cell) else self._mentions(cell)
        return [found[0] for _, found in mentions] if all(found for _, found in mentions) else []

    def levels(self, cells: Sequence[Any]) -> list[str] | None:
        """Return the ids along the path that one cell a level spells, or None if the cells are not one path."""
        steps = [as_text(cell).strip() for cell in cells if not self.is_missing(cell)]
        if any(map(self._twins, cells)):
            return None
        if (key := tuple(steps)) not in self._paths:
            self._paths[key] = self._chains(steps) if steps else [[]]
        chains = self._paths[key]
        return chains[0] if len(chains) == 1 else None

    def is_missing(self, cell: Any) -> bool:
        """Say whether `cell` is blank, or is a filler such as `-` or `NULL` and no label is called that."""
        is_filler = isinstance(cell, str) and cell.strip() in FILLERS
        return is_blank(cell) or (is_filler and not self.taxonomy.matches(cell))

    def _twins(self, cell: Any) -> list[str]:
        """Return the ids, such as 1.1 and 1.10, that a cell holding a number cannot tell apart; else nothing."""
        if not isinstance(cell, float) or cell.is_integer():
            return []
        ids = [text for zeros in ("", "0", "00") if (text := f"{cell}{zeros}") in self.taxonomy]
        return ids if len(ids) > 1 else []

    def _mentions(self, cell: Any) -> list[Mention]:
        if isinstance(cell, str):
            if cell not in self._seen:
                self._seen[cell] = [] if self.is_missing(cell) else self._parse(cell)
            return self._seen[cell]
        if twins := self._twins(cell):
            raise ValueError(f"The number {cell} could be any of {', '.join(map(repr, twins))}. Save the ids as text.")
        if (items := list_items(cell)) is None:
            return self._mentions(as_text(cell))
        mentions = []
        for item in items:
            if isinstance(item, dict) and isinstance(chosen := item.get("taxonomy", item.get("choices")), list):
                mentions += self._mentions(chosen)  # as Label Studio exports them
                continue
            if isinstance(item, dict):
                item = item.get("id", item.get("name", item))
            steps = None if isinstance(item, str) else list_items(item)  # a list in a list is a path
            text = as_text(item) if steps is None else SEPARATOR.join(map(as_text, steps))
            mentions += self._mentions(item) if isinstance(item, float) else [(text, self._one(text))]
        return mentions

    def _parse(self, text: str) -> list[Mention]:
        if found := self._one(text):
            return [(text, found)]
        if (items := list_items(text)) is not None:
            return self._mentions(items)
        text = text.strip()
        if _URIS.fullmatch(text):
            return [(uri, self._one(uri)) for uri in re.findall("<([^<>]+)>", text)]
        if text.startswith("[") and text.endswith("]"):
            text = text[1:-1]
        splits = [self._split(text, separator) for separator in _LIST_SEPARATORS if separator in text]
        if not splits:
            return [(text, self._one(text))]
        best = max(splits, key=lambda mentions: sum(bool(ids) for _, ids in mentions) / max(len(mentions), 1))
        return best if any(ids for _, ids in best) or not best else [(text, [])]

    def _split(self, text: str, separator: str) -> list[Mention]:
        """Cut at `separator`, keeping together the longest run of pieces that is a label: `Food, Drink, Toys`."""
        pieces = text.split(separator)
        mentions: list[Mention] = []
        start = 0
        while start < len(pieces):
            for end in range(min(len(pieces), start + _MAX_PIECES), start, -1):
                joined = separator.join(pieces[start:end]).strip()
                if found := self._one(joined):
                    break
            if joined:
                mentions.append((joined, found))
            start = end
        return mentions

    def _one(self, text: str) -> list[str]:
        """Return the ids that `text` could mean as a single label."""
        # CSV output has an apostrophe before a label such as "-B", so that a spreadsheet does not run it.
        for spelling in dict.fromkeys([text, _tidy(text), unguarded(text)]):
            if found := self.taxonomy.matches(spelling):
                return found
        # fastText's labels have no spaces.
        if found := self.taxonomy.matches(re.sub(r"(?<=[^\W\d])[_-](?=[^\W\d])", " ", text)):
            return found
        for separator in _PATH_SEPARATORS:
            steps = [step.strip() for step in text.split(separator) if step.strip()]
            if separator in text and steps and (chains := self._chains(steps)):
                return [chain[-1] for chain in chains]
        return []

    def _chains(self, steps: list[str]) -> list[list[str]]:
        """Return a chain of ids for each label that `steps` lead down to; each step is an id or a name."""
        taxonomy = self.taxonomy
        first = taxonomy.matches(steps[0]) or taxonomy.matches(_tidy(steps[0]))
        chains = {taxonomy.index[label]: [label] for label in first}
        for step in steps[1:]:
            meant, name = set(taxonomy.matches(step)), _tidy(step).casefold()
            below = {
                child: [*chain, taxonomy.ids[child]] for i, chain in chains.items() for child in taxonomy.children[i]
            }
            fits = [
                i for i in (*below, *chains) if taxonomy.ids[i] in meant or _tidy(taxonomy.names[i]).casefold() == name
            ]
            # Tables often pad a short path by repeating its last step.
            chains = {i: below[i] for i in fits if i in below} or {i: chains[i] for i in fits}
        return list(chains.values())

    def _refuse(self, text: str, found: list[str]) -> str:
        if found:
            raise ValueError(
                f"The label {text!r} could be any of {', '.join(map(repr, found[:10]))}. "
                "Name it by its id or its whole path."
            )
        if self.hints:
            return self.taxonomy.resolve(text[:300])
        raise ValueError(f"The label {text[:300]!r} is not in the taxonomy.")


def check_spelling(cells: Sequence[Any], taxonomy: Taxonomy, where: str) -> None:
    """Refuse a column whose cells name labels, but more likely mean something else. `cells` are its first ones."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    split = [text for text in texts if re.fullmatch(r"\d+,\d+", text) and text not in taxonomy]
    # A column that writes some id with its dot uses commas for lists.
    if not any("." in text for text in texts) and (dotted := [t for t in split if t.replace(",", ".") in taxonomy]):
        raise ValueError(
            f"{where} has {dotted[0]!r}, which could be the id {dotted[0].replace(',', '.')!r} with a decimal comma, "
            "or two ids. Save the ids as text, with their dots, or separate several ids with ';'."
        )
    lists = [items for cell in cells if (items := _written_items(cell))]
    is_flags = all(item.lower() in FLAGS for items in lists for item in items)
    # A list of labels names none twice.
    has_repeats = any(len(set(items)) < len(items) for items in lists) and not any(text in taxonomy for text in texts)
    if is_flags and has_repeats and len(set(map(len, lists))) == 1:
        raise ValueError(
            f"{where} holds lists of 0 and 1, such as [{', '.join(lists[0][:8])}], which do not say which label each "
            "place stands for. List each row's labels by id or name, or give each label a column of 0 and 1 "
            "under its name."
        )


def _written_items(cell: Any) -> list[str]:
    """Return the items of a list, or of a cell such as `0,1,0` or `[0 1 0]`."""
    items = list_items(cell)
    return re.findall(r"[^\s,;|\[\]]+", as_text(cell)) if items is None else list(map(as_text, items))
