"""SKOS thesauri and OWL class trees, in RDF/XML, Turtle, N-Triples or JSON-LD.

Nothing that a file points to is ever opened: external entities and remote contexts are refused before parsing.
"""

import json
import logging
import re
from collections import Counter, defaultdict
from typing import Any
from xml.parsers import expat

from ....files.extras import require
from ....files.records import json_values
from ...messages import refusal
from ...words import tidy
from ..entries import Entry
from ..table import LabelTable
from ..vocabulary import is_retired, language_order, language_tag

SKOS = "http://www.w3.org/2004/02/skos/core#"
_XL = "http://www.w3.org/2008/05/skos-xl#"
_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_OWL = "http://www.w3.org/2002/07/owl#"
_OBO = "http://www.geneontology.org/formats/oboInOwl#"
_XKOS = "http://rdf-vocabulary.ddialliance.org/xkos#"
_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_VALUE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#value"
_STATUS = "http://publications.europa.eu/ontology/euvoc#status"
_NAMES = (SKOS + "prefLabel", _XL + "prefLabel", _RDFS + "label", "http://purl.org/dc/terms/title")
_IAO_DEFINITION = "http://purl.obolibrary.org/obo/IAO_0000115"
_DESCRIPTIONS = (SKOS + "definition", _IAO_DEFINITION, _OBO + "hasDefinition", SKOS + "scopeNote")
_NOTES = {"examples": (_XKOS + "coreContentNote", _XKOS + "inclusionNote"), "exclusions": (_XKOS + "exclusionNote",)}
_SYNONYMS = (SKOS + "altLabel", _XL + "altLabel", _OBO + "hasExactSynonym")
# Relative ids are resolved against this and then lose it again, so they do not depend on where the file lies.
_BASE = "http://relative.invalid/"
_MAX_ENTITY = 300
_SUBJECT = re.compile(r"""(?:about=|ID=|"@?id"\s*:\s*)["']([^"']+)["']|^<([^>\s]+)>\s|^([\w-]*:[^\s;,]+)""")


def read_skos(table: LabelTable) -> list[Entry]:
    text, syntax = table.content
    facts = _Facts(_parse(text, syntax))
    types = facts.objects[_TYPE]
    containers = {SKOS + "ConceptScheme", SKOS + "Collection", SKOS + "OrderedCollection"}
    outside = {node for node, kinds in types.items() if containers.intersection(map(str, kinds))} | {_OWL + "Thing"}
    outside |= {node for node in types if node.startswith((_OWL, _RDFS))}  # the vocabulary's own classes
    ancestors = facts.links(SKOS + "broaderTransitive", SKOS + "narrowerTransitive")
    parents = facts.links(SKOS + "broader", SKOS + "narrower") or _nearest(ancestors)
    concepts = facts.of_type(SKOS + "Concept") | facts.objects[SKOS + "narrower"].keys() | parents.keys()
    if concepts:
        concepts |= {node for node in facts.objects[SKOS + "prefLabel"] if node not in types}
    else:
        concepts = facts.of_type(_OWL + "Class") | facts.of_type(_RDFS + "Class")
        concepts -= facts.blank
        for node, above in facts.objects[_RDFS + "subClassOf"].items():
            parents[node] = [str(parent) for parent in above if str(parent) not in facts.blank]
    if not concepts:
        raise refusal("This RDF has no skos:Concept and no owl:Class, so the taxonomy is empty.")
    tags = Counter(tag for node in concepts for name in _NAMES for tag, _ in facts.texts(node, name))
    order = language_order(sorted(tags, key=lambda tag: (-tags[tag], tag)), table.language)
    lines = _subject_lines(text)
    entries = []
    # RDF has no order, and the same graph in another syntax should give the same taxonomy.
    for row, node in enumerate(sorted(concepts - outside, key=lambda node: node.removeprefix(_BASE))):
        tag, names = facts.best(node, _NAMES, order)
        flags = facts.objects[_OWL + "deprecated"].get(node, [])
        statuses = facts.objects[_STATUS].get(node, [])
        family = tag.split("-")[0]
        synonyms = {text for p in _SYNONYMS for t, text in facts.texts(node, p) if t.split("-")[0] in (family, "")}
        name = names[0] if names else _local_name(node) if node in types else ""
        above = sorted({parent.removeprefix(_BASE) for parent in parents[node] if parent not in outside})
        entry = Entry(node.removeprefix(_BASE), name, above, lines.get(node) or lines.get(_local_name(node), 0), row)
        entry.description = " ".join(facts.best(node, _DESCRIPTIONS, [*order, ""])[1])
        entry.lists = {role: tuple(facts.best(node, notes, [*order, ""])[1]) for role, notes in _NOTES.items()}
        entry.lists["synonyms"] = tuple(sorted(synonyms))
        is_deprecated = any(str(flag).lower() in ("true", "1") for flag in flags)
        entry.retired = is_deprecated or any(is_retired("status", _local_name(str(status))) for status in statuses)
        entries.append(entry)
    return entries


