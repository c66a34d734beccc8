"""Handing a classifier its texts a chunk at a time, so that memory stays flat and a kill loses little."""

from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from ..data.output_columns import Result, classify_rows
from .processes import Processes

if TYPE_CHECKING:
    from ..classifier import Classifier

FIRST_ROWS = 16
MAX_ROWS = 1000
_MAX_ROWS_WITH_RESULTS = 10_000
_MAX_CHARACTERS = 4_000_000
_MAX_SCORES = 500_000
_SECONDS = 10  # about the most work that a kill should lose
# A judge takes as long for one request as for several side by side, and an LLM keeps its answers through a kill.
_JUDGED_ROWS = 320


class RestrictedText(NamedTuple):
    """A text with a `within` of its own."""

    text: str
    within: list[str]


# A row that has its result already stands for itself.
Input = str | RestrictedText | Result


def classify_in_chunks(
    classifier: "Classifier", inputs: Iterable[Input], processes: Processes | None = None
) -> Iterator[list[Result]]:
    """Yield the results of `inputs` in order, a chunk at a time. A text that fails gets no labels and an `error`.

    Chunks grow to `MAX_ROWS` texts a process unless rows are slow or large. The other `processes` must be in `serve`.
    """
    processes = processes or Processes()
    count = processes.size
    if count > 1 and len(set(processes.gather(classifier.fingerprint))) > 1:
        raise ValueError("The processes have different models, taxonomies or options. Start them all the same way.")
    source, size = iter(inputs), FIRST_ROWS
    while chunk := _take(source, size * count, _MAX_CHARACTERS * count):
        started = monotonic()
        texts = [item for item in chunk if not isinstance(item, dict)]
        # Dealt like cards, the shares take about equally long even if the file is sorted by length.
        shares = processes.gather(_classify(classifier, processes.scatter([texts[i::count] for i in range(count)])))
        computed = (shares[i % count][i // count] for i in range(len(texts)))
        results = [item if isinstance(item, dict) else next(computed) for item in chunk]
        if texts:
            in_time = int(len(texts) / count * _SECONDS / max(monotonic() - started, 1e-6))
            if any("judged" in result for result in results):
                in_time = max(in_time, _JUDGED_ROWS)
            in_memory = _MAX_SCORES // max(1, *(len(result.get("all_scores", ())) for result in results))
            size = max(1, min(size * 8, MAX_ROWS, in_time, in_memory))
        yield results
    processes.scatter([None] * count)


def serve(classifier: "Classifier", processes: Processes) -> None:
    """Classify what the first process sends until it has no more."""
    processes.gather(classifier.fingerprint)
    while (texts := processes.scatter()) is not None:
        processes.gather(_classify(classifier, texts))


def _take(source: Iterator[Input], texts: int, characters: int) -> list[Input]:
    chunk = []
    with_results, scores = 0, 0
    for item in source:
        chunk.append(item)
        if isinstance(item, dict):
            with_results += 1
            scores += len(item.get("all_scores", ()))
        else:
            texts -= 1
            characters -= len(item if isinstance(item, str) else item.text)
        if not texts or characters <= 0 or with_results == _MAX_ROWS_WITH_RESULTS or scores > _MAX_SCORES:
            break
    return chunk


def _classify(classifier: "Classifier", items: list[str | RestrictedText]) -> list[Result]:
    texts = [item if isinstance(item, str) else item.text for item in items]
    return classify_rows(classifier, texts, [[] if isinstance(item, str) else item.within for item in items])
