"""Handing a pipeline its texts a chunk at a time, so that memory stays flat and one text cannot end the job."""

from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any, NamedTuple

from ..data.choosers import ChooserError
from ..data.output_columns import expected_cells
from .team import Team

FIRST_ROWS = 16
MAX_ROWS = 1000
_MAX_CHARACTERS = 4_000_000
_MAX_SCORES = 500_000
_SECONDS = 10  # about the most work that a kill should lose
# A judge takes as long for one request as for several side by side, and an LLM keeps its answers through a kill.
_JUDGED_ROWS = 320

Result = dict[str, Any]


class RestrictedText(NamedTuple):
    """A text with a `within` of its own."""

    text: str
    within: list[str]


Input = str | RestrictedText


def classify_in_chunks(classify: Any, texts: Iterable[Input], team: Team | None = None) -> Iterator[list[Result]]:
    """Yield the results of `texts` in order, a chunk at a time. A text that fails gets no labels and an `error`.

    Chunks grow to `MAX_ROWS` a process unless rows are slow or large. The rest of `team` must be in `serve`.
    """
    team = team or Team()
    if team.size > 1:
        fingerprint = team.scatter([classify.fingerprint] * team.size)
        if set(team.gather(fingerprint)) != {fingerprint}:
            raise ValueError("The processes have different models, taxonomies or options. Start them all the same way.")
    source, size = iter(texts), FIRST_ROWS
    while chunk := _take(source, size * team.size, _MAX_CHARACTERS * team.size):
        started = monotonic()
        # Dealt like cards, the shares take about equally long even if the file is sorted by length.
        mine = team.scatter([chunk[rank :: team.size] for rank in range(team.size)])
        shares = team.gather(_classify(classify, mine))
        results = [shares[i % team.size][i // team.size] for i in range(len(chunk))]
        in_time = int(len(chunk) / team.size * _SECONDS / max(monotonic() - started, 1e-6))
        if any("judged" in result for result in results):
            in_time = max(in_time, _JUDGED_ROWS)
        in_memory = _MAX_SCORES // max(1, *(len(result.get("all_scores", ())) for result in results))
        size = max(1, min(size * 8, MAX_ROWS, in_time, in_memory))
        yield results
    team.scatter([None] * team.size)


def serve(classify: Any, team: Team) -> None:
    """Classify what the leader sends until it has no more."""
    if team.scatter() != classify.fingerprint:
        classify = classify._as_format_1()  # the leader may be finishing a job that was begun so
    team.gather(classify.fingerprint)
    while (texts := team.scatter()) is not None:
        team.gather(_classify(classify, texts))


def _take(source: Iterator[Input], rows: int, characters: int) -> list[Input]:
    chunk = []
    for text in source:
        chunk.append(text)
        characters -= len(text if isinstance(text, str) else text.text)
        if len(chunk) == rows or characters <= 0:
            break
    return chunk


def _call(classify: Any, texts: list[Input]) -> list[Result]:
    if all(isinstance(text, str) for text in texts):
        return classify(texts)
    pairs = [RestrictedText(text, []) if isinstance(text, str) else text for text in texts]
    return classify([pair.text for pair in pairs], within=[pair.within for pair in pairs])


def _classify(classify: Any, texts: list[Input]) -> list[Result]:
    """Classify `texts`; if that fails, halve them until the texts at fault stand alone."""
    if not texts:
        return []
    try:
        return [{key: value for key, value in result.items() if key != "sequence"} for result in _call(classify, texts)]
    except ChooserError:
        raise
    except Exception as error:
        reason = f"the model failed on this text ({type(error).__name__}: {' '.join(str(error).split())[:200]})"
    expected_cells(classify)  # if the pipeline itself has broken, end the job rather than blame every row
    if len(texts) == 1:
        return [{"labels": [], "scores": [], "paths": [], "error": reason}]
    return _classify(classify, texts[: len(texts) // 2]) + _classify(classify, texts[len(texts) // 2 :])