def _nearest(ancestors: dict[str, list[str]]) -> dict[str, list[str]]:
    """Return each node's parents, given some or all of its ancestors: those that are not above another of them."""
    above = defaultdict(set, {node: set(others) - {node} for node, others in ancestors.items()})
    parents = {node: list(above[node].difference(*(above[other] for other in above[node]))) for node in ancestors}
    return defaultdict(list, parents)


class _Facts:
    """A graph's triples as predicate, then subject, then objects."""

    def __init__(self, graph: Any) -> None:
        self.objects: dict[str, dict[str, list[Any]]] = defaultdict(dict)
        self.blank: set[str] = set()
        # The store also holds the triples of named graphs, which JSON-LD exports use.
        for (subject, predicate, value), _ in graph.store.triples((None, None, None), None):
            self.objects[str(predicate)].setdefault(str(subject), []).append(value)
            self.blank.update(str(node) for node in (subject, value) if type(node).__name__ == "BNode")

    def of_type(self, kind: str) -> set[str]:
        return {node for node, kinds in self.objects[_TYPE].items() if kind in map(str, kinds)}

    def links(self, upward: str, downward: str) -> dict[str, list[str]]:
        """Return the nodes above each node, by a predicate and its inverse."""
        above = defaultdict(list, {node: list(map(str, others)) for node, others in self.objects[upward].items()})
        for node, below in self.objects[downward].items():
            for child in below:
                above[str(child)].append(node)
        return above

    def texts(self, node: str, predicate: str) -> list[tuple[str, str]]:
        """Return the language and text of each literal, looking inside SKOS-XL labels and notes that are nodes."""
        values = self.objects[predicate].get(node, [])
        inside = self.objects[_XL + "literalForm" if predicate.startswith(_XL) else _VALUE]
        values = [form for value in values for form in inside.get(str(value), [value])]
        return sorted((language_tag(v.language or ""), tidy(v)) for v in values if hasattr(v, "language") and tidy(v))

    def best(self, node: str, predicates: tuple[str, ...], order: list[str]) -> tuple[str, list[str]]:
        """Return the first language in `order` that has text, with the texts of its first predicate."""
        found = [self.texts(node, predicate) for predicate in predicates]
        for tag in order:
            for literals in found:
                if texts := [text for language, text in literals if language == tag]:
                    return tag, texts
        return "", []


def _parse(text: str, syntax: str) -> Any:
    if syntax == "xml":
        # The text is decoded already, so a declared encoding no longer applies.
        text = re.sub(r"\A(\s*)<\?xml[^>]*\?>", r"\1", text)
        _check_xml(text)
    elif syntax == "json-ld":
        json_values(text, json.JSONDecoder(object_hook=_check_contexts))
    graph = require("rdflib", extra="skos").Graph()
    # rdflib logs every mention of an odd URI or literal, and reads it all the same.
    logger, silence = logging.getLogger("rdflib.term"), logging.Filter("nothing")
    logger.addFilter(silence)
    try:
        graph.parse(data=text, format=syntax, publicID=_BASE)
    except Exception as error:  # each of rdflib's parsers raises its own kinds
        line = getattr(error, "lines", -1) + 1
        raise refusal(f"This is not valid RDF ({syntax}): {' '.join(str(error).split())[:300]}", line) from None
    finally:
        logger.removeFilter(silence)
    return graph


def _check_xml(text: str) -> None:
    """Allow only entities that abbreviate a short text, as ontology editors write for namespaces."""
    parser = expat.ParserCreate()

    def declared(name: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if is_parameter or value is None or "&" in value or "<" in value or len(value) > _MAX_ENTITY:
            problem = f"points to another file, holds other entities, or is over {_MAX_ENTITY} characters"
            raise refusal(f"The XML entity {name!r} {problem}, so it is never expanded.", parser.CurrentLineNumber)

    def doctype(name: str, system: str | None, *_: object) -> None:
        if system:
            raise refusal(f"The DOCTYPE's {system!r} is never opened. Remove it.", parser.CurrentLineNumber)

    parser.EntityDeclHandler = declared
    parser.StartDoctypeDeclHandler = doctype
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise refusal(f"This is not valid XML: {expat.ErrorString(error.code)}.", error.lineno) from None
    if "22-rdf-syntax-ns" not in text:
        raise refusal("This XML is not RDF. Export the taxonomy as SKOS, JSON or a table.")


def _check_contexts(node: dict[str, Any]) -> dict[str, Any]:
    for contexts in (node.get("@context"), node.get("@import")):
        for context in contexts if isinstance(contexts, list) else [contexts]:
            if isinstance(context, str | list):
                raise refusal(f"The JSON-LD context {context!r} is another document, which is never fetched. Paste it.")
    return node


def _local_name(uri: str) -> str:
    return re.split(r"[/#:;]", uri.rstrip("/"))[-1]


def _subject_lines(text: str) -> dict[str, int]:
    """Return the first line that seems to describe each id, for messages; rdflib keeps no positions."""
    lines: dict[str, int] = {}
    for line, content in enumerate(text.split("\n"), start=1):
        if match := _SUBJECT.search(content):
            subject = match[1] or match[2] or match[3]
            lines.setdefault(subject, line)
            lines.setdefault(_local_name(subject), line)
    return lines
