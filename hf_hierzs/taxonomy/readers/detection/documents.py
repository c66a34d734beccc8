"""Parsing JSON, JSON Lines and YAML into plain objects that know their line."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from ....files.records import json_values
from ...graph import MAX_DEPTH, MAX_LABELS
from ...messages import refusal
from ..entries import check_count
from ..vocabulary import read_header
from .records import Placed

# A label nested by `children` takes a mapping and a list, and a document may have a few wrappers.
_MAX_NESTING = 2 * MAX_DEPTH + 8
_TOO_DEEP = f"The labels are nested more than {MAX_DEPTH} levels deep, which is the limit."
_BRACKETS = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|[{}\[\]\n]')
_YAML_OPENER = re.compile(r"[^#\n]*?\S:(?:\s*(?:#.*)?|\s+[\[{&|>].*)|\s*- +(?:name|id|label|title): .*")
_YAML_LINE = re.compile(r"\s*(?:-\s.*|---|\.\.\.|.*\S:(?:\s.*)?)")


def _mapping(pairs: Iterable[tuple[str, Any]], line: int) -> Placed:
    mapping = Placed((), line)
    for key, value in pairs:
        if key in mapping:
            raise refusal(f"{key!r} is a key twice in one mapping, so one would be lost. Merge the two.", line)
        mapping[key] = value
    return mapping


def parse_json(text: str) -> Any:
    """Parse one JSON value, or several in a row as a list. Raises `json.JSONDecodeError` on bad syntax."""
    lines = iter(_object_lines(text))
    decoder = json.JSONDecoder(
        object_pairs_hook=lambda pairs: _mapping(pairs, next(lines, 0)),
        parse_int=str,
        # The id 1.10 is not 1.1, but 12.0 is 12.
        parse_float=lambda number: number.removesuffix(".0"),
    )
    values = json_values(text, decoder)
    return values[0] if len(values) == 1 else values


def _object_lines(text: str) -> list[int]:
    """Return the line that each object opens on, in the order they close, which is the order they are parsed."""
    lines, opened, line, records = [], [], 1, 0
    for match in _BRACKETS.finditer(text):
        mark = text[match.start()]
        if mark == "\n":
            line += 1
        elif mark in "{[":
            opened.append(line)
            if len(opened) > _MAX_NESTING:
                raise refusal(_TOO_DEEP, line)
        elif mark in "}]" and opened:
            start = opened.pop()
            if mark == "}":
                lines.append(start)
                records += len(opened) < 2
                check_count(records - 1)
    return lines


def is_yaml(texts: list[str], suffix: str, layout: str | None) -> bool:
    """Tell YAML from a bulleted outline, which is valid YAML too but would be read as one long name."""
    opens = any(_YAML_OPENER.fullmatch(text) for text in texts if len(text) < 5000)
    if suffix in (".yaml", ".yml") or layout in ("nested", "records"):
        bullets = {len(text) - len(text.lstrip()) for text in texts if text.lstrip().startswith("- ")}
        has_keys = any(re.search(r":\s|^\s*[\[{]", text) for text in texts)
        return opens or has_keys or len(bullets) == 1
    return opens and all(_YAML_LINE.fullmatch(text) for text in texts)


def parse_yaml(text: str) -> Any:
    """Parse YAML with every scalar kept as typed, so `No` and `007` stay names. Tags build nothing."""
    try:
        events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        builder = _Builder(events)
        documents = [builder.node(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise refusal(f"This is not valid YAML: {problem}.", mark.line + 1 if mark else 0) from None
    return documents[0] if len(documents) == 1 else documents


class _Builder:
    """Builds objects from YAML events, adding up what aliases would expand to without expanding them."""

    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0
        self.aliased = 0
        self.end = 0  # the column where the last list or mapping ended

    def node(self, event: Any, depth: int, key: str | None = None) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line)
        if depth > _MAX_NESTING:
            raise refusal(_TOO_DEEP, line)
        if event.tag and not re.fullmatch(r"!|tag:yaml.org,2002:\w+", event.tag):
            raise refusal(f"The YAML tag {event.tag!r} is not read. Remove it, or put the name in quotes.", line)
        start = self.size
        self.size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value) // 20
            value = _scalar(event, key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.node(item, depth + 1) for item in self._members()]
        else:
            value = self._pairs(depth, line)
            # To YAML, `{x}` is a mapping with one empty key.
            if event.flow_style and len(value) == 1 and self.end - event.start_mark.column == len(*value) + 2:
                value = "{" + "".join(value) + "}"
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - start
        return value

    def _members(self) -> Iterator[Any]:
        event: Any
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event
        self.end = event.end_mark.column if event.end_mark else 0

    def _pairs(self, depth: int, line: int) -> Placed:
        pairs = []
        for event in self._members():
            key = self.node(event, depth + 1)
            if not isinstance(key, str):
                raise refusal("A key here is not text. Put quotes round a name that has brackets.", line)
            pairs.append((key, self.node(next(self.events), depth + 1, key)))
        mapping = _mapping(pairs, line)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise refusal("`<<` merges mappings only.", line)
            mapping.update({key: value for key, value in defaults.items() if key not in mapping})
        return mapping

    def _alias(self, anchor: str, line: int) -> Any:
        if anchor not in self.anchors:
            raise refusal(f"The alias *{anchor} is inside its own anchor (a cycle), or has no anchor before it.", line)
        value, size = self.anchors[anchor]
        self.size += size
        self.aliased += size
        if self.aliased > MAX_LABELS:
            raise refusal(f"With *{anchor}, aliases expand to more than {MAX_LABELS:,} items, the limit.", line)
        return value


def _scalar(event: Any, key: str | None) -> str | None:
    if event.style:
        return event.value
    kind = read_header(key).kind if key else ""
    if event.end_mark.line > event.start_mark.line and kind not in ("description", "name"):
        raise refusal(
            f"YAML joins these lines into the one name {event.value[:80]!r}. "
            "End a parent with ':' and start each child with '- ', or use the layout 'outline'.",
            event.start_mark.line + 1,
        )
    is_null = key is not None and event.value in ("~", "null", "Null", "NULL") and kind not in ("id", "name")
    return None if is_null else event.value
