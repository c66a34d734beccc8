"""Which text comes next, and what an answer does. Tabs and the learner's thread share one session."""

import random
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from ...data.texts import input_text
from .answers import AnswerFile, text_id
from .estimate import Estimate, Guess, check_cells, estimate

SUGGESTIONS = 5
# One text in so many is drawn at random, for the estimate of accuracy.
RANDOM_EVERY = 4


@dataclass(frozen=True)
class Question:
    """A text as it was first shown."""

    id: str
    text: str
    guess: Guess
    is_random: bool


class AlreadyAnswered(ValueError):
    """Another tab has given the text a different answer."""


class Session:
    """Hands out texts and records answers. It holds the learner's latest results, so nothing here waits for it."""

    def __init__(self, classify: Any, texts: Iterable[str], answers: AnswerFile) -> None:
        rows = [text for text in map(input_text, texts) if text]
        if not rows:
            raise ValueError("Every text is empty. Check the text column.")
        # Rows are shuffled before copies are dropped, so a text that fills many rows tends to be drawn early.
        random.Random(0).shuffle(rows)
        self.texts: dict[str, str] = {}
        for text in rows:
            self.texts.setdefault(text_id(text), text)
        self.answers = answers
        self.revision = 0
        """Grows with each change to the answers."""
        self.changed = threading.Condition()
        self._classify = classify
        self._picked: list[str] = []
        self._guesses: dict[str, Guess] = {}
        self._handed_out: dict[str, None] = {}  # as a set, the one that was last shown longest ago first
        self._asked: dict[str, Question] = {}

    def ask(self, id: str | None = None) -> Question | None:
        """Return the text `id` again, or else the next one. None means that all are answered."""
        with self.changed:
            is_random = False
            if id is None or self._text(id) is None:
                id, is_random = self._choose()
            if id is None:
                return None
            self._handed_out.pop(id, None)
            self._handed_out[id] = None
            if id in self._asked:
                return self._asked[id]
            text, guess = self._text(id) or "", self._guesses.get(id)
        guess = guess or Guess.of(self._classify(text, top_k=SUGGESTIONS, judge=False))
        return self._asked.setdefault(id, Question(id, text, guess, is_random))

    def _text(self, id: str) -> str | None:
        return self.texts.get(id) or (self.answers.by_id[id].text if id in self.answers.by_id else None)

    def _choose(self) -> tuple[str | None, bool]:
        """Return the next text's id, and whether it was drawn at random."""
        lost = (row.id for row in self.answers.by_id.values() if row.lost)
        is_random_turn = len(self._handed_out) % RANDOM_EVERY == RANDOM_EVERY - 1
        for ids, is_random in ((lost, False), ([] if is_random_turn else self._picked, False), (self.texts, True)):
            if id := next(filter(self._is_fresh, ids), None):
                return id, is_random
        skipped = (id for id in self._handed_out if self.answers.answer_to(id) is None)
        return next(skipped, None), False

    def _is_fresh(self, id: str) -> bool:
        return id not in self._handed_out and self.answers.answer_to(id) is None

    def answer(self, id: str, labels: list[str], replace: bool = False) -> None:
        """Put an answer on disk. No labels means that none fits. A text's earlier answer yields only to `replace`."""
        if unknown := [label for label in labels if label not in self.answers.taxonomy]:
            raise ValueError(f"The label {unknown[0]!r} is not in the taxonomy. Reload the page.")
        if self._text(id) is None or (question := self.ask(id)) is None:
            raise ValueError("This text is not among those under review. Reload the page.")
        labels = list(dict.fromkeys(labels))
        with self.changed:
            earlier = self.answers.answer_to(id)
            if earlier is not None and set(earlier) == set(labels):
                return
            if earlier is not None and not replace:
                raise AlreadyAnswered("This text was answered in another tab. Answer again to replace that, or skip.")
            details = check_cells(question.guess, labels, question.is_random)
            self.answers.put(
                question.text, labels, details | {"answered_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
            )
            self._note_change()

    def undo(self, id: str) -> None:
        with self.changed:
            self.answers.withdraw(id)
            self._note_change()

    def _note_change(self) -> None:
        self.revision += 1
        self.changed.notify_all()

    def counts(self) -> tuple[int, int]:
        """Return how many of the texts are answered, and how many answers name a label that is gone."""
        rows = self.answers.by_id.values()
        return sum(row.labels is not None and row.id in self.texts for row in rows), sum(bool(row.lost) for row in rows)

    def estimate(self) -> Estimate:
        return estimate(row.cells for row in self.answers.rows if row.labels is not None)

    def examples(self) -> list[tuple[str, list[str]]]:
        """Return the answers as `fit` takes them, each with its text as the source has it."""
        rows = self.answers.by_id.values()
        return [(self.texts.get(row.id, row.text), list(row.labels)) for row in rows if row.labels is not None]

    def handed_out(self) -> list[str]:
        """Return the texts that have been shown."""
        with self.changed:
            return [self._text(id) or "" for id in self._handed_out]

    def prepare(self, classify: Any, picked: list[str] | None, reserve: int) -> None:
        """Take up a newer model, with its suggestions for the `picked` texts and the next `reserve` random ones."""
        with self.changed:
            picked_ids = self._picked if picked is None else list(map(text_id, picked))
            ids = [*picked_ids, *islice(filter(self._is_fresh, self.texts), reserve)]
        results = classify([self.texts[id] for id in ids], top_k=SUGGESTIONS, judge=False)
        guesses = dict(zip(ids, map(Guess.of, results), strict=True))
        with self.changed:
            self._classify, self._picked, self._guesses = classify, picked_ids, guesses
