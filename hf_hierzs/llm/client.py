"""An LLM behind an OpenAI-compatible server: its requests run side by side, are checked, and are paid for once."""

import hashlib
import json
import math
import os
import threading
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from ..data.choosers import Answer, ChooserError, Questions, warn_of_problems
from ..files.progress import slow_step
from . import choosing
from .cache import AnswerCache, default_folder
from .chat import Chat, PromptTooLong
from .connection import Connection, Unavailable, checked_url
from .prompts import USABLE_CONTEXT, Ask, Item, Task, answers_by_number, count_tokens

SMALLEST_CONTEXT = 512


@dataclass
class Usage:
    """What an `LLM` has used so far. `cached` counts the texts and labels that needed no request."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: int = 0

    def __str__(self) -> str:
        requests = f"{self.requests:,} request{'' if self.requests == 1 else 's'}"
        tokens = f"{self.prompt_tokens:,} tokens in and {self.completion_tokens:,} out"
        return f"{requests}, {tokens}" + (f", {self.cached:,} answered from the cache" if self.cached else "")


class LLM:
    """A chat model on any OpenAI-compatible server, for `describe`, `fit(teacher=...)` and the pipeline's `judge`.

    >>> llm = LLM("qwen3:32b", base_url="http://localhost:11434/v1")

    Args:
        model: The name under which the server knows the model.
        base_url: Left out, it is `OPENAI_BASE_URL` or OpenAI's own.
        api_key: Left out, it is `OPENAI_API_KEY` for that default server, the Hugging Face token for the Hub's router,
            and `HIERZS_LLM_API_KEY` for any other.
        concurrency: How many requests are under way at once.
        batch_size: The most texts, or labels to describe, in one request.
        context_tokens: How long a prompt and its reply may be. It is lowered if the server turns out to take less.
        timeout: The seconds to wait for one reply.
        max_retries: How often a request is repeated after a timeout or a 5xx. A rate limit gets five times as many.
        cache: A folder for the answers, True for one in the Hugging Face cache, or False to keep them in memory.
        parameters: More fields for each request, such as `{"reasoning_effort": "low"}`.
        dry_run: Send nothing and answer nothing, but count in `usage` the requests and, roughly, their tokens.
        progress: Show a progress bar when the answers take more than a moment.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        concurrency: int = 8,
        batch_size: int = 10,
        context_tokens: int = 32_000,
        timeout: float = 300,
        max_retries: int = 4,
        cache: bool | str | os.PathLike[str] = True,
        parameters: Mapping[str, Any] | None = None,
        dry_run: bool = False,
        progress: bool = True,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise ValueError(f"model must be the name under which the server knows the LLM, not {model!r}.")
        if not isinstance(timeout, int | float) or not timeout > 0:
            raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
        self.name = model
        self.base_url = checked_url(base_url)
        self.concurrency = _checked_count("concurrency", concurrency, 1)
        self.batch_size = _checked_count("batch_size", batch_size, 1)
        self.context_tokens = _checked_count("context_tokens", context_tokens, SMALLEST_CONTEXT)
        self.timeout = timeout
        self.max_retries = _checked_count("max_retries", max_retries, 0)
        self.parameters = dict(parameters or {})
        self.dry_run = dry_run
        self.progress = progress
        self.usage = Usage()
        if isinstance(cache, bool):
            self._cache = AnswerCache(default_folder() if cache else None)
        else:
            self._cache = AnswerCache(Path(cache).expanduser())
        self._connect(api_key)

    def _connect(self, api_key: str | None) -> None:
        self._lock = threading.Lock()
        self._chat = None
        if not self.dry_run:
            self._chat = Chat(
                Connection(self.base_url, api_key, self.timeout, self.max_retries), self.name, self._count
            )

    def __repr__(self) -> str:
        return f"LLM({self.name!r}, base_url={self.base_url!r})"

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no key. The process that loads it takes one from its environment."""
        return {name: value for name, value in vars(self).items() if name not in ("_chat", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._connect(None)

    @property
    def fingerprint(self) -> str:
        """A hash of the server's address, the model's name and the `parameters`."""
        return _hash(self.base_url, self.name, self.parameters)

    def choose(self, questions: Questions) -> list[Answer]:
        """Return each text's label ids. The pipeline and `fit` call this."""
        return self.run(partial(choosing.choose, questions))

    def run(self, work: Callable[[Ask, int], list[Answer]]) -> list[Answer]:
        """Give `work` a way to ask and the size of the context. It starts again if the server takes less."""
        context_before = self.context_tokens
        while True:
            try:
                answers = work(self._ask, self.context_tokens)
                break
            except PromptTooLong as error:
                if self.context_tokens == SMALLEST_CONTEXT:
                    raise ChooserError(
                        f"The context of {self.name} is too small even for a short prompt. Start the server with a "
                        f"longer one. {error}"
                    ) from None
                needed = min(self.context_tokens, math.ceil(error.tokens / USABLE_CONTEXT))
                self.context_tokens = max(SMALLEST_CONTEXT, needed // 2)
        if self.context_tokens < context_before:
            warnings.warn(
                f"The prompts were too long for {self.name}, so they now keep to {self.context_tokens:,} tokens and "
                "may show less of the taxonomy. If you can, give the server a longer context or a higher rate limit.",
                stacklevel=2,
            )
        if not self.dry_run:
            warn_of_problems(self.name, answers)
        return answers

    def _ask(self, task: Task) -> list[Answer]:
        """Return the answer for each item. Items that get no valid one are asked again, in smaller requests."""
        # Each item is cached alone, since a rerun may group the items in another way.
        prefix = _hash(self.fingerprint, task.instructions)
        keys = [_hash(prefix, item) for item in task.items]
        index_of = {key: index for index, key in enumerate(keys)}
        answers = {}
        for key, cached in self._cache.read(list(index_of)).items():
            if not (answer := _checked_answer(task, task.items[index_of[key]], cached)).problem:
                answers[index_of[key]] = answer
        with self._lock:
            self.usage.cached += len(answers)

        waiting = [index for index in index_of.values() if index not in answers]
        with slow_step(self.name, "answers", total=len(waiting)) if self.progress else tqdm(disable=True) as bar:
            for size in (self.batch_size, math.ceil(self.batch_size / 3), 1):
                batches = list(task.batches(waiting, size, self.context_tokens))
                waiting = self._send_all(task, batches, keys, answers, bar)
        return [answers[index_of[key]] for key in keys]

    def _send_all(
        self, task: Task, batches: list[list[int]], keys: list[str], answers: dict[int, Answer], bar: tqdm
    ) -> list[int]:
        """Send the batches side by side, add to `answers`, and return the items whose answers were not valid."""
        invalid = []
        pool, stop = ThreadPoolExecutor(self.concurrency), threading.Event()
        try:
            futures = {}
            for batch in batches:
                problem = answers[batch[0]].problem if batch[0] in answers else None
                if problem and problem.startswith(self.base_url):  # the server's words may repeat a text it refuses
                    problem = None
                items = {keys[index]: task.items[index] for index in batch}
                futures[pool.submit(self._send, task, items, problem, stop)] = batch
            for future in as_completed(futures):
                batch = futures[future]
                try:
                    answers.update(zip(batch, future.result(), strict=True))
                except Unavailable as error:
                    answers.update(dict.fromkeys(batch, Answer(problem=str(error))))
                    continue
                invalid += [index for index in batch if answers[index].problem]
                bar.set_postfix_str(str(self.usage), refresh=False)
                bar.update(sum(not answers[index].problem for index in batch))
        finally:
            # After an error or an interrupt, the requests under way are paid for, so they finish and are cached.
            stop.set()
            pool.shutdown(cancel_futures=True)
        return sorted(invalid)

    def _send(self, task: Task, items: dict[str, Item], problem: str | None, stop: threading.Event) -> list[Answer]:
        """Make one request about `items`, which are given by their keys in the cache."""
        messages = task.messages(list(items.values()), problem)
        if self._chat is None:
            self._count(count_tokens(messages), task.answer_tokens * len(items))
            raise Unavailable("This is a dry run.")
        parameters = {"temperature": 0, "response_format": task.response_format(), **self.parameters}
        reply = self._chat.complete(messages, task.messages([]), parameters, stop)
        if reply.problem:
            return [Answer(problem=reply.problem)] * len(items)

        replied = answers_by_number(reply.text)
        # A model that numbers its answers in its own way may have put each one beside the wrong item.
        if not replied.keys() <= {str(number) for number in range(1, len(items) + 1)}:
            return [Answer(problem="The reply's ids were not those of the items.")] * len(items)
        answers, valid = [], {}
        for number, (key, item) in enumerate(items.items(), 1):
            answers.append(_checked_answer(task, item, replied.get(str(number))))
            if not answers[-1].problem:
                valid[key] = {field: replied[str(number)].get(field) for field in task.fields}
        self._cache.write(valid)
        return answers

    def _count(self, prompt_tokens: int, completion_tokens: int) -> None:
        with self._lock:
            self.usage.requests += 1
            self.usage.prompt_tokens += prompt_tokens
            self.usage.completion_tokens += completion_tokens


def _checked_answer(task: Task, item: Item, answer: dict[str, Any] | None) -> Answer:
    if answer is None:
        return Answer(problem="The reply held no answer in the JSON form that was asked for.")
    try:
        return Answer(task.read(item, answer))
    except ValueError as error:
        return Answer(problem=str(error))


def _checked_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ValueError(f"{name} must be a whole number of {least} or more, not {value!r}.")
    return value


def _hash(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
