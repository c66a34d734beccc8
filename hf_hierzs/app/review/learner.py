"""Fitting and picking in the background, in rounds, as answers come."""

import logging
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...fitting import fit
from ...fitting.picking import SAMPLE_SIZE, Pile
from ...models.embedding import EmbeddingMatcher
from .session import Session

# Encoding the texts can take minutes, so a round stops at this much of it if there are new answers to learn.
ENCODING_SECONDS = 3
ENCODING_BATCH = 32
# Enough texts with suggestions to last through a round, however fast the keys come.
PICKS = 25
RESERVE = 75

logger = logging.getLogger(__name__)


def fitted_on(classify: Any, examples: list[tuple[str, list[str]]], texts: list[str]) -> Any:
    """Return the pipeline fitted on as much as it can use, which may be nothing yet."""
    if isinstance(classify.model, EmbeddingMatcher):
        return fit(classify, train=examples or None, unlabeled=texts or None)
    # The other architectures can only be calibrated, and that needs a text with a label.
    return fit(classify, train=examples) if any(labels for _, labels in examples) else classify


class Learner:
    """Each round fits the first model afresh on all the answers, so an answer that is taken back leaves no trace."""

    def __init__(self, classify: Any, session: Session) -> None:
        self._session = session
        # This order must be unrelated to the session's, or picks would take the hard texts out of its random draws.
        texts = list(session.texts.values())
        self._pile = Pile(random.Random(1).sample(texts, min(len(texts), SAMPLE_SIZE)))
        self._first_model = self._model = classify
        self._num_encoded = 0
        self._sample_size = 0
        self._revision = -1
        self._is_stopping = False
        self.examples_learned = 0
        self.problem = ""
        """Why the last round failed, if it did."""

    @property
    def is_behind(self) -> bool:
        return self._revision < self._session.revision or self._sample_size < len(self._pile.texts)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Learn on a thread for the length of the block. Leaving waits for the step in hand."""
        thread = threading.Thread(target=self._run, name="hierzs-learner", daemon=True)
        thread.start()
        try:
            yield
        finally:
            with self._session.changed:
                self._is_stopping = True
                self._session.changed.notify_all()
            thread.join()

    def up_to_date(self) -> Any:
        """Wait for a model that has learned every answer given so far, and return it."""
        with self._session.changed:
            revision = self._session.revision
            self._session.changed.wait_for(lambda: self._revision >= revision or self._is_stopping)
            if self.problem or self._is_stopping:
                raise ValueError(self.problem or "The review has stopped.")
            return self._model

    def _run(self) -> None:
        changed = self._session.changed
        while not self._is_stopping:
            revision, problem = self._session.revision, ""
            try:
                if self._revision < 0:
                    self._session.prepare(self._pile.remembering(self._first_model), None, RESERVE)
                self._encode_more()
                revision = self._session.revision
                self._fit()
                self._pick()
            except Exception as error:  # the answers are safe, and the page goes on with the last model
                logger.debug("A round of learning failed.", exc_info=True)
                problem = f"The model could not learn from the answers: {error}"
            with changed:
                self._revision, self._sample_size, self.problem = revision, self._num_encoded, problem
                changed.notify_all()
                changed.wait_for(lambda: self.is_behind or self._is_stopping)

    def _encode_more(self) -> None:
        """Have the pile remember the vectors of further texts."""
        texts, started = self._pile.texts, time.monotonic()
        if not isinstance(self._first_model.model, EmbeddingMatcher):
            self._num_encoded = len(texts)  # it has no vectors to remember
        classify = self._pile.remembering(self._first_model)
        while batch := texts[self._num_encoded : self._num_encoded + ENCODING_BATCH]:
            self._num_encoded += len(batch)
            classify(batch, reranker=False, judge=False)
            is_awaited = self._revision < self._session.revision
            if self._is_stopping or (is_awaited and time.monotonic() - started > ENCODING_SECONDS):
                return

    def _fit(self) -> None:
        if self._is_stopping:
            return
        examples = self._session.examples()
        first_model = self._pile.remembering(self._first_model)
        self._model = fitted_on(first_model, examples, self._pile.texts[: self._num_encoded])
        self._session.prepare(self._pile.remembering(self._model), None, RESERVE)
        self.examples_learned = len(examples)

    def _pick(self) -> None:
        if self._is_stopping:
            return
        pile, session = self._pile, self._session
        labeled = [text for text, _ in session.examples()]
        picked = pile.pick(
            self._model, PICKS, labeled, skipped=[*session.handed_out(), *pile.texts[self._num_encoded :]]
        )
        session.prepare(pile.remembering(self._model), [pile.texts[index] for index in picked], RESERVE)
