"""The form that all prompts share.

The system message is the same in every request of a task, so that servers can cache it. The user message is JSON with
numbered items, and the reply is JSON with an answer for each number.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..data.choosers import Answer
from ..taxonomy import SEPARATOR, Taxonomy

BYTES_PER_TOKEN = 4
# Tokens are only estimated, so requests leave some of the context free.
USABLE_CONTEXT = 0.8
# The list of labels may take this share of the context.
LISTING_SHARE = 0.5
STRING = {"type": "string"}

Item = dict[str, Any]
Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Task:
    """The same question about each of many items."""

    instructions: str
    items: Sequence[Item]
    fields: dict[str, Any]
    """The JSON schema of each field of an answer."""
    read: Callable[[Item, dict[str, Any]], Any]
    """Takes an item and its answer, and returns what the answer means or raises a ValueError."""
    answer_tokens: int
    """About how long one answer is."""

    def messages(self, items: Sequence[Item], problem: str | None = None) -> Messages:
        """Return the prompt for some of the items. `problem` says what was wrong when they were last asked."""
        request: dict[str, Any] = {"items": [{"id": number, **item} for number, item in enumerate(items, 1)]}
        if problem:
            request["problem_with_your_last_reply"] = problem
        return [{"role": "system", "content": self.instructions}, {"role": "user", "content": as_json(request)}]

    def response_format(self) -> dict[str, Any]:
        answer = _object({"id": {"type": "integer"}, **self.fields})
        schema = _object({"answers": array_of(answer)})
        return {"type": "json_schema", "json_schema": {"name": "answers", "strict": True, "schema": schema}}

    def batches(self, indices: Iterable[int], most: int, context_tokens: int) -> Iterator[list[int]]:
        """Group items into requests of at most `most` that fit the context, with their answers."""
        available = USABLE_CONTEXT * context_tokens - estimate_tokens(self.instructions)
        batch: list[int] = []
        used = 0
        for index in indices:
            needed = estimate_tokens(as_json(self.items[index])) + self.answer_tokens
            if batch and (len(batch) == most or used + needed > available):
                yield batch
                batch, used = [], 0
            batch.append(index)
            used += needed
        if batch:
            yield batch


Ask = Callable[[Task], list[Answer]]
"""Returns the answer for each item of a task."""


def answers_by_number(reply: str) -> dict[str, dict[str, Any]]:
    """Return the answers in a reply, which may have prose or a code fence around its JSON.

    An item with two answers has none, since one of them may be meant for another item.
    """
    start = re.search(r'\{\s*"answers"|\[\s*\{', reply)
    try:
        parsed, _ = json.JSONDecoder().raw_decode(reply, start.start() if start else 0)
    except (RecursionError, ValueError):
        return {}
    answers = parsed.get("answers", [parsed]) if isinstance(parsed, dict) else parsed
    if not isinstance(answers, list):
        return {}
    numbered = [(str(answer.get("id")), answer) for answer in answers if isinstance(answer, dict)]
    uses = Counter(number for number, _ in numbered)
    return {number: answer for number, answer in numbered if uses[number] == 1}


def strings_in(answer: dict[str, Any], field: str) -> list[str]:
    """Return a field that must be a list of strings."""
    value = answer.get(field)
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f'"{field}" was not a list of strings.')
    return value


@lru_cache(maxsize=4)
def spellings(taxonomy: Taxonomy, num_names: int | None = None) -> list[str]:
    """Return a different string for each label: its path, or the last `num_names` of it, and its id if need be."""
    chains = (taxonomy.chain(label)[-num_names if num_names else 0 :] for label in range(len(taxonomy)))
    paths = [SEPARATOR.join(taxonomy.names[label] for label in chain) for chain in chains]
    uses = Counter(paths)
    return [path if uses[path] == 1 else f"{path} [{id}]" for path, id in zip(paths, taxonomy.ids, strict=True)]


def fits_as_listing(listing: str, context_tokens: int) -> bool:
    return estimate_tokens(listing) <= LISTING_SHARE * context_tokens


def shortened(text: str, limit: int) -> str:
    """Return `text` on one line, cut to about `limit` tokens."""
    size = limit * BYTES_PER_TOKEN
    encoded = " ".join(text[: 4 * size].split()).encode(errors="replace")
    return encoded[:size].decode(errors="ignore") + ("..." if len(encoded) > size else "")


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def count_tokens(messages: Messages) -> int:
    return sum(estimate_tokens(message["content"]) for message in messages)


def as_json(value: Any) -> str:
    """Return JSON in which a text cannot spell one of a chat template's markers, such as `<|im_end|>`."""
    return json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")


def array_of(schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": schema}


def _object(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
