"""What a server's reply says: the model's text, or what was wrong with the request."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

Parameters = dict[str, Any]

# Servers take the limit on a reply's length under one of these names, or under both.
REPLY_LIMITS = ("max_tokens", "max_completion_tokens")
# Requests work without these. Each stands beside the words in which servers refuse it.
OPTIONAL_PARAMETERS = {
    "response_format": "response.format|schema|grammar|structured output|for format",
    "temperature": "temperature",
}
# The words of OpenAI, vLLM, llama.cpp and text-generation-inference for a request that does not fit.
TOO_LONG = re.compile(
    "context.(length|size|window|limit)|maximum (model|context)|too (long|large)|too many tokens|tokens.*must be <="
)
# The server took the request, and objects to a text or to what the model made of it.
ABOUT_THE_TEXTS = re.compile("content.(filter|policy)|invalid_prompt|flagged|json_validate_failed")
# Fields of an error that repeat the texts or the model's words, which could be mistaken for the server's own.
ECHOES = ("failed_generation", "flagged_input", "input")
# Some chat templates open the reasoning themselves, so only its end is sure to be marked.
REASONING = re.compile(r".*(</[\w:]*(think|thinking|reasoning)>|\[/THINK\]|<\|channel\|>final)|\s*<think>.*", re.DOTALL)


class Reply(NamedTuple):
    text: str
    problem: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0


def read_reply(body: str) -> Reply:
    """Return a chat completion's text, without the model's reasoning."""
    try:
        response = json.loads(body)
        choice, usage = response["choices"][0], response.get("usage") or {}
        text, refusal = choice["message"].get("content") or "", choice["message"].get("refusal")
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        if reasoning := REASONING.match(text):
            text = text[reasoning.end() :]
        prompt_tokens, completion_tokens = (int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion"))
    except (AttributeError, LookupError, TypeError, ValueError):
        return Reply("", "The server's reply is not a chat completion. Check its address, which often ends in /v1.")

    problem = None
    if refusal or choice.get("finish_reason") == "content_filter":
        problem = "The model refused to answer."
    elif choice.get("finish_reason") == "length":
        problem = "The reply was cut off. Raise max_tokens or max_completion_tokens in parameters (--llm-parameters)."
    return Reply(text, problem, prompt_tokens, completion_tokens)


def read_error(body: str) -> str:
    """Return the server's own words, on one line."""
    with suppress(ValueError):
        error = json.loads(body, object_hook=lambda fields: {key: fields[key] for key in fields if key not in ECHOES})
        body = json.dumps(error, ensure_ascii=False)
    return " ".join(body.split())


def is_about_the_request(status: int, complaint: str) -> bool:
    """Say whether another request might pass where this one never will. Not every server says so with a 400."""
    if status == 429:
        return "request too large" in complaint
    if status == 500:
        return bool(TOO_LONG.search(complaint) or re.search(OPTIONAL_PARAMETERS["response_format"], complaint))
    return status in (400, 413, 422) or (status == 403 and bool(ABOUT_THE_TEXTS.search(complaint)))


def correction(complaint: str, sent: Parameters, prompt_tokens: int) -> Parameters:
    """Return the change of parameters that a complaint asks for, if any. None stands for one to leave out."""
    for name, other in (REPLY_LIMITS, REPLY_LIMITS[::-1]):
        if not isinstance(limit := sent.get(name), int):
            continue
        if name in complaint and re.search("unsupported|not supported|unknown|unrecognized|not permitted", complaint):
            return {name: None, other: limit}
        # Where the prompt and the reply are too long together, the longer one gives way.
        is_alone_at_fault = name in complaint and not re.search("input|prompt|messages", complaint)
        if (is_alone_at_fault and limit > 1) or (TOO_LONG.search(complaint) and limit > prompt_tokens):
            return {name: limit // 2}
    refused = [name for name, words in OPTIONAL_PARAMETERS.items() if name in sent and re.search(words, complaint)]
    return dict.fromkeys(refused)
