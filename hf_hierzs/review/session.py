"""Which text comes next, and what an answer does. Tabs and the learner's thread share one session."""

import random
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from ..classifier import Classifier
from ..scoring.results import Result
from .answers import AnswerFile
from .estimate import prediction_cells
from .source import Source, text_id

SUGGESTIONS = 5
# One text in so many is drawn at random, for the estimate of accuracy.
RANDOM_EVERY = 4
RECHECKED = "rechecked_at"


@dataclass(frozen=True)
class Question:
    """A text, with the model's result when it was first shown."""

    id: str
    text: str
    result: Result
    is_random: bool


class AlreadyAnswered(ValueError):
    """Another tab, or an edit of the file, has given the text a different answer."""


class Session:
    """Hands out texts and records answers. It holds the learner's latest results, so nothing here waits for it."""

    def __init__(self, classifier: Classifier, source: Source, answers: AnswerFile) -> None:
        # Rows are shuffled before copies are dropped, so a text that fills many rows tends to be drawn early.
        shuffled = random.Random(0).sample(source.ids, len(source.ids))
        self.texts = {id: source.text(id) for id in shuffled if id in source.first_row}
        self.source, self.answers = source, answers
        self.revision = 0
        """Grows with each change to the answers."""
        self.changed = threading.Condition()
        self.classifier = classifier.with_arguments(top_k=SUGGESTIONS, judge=False, explain=False)
        """What makes the suggestions. A judge is paid for each text, so it is not asked."""
        self._picked: list[str] = []
        self._results: dict[str, Result] = {}
        self._handed_out: dict[str, None] = {}  # as a set, the one that was last shown longest ago first
        self._asked: dict[str, Question] = {}

    def text(self, id: str) -> str:
        """Return a text of the source or of the answers file, or "" for an unknown id."""
        return self.texts.get(id) or (self.answers.by_id[id].text if id in self.answers.by_id else "")

    def reserve(self, ids: Iterable[str]) -> None:
        """Note texts that tabs are showing, which a session that was started again would not know."""
        with self.changed:
            self._handed_out |= dict.fromkeys(filter(self.text, ids))

    def ask(self, id: str | None = None) -> Question | None:
        """Return the text `id` again, or else the next one. None means that all are answered."""
        with self.changed:
            is_random = False
            if id is None or not self.text(id):
                id, is_random = self._choose()
            if id is None:
                return None
            self._handed_out.pop(id, None)
            self._handed_out[id] = None
            if id in self._asked:
                return self._asked[id]
            text, result = self.text(id), self._results.get(id)
        return self._asked.setdefault(id, Question(id, text, result or self.classifier(text), is_random))

    def _choose(self) -> tuple[str | None, bool]:
        """Return the next text's id, and whether it was drawn at random."""
        lost = (row.id for row in self.answers.by_id.values() if row.lost)
        is_random_turn = len(self._handed_out) % RANDOM_EVERY == RANDOM_EVERY - 1
        for ids, is_random in ((lost, False), ([] if is_random_turn else self._picked, False), (self.texts, True)):
            if id := next(filter(self._is_fresh, ids), None):
                return id, is_random
        skipped = (id for id in self._handed_out if self.text(id) and self.answers.answer_to(id) is None)
        return next(skipped, None), False

    def _is_fresh(self, id: str) -> bool:
        return id not in self._handed_out and self.answers.answer_to(id) is None

    def answer(self, id: str, labels: list[str], replace: bool = False) -> None:
        """Put an answer on disk. No labels means that none fits. A text's earlier answer yields only to `replace`."""
        if unknown := [label for label in labels if label not in self.answers.taxonomy]:
            raise ValueError(f"The label {unknown[0]!r} is not in the taxonomy. Reload the page.")
        if not self.text(id) or (question := self.ask(id)) is None:
            raise ValueError("This text is not among those under review. Reload the page.")
        with self.changed:
            self.reread()
            earlier, now = self.answers.answer_to(id), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
            if earlier is not None and not replace:
                if set(earlier) == set(labels):
                    return
                raise AlreadyAnswered("This text was answered elsewhere. Answer again to replace that, or skip.")
            # The model has learned an earlier answer, so only what it said the first time counts in the estimate.
            first_time = prediction_cells(question.result, question.is_random) | {"answered_at": now}
            details = first_time if earlier is None else {RECHECKED: now}
            self.answers.put(question.text, list(dict.fromkeys(labels)), details)
            self._note_change()

    def undo(self, id: str) -> None:
        with self.changed:
            self.reread()
            self.answers.withdraw(id)
            self._note_change()

    def reread(self) -> None:
        """Take in what a person has edited in the answers file."""
        with self.changed:
            if self.answers.reread():
                self._note_change()

    def _note_change(self) -> None:
        self.revision += 1
        self.changed.notify_all()

    def examples(self) -> list[tuple[str, list[str]]]:
        """Return the answers as `fit` takes them."""
        rows = self.answers.by_id.values()
        return [(row.text, list(row.labels)) for row in rows if row.labels is not None]

    def handed_out(self) -> list[str]:
        """Return the texts that have been shown."""
        with self.changed:
            return list(map(self.text, self._handed_out))

    def prepare(self, classifier: Classifier, picked: list[str] | None, num_random: int) -> None:
        """Take up a newer model, with its suggestions for the `picked` texts and the next random ones."""
        classifier = classifier.with_arguments(top_k=SUGGESTIONS, judge=False, explain=False)
        with self.changed:
            picked_ids = self._picked if picked is None else list(map(text_id, picked))
            ids = [*picked_ids, *islice(filter(self._is_fresh, self.texts), num_random)]
        results = dict(zip(ids, classifier([self.texts[id] for id in ids]), strict=True))
        with self.changed:
            self.classifier, self._picked, self._results = classifier, picked_ids, results
