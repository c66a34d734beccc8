"""Classifying the texts of concurrent requests together."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ..scoring.results import Result

BATCH_TEXTS = 64

Results = list[Result]
Classify = Callable[[list[str]], Results]


@dataclass(frozen=True)
class _Waiting:
    classify: Classify
    texts: list[str]
    future: asyncio.Future[Results]


class Batcher:
    """Runs one batch at a time on a thread. What arrives meanwhile forms the next, so no text waits for a timer."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._thread = ThreadPoolExecutor(1, "hierzs-serve")
        self._task: asyncio.Task[None] | None = None

    async def run(self, classify: Classify, texts: list[str]) -> Results:
        """Return the results of up to `BATCH_TEXTS` texts."""
        future = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(classify, texts, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
        return await future

    async def _work(self) -> None:
        while self._waiting:
            batch = self._take_batch()
            outcomes = await asyncio.get_running_loop().run_in_executor(self._thread, self._outcomes, batch)
            for waiting, outcome in zip(batch, outcomes, strict=True):
                if waiting.future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    waiting.future.set_exception(outcome)
                else:
                    waiting.future.set_result(outcome)

    def _take_batch(self) -> list[_Waiting]:
        """Take the oldest call, and those with the same function that fit beside it."""
        batch, rest = self._waiting[:1], []
        size = len(batch[0].texts)
        for waiting in self._waiting[1:]:
            if waiting.classify == batch[0].classify and size + len(waiting.texts) <= BATCH_TEXTS:
                batch.append(waiting)
                size += len(waiting.texts)
            else:
                rest.append(waiting)
        self._waiting = rest
        return batch

    def _outcomes(self, batch: list[_Waiting]) -> list[Results | Exception]:
        """Return each call's results. If the batch fails, the calls run alone, so that only the one at fault fails."""
        try:
            results = iter(batch[0].classify([text for waiting in batch for text in waiting.texts]))
        except Exception as error:
            return [error] if len(batch) == 1 else [self._outcomes([waiting])[0] for waiting in batch]
        return [[next(results) for _ in waiting.texts] for waiting in batch]
