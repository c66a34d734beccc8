"""What the review page is told of the taxonomy, of a text, and of the answers."""

from pathlib import Path
from typing import Any

from ..analysis import audit
from ..analysis.rows import FEWEST_ROWS
from ..classifier import Classifier
from ..files.cells import as_text
from ..taxonomy.display import code_of
from ..text.document import fields_in
from ..text.words import folded
from .answers import Row
from .session import RECHECKED, Question, Session
from .source import text_id

SHOWN_CHARACTERS = 20_000
LISTED_CHARACTERS = 120
LISTED_ANSWERS = 100


def setup(session: Session) -> dict[str, Any]:
    """Return what stays the same. A label's `chain` and `children` are indices into `labels`."""
    taxonomy, name = session.answers.taxonomy, session.source.table.name
    labels = [
        vars(label) | {"code": code_of(taxonomy, i), "chain": taxonomy.chain(i), "children": taxonomy.children[i]}
        for i, label in enumerate(taxonomy.labels)
    ]
    names = {
        "texts": Path(name).name,
        "stem": Path(name.removesuffix(".gz")).stem,
        "answers": session.answers.path.name,
    }
    return names | {"columns": session.source.other_columns, "labels": labels}


def question(session: Session, asked: Question) -> dict[str, Any]:
    """Return a text as pairs of a field's name and value, with the other cells of its first row."""
    source, answer = session.source, session.answers.by_id.get(asked.id)
    fields = fields_in(asked.text)
    row = source.rows[source.first_row[asked.id]] if asked.id in source.first_row else {}
    return {
        "id": asked.id,
        "fields": [(name, _cut(value)) for name, value in fields.items() if value.strip()],
        "cells": [_cut(as_text(row.get(column))) for column in source.other_columns],
        "suggestions": [{"id": path["ids"][-1], "score": path["score"]} for path in asked.result["suggestions"]],
        "earlier": answer and answer.labels,
        "lost": answer.lost if answer else "",
    }


def why(session: Session, id: str) -> dict[str, Any]:
    """Return the words that decided the model's best label for a text."""
    result = session.classifier(session.text(id), explain=True)
    best = result["paths"] or result["suggestions"]
    return result.get("why", {}) | {"label": best[0]["ids"][-1] if best else None}


def history(session: Session, query: str) -> dict[str, Any]:
    """Return the newest answers whose text or labels have all the words of `query`."""
    terms, taxonomy = folded(query).split(), session.answers.taxonomy

    def matches(row: Row) -> bool:
        labels = " ".join(f"{label} {taxonomy.path(label)}" for label in row.labels or ()) or "no label"
        searched = folded(f"{row.text} {labels}")
        return all(term in searched for term in terms)

    rows = [row for row in reversed(session.answers.by_id.values()) if row.labels is not None and matches(row)]
    return {"total": len(rows), "lines": [_line(row) for row in rows[:LISTED_ANSWERS]]}


def suspects(session: Session, classifier: Classifier) -> dict[str, Any]:
    """Return the answers that `audit` takes to be wrong, but for those that a person has looked at again."""
    examples, lines = session.examples(), []
    if len(examples) < FEWEST_ROWS:
        raise ValueError(f"Each answer is judged by the others, so this needs at least {FEWEST_ROWS} answers.")
    for found in audit(classifier, examples).itertuples():
        row = session.answers.by_id.get(text_id(examples[found.row][0]))
        if row and found.doubt > 0.5 and found.suggested not in (row.labels or ()) and not row.cells.get(RECHECKED):
            lines.append(_line(row) | {"suggested": found.suggested, "doubt": found.doubt})
    return {"total": len(lines), "lines": lines[:LISTED_ANSWERS]}


def _line(row: Row) -> dict[str, Any]:
    text = " · ".join(filter(None, row.text.splitlines()))
    return {"id": row.id, "text": _cut(text, LISTED_CHARACTERS), "labels": row.labels}


def _cut(text: str, length: int = SHOWN_CHARACTERS) -> str:
    return text[:length] + ("…" if text[length:] else "")
