"""Fitting and picking in the background, in rounds, as answers come."""

import logging
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..classifier import Classifier
from ..fitting import fit
from ..fitting.picking import SAMPLE_SIZE, pick
from .session import Session
from .source import text_id

# Encoding the texts can take minutes, so a round stops at this much of it if there are new answers to learn.
ENCODING_SECONDS = 3
ENCODING_BATCH = 32
# Enough texts with suggestions to last through a round, however fast the keys come.
NUM_PICKED = 25
NUM_RANDOM = 75
TARGET_PRECISION = 0.9
COVERAGE_SAMPLE = 400

logger = logging.getLogger(__name__)


def fitted_on(classifier: Classifier, examples: list[tuple[str, list[str]]], texts: list[str]) -> Classifier:
    """Return the classifier fitted on as much as it can use, which may be nothing yet."""
    if classifier.matcher.can_learn:
        return fit(classifier, train=examples or None, unlabeled=texts or None)
    # Any other can only be calibrated, and that needs a text with a label.
    return fit(classifier, train=examples) if any(labels for _, labels in examples) else classifier


def unattended_share(classifier: Classifier, texts: list[str]) -> float | None:
    """Return the share of `texts` that reach the threshold of `TARGET_PRECISION`, if the answers vouch for one.

    The coverage that `fit` reports is that of the answered texts, which were picked for being hard.
    """
    if (table := classifier.coverage) is None or not texts:
        return None
    thresholds = table.threshold[(table.precision == TARGET_PRECISION) & (table.coverage > 0)]
    if thresholds.empty:
        return None
    results = classifier(texts, threshold=float(thresholds.iloc[0]), judge=False, explain=False)
    return sum(bool(result["paths"]) for result in results) / len(texts)


class Learner:
    """Each round fits the first model afresh on all the answers, so an answer that is taken back leaves no trace."""

    def __init__(self, classifier: Classifier, session: Session) -> None:
        self._session = session
        # This order must be unrelated to the session's, or picks would take the hard texts out of its random draws.
        texts = list(session.texts.values())
        self._texts = random.Random(1).sample(texts, min(len(texts), SAMPLE_SIZE))
        self.first_model = self._model = classifier.keeping_vectors({})
        self._num_encoded = self._num_learned = 0
        self._revision = -1
        self._is_stopping = False
        self.examples_learned = 0
        self.unattended: float | None = None
        self.problem = ""
        """Why the last round failed, if it did."""

    @property
    def is_behind(self) -> bool:
        return self._revision < self._session.revision or (self._num_learned < len(self._texts) and not self.problem)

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

    def up_to_date(self) -> Classifier:
        """Wait for a model that has learned every answer so far, also those edited in the file, and return it."""
        with self._session.changed:
            self._session.reread()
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
                    self._session.prepare(self.first_model, None, NUM_RANDOM)
                self._encode_more()
                revision = self._session.revision
                for step in (self._fit, self._pick):
                    if not self._is_stopping:
                        step()
            except Exception as error:  # the answers are safe, and the page goes on with the last model
                logger.debug("A round of learning failed.", exc_info=True)
                problem = f"The model could not learn from the answers: {error}"
            with changed:
                self._revision, self._num_learned, self.problem = revision, self._num_encoded, problem
                changed.notify_all()
                changed.wait_for(lambda: self.is_behind or self._is_stopping)

    def _encode_more(self) -> None:
        started = time.monotonic()
        while batch := self._texts[self._num_encoded : self._num_encoded + ENCODING_BATCH]:
            self.first_model.vectors(batch)
            self._num_encoded += len(batch)
            is_awaited = self._revision < self._session.revision
            if self._is_stopping or (is_awaited and time.monotonic() - started > ENCODING_SECONDS):
                return

    def _fit(self) -> None:
        examples = self._session.examples()
        self._model = fitted_on(self.first_model, examples, self._texts[: self._num_encoded])
        self._session.prepare(self._model, None, NUM_RANDOM)
        self.examples_learned = len(examples)

    def _pick(self) -> None:
        session, texts = self._session, self._texts[: self._num_encoded]
        labeled = [text for text, _ in session.examples()]
        picked = pick(self._model, texts, NUM_PICKED, labeled=labeled, skipped=session.handed_out())
        session.prepare(self._model, [texts[index] for index in picked], NUM_RANDOM)
        unanswered = [text for text in texts[:COVERAGE_SAMPLE] if session.answers.answer_to(text_id(text)) is None]
        self.unattended = unattended_share(self._model, unanswered)
