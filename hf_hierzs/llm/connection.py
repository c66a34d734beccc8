"""One request to an OpenAI-compatible server: where it goes, which key goes with it, and what a failure means."""

import json
import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from huggingface_hub import get_token

from ..data.choosers import ChooserError
from ..files.extras import require

OPENAI_URL = "https://api.openai.com/v1"
HUB_URL = "https://router.huggingface.co/v1"
KEY_VARIABLE = "HIERZS_LLM_API_KEY"
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
# The words of OpenAI, vLLM, llama.cpp and text-generation-inference for a prompt that does not fit.
TOO_LONG = re.compile(
    r"context[ _-](length|size|window)|maximum (model|context)|too (long|large)|too many tokens|tokens.*must be <=",
    re.IGNORECASE,
)
# Requests work without these, so one that a server rejects is left out from then on.
OPTIONAL_PARAMETERS = ("response_format", "temperature")
# No server cuts a prompt to less than this.
SMALLEST_CUT_PROMPT = 1000
# A word is at least one token, so a server that counts clearly fewer tokens than words has dropped some.
FEWEST_TOKENS_PER_WORD = 0.8

Messages = list[dict[str, str]]


class Unavailable(Exception):
    """The server gave no reply in spite of retries. It may be back later."""


class PromptTooLong(Exception):
    """The prompt does not fit the server's context."""

    needed_context = 0
    """The size of context, by our estimate, for which the prompt was made."""


class Reply(NamedTuple):
    text: str
    problem: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0


def checked_url(base_url: str | None) -> str:
    """Return the server's address. The messages do not repeat it, as a wrong one may hold a key."""
    url = str(base_url if base_url is not None else _openai_url()).strip().rstrip("/").removesuffix("/chat/completions")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("The LLM's address must start with http:// or https://, as in http://localhost:8000/v1.")
    if "@" in parts.netloc or parts.query:
        raise ValueError(f"The LLM's address must hold no password or query. Put a key in {KEY_VARIABLE}.")
    return url


def _openai_url() -> str:
    return (os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).strip().rstrip("/")


def key_variable(url: str) -> str:
    """Return the environment variable that holds the key of this server, and of no other."""
    if url == _openai_url():
        return "OPENAI_API_KEY"
    return "HF_TOKEN" if url == HUB_URL else KEY_VARIABLE


class Connection:
    """Sends chat requests. The `openai` package retries timeouts, 429 and 5xx, and honours `Retry-After`."""

    def __init__(self, url: str, api_key: str | None, timeout: float, max_retries: int) -> None:
        self._openai = require("openai", "llm")
        self._url = url
        self._variable = key_variable(url)
        if api_key is None:
            api_key = get_token() if self._variable == "HF_TOKEN" else os.environ.get(self._variable)
        self._key = (api_key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ChooserError("The LLM's key holds a line break or another odd character. Copy it again.")
        if not self._key and url in (OPENAI_URL, HUB_URL):
            raise ChooserError(
                f"There is no key for {url}. Set {self._variable}, or name another server with base_url (--llm-url)."
            )
        # A redirect, or a proxy in front of a local server, would take the texts to a place that the user did not name.
        is_local = urlsplit(url).hostname in LOOPBACK_HOSTS
        self._client = self._openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=max_retries,
            default_headers={} if self._variable == "OPENAI_API_KEY" else self._without_openai_headers(),
            http_client=self._openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local),
        )
        self._rejected: set[str] = set()

    def _without_openai_headers(self) -> dict[str, Any]:
        """Return headers that cancel those which the `openai` package takes from the environment."""
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        names = [name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name.lower() != "authorization"]
        return dict.fromkeys(names, self._openai.omit) | {"Authorization": f"Bearer {self._key or 'none'}"}

    def complete(self, model: str, messages: Messages, parameters: dict[str, Any]) -> Reply:
        """Return the model's reply, or raise `Unavailable`, `PromptTooLong` or a `ChooserError`."""
        sent = {name: value for name, value in parameters.items() if name not in self._rejected}
        try:
            chat = self._client.chat.completions.with_raw_response
            return _read_reply(
                self._redacted(chat.create(model=model, messages=messages, extra_body=sent).text), messages
            )
        except self._openai.APITimeoutError:
            raise Unavailable(f"{self._url} did not reply in time. Raise timeout, or lower concurrency.") from None
        except self._openai.APIConnectionError:
            raise Unavailable(f"{self._url} cannot be reached. Check the address, and that the server runs.") from None
        except self._openai.APIStatusError as error:
            status, body = error.status_code, self._redacted(error.response.text)

        said = f"{self._url} answered {status}: {' '.join(body.split())[:300]}"
        if status == 413 or (status != 429 and TOO_LONG.search(body)):
            raise PromptTooLong(said)
        if status == 400 and re.search("content[ _](filter|policy)", body):
            return Reply("", "The server's content filter refused the text.")
        if status in (400, 422) and (optional := [name for name in OPTIONAL_PARAMETERS if name in sent]):
            self._rejected.add(next((name for name in optional if name in body), optional[0]))
            return self.complete(model, messages, parameters)
        if status in (401, 403):
            raise ChooserError(f"{said} Give this server's key as api_key, or in {self._variable}.")
        if (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in body:
            raise Unavailable(said)
        raise ChooserError(
            f"{said} Check the account, the model name {model!r} and the address, which often ends in /v1."
        )

    def _redacted(self, text: str) -> str:
        """Hide the key, which some servers repeat. A short one, such as "none", is only a placeholder."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _read_reply(body: str, messages: Messages) -> Reply:
    try:
        response = json.loads(body)
        choice, usage = response["choices"][0], response.get("usage") or {}
        text, refusal = choice["message"].get("content") or "", choice["message"].get("refusal")
        prompt_tokens, completion_tokens = (int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion"))
    except (AttributeError, LookupError, TypeError, ValueError):
        return Reply("", "The server's reply is not a chat completion. Check its address, which often ends in /v1.")

    # Ollama drops the start of a long prompt without saying so.
    num_words = sum(len(message["content"].split()) for message in messages)
    if SMALLEST_CUT_PROMPT <= prompt_tokens < FEWEST_TOKENS_PER_WORD * num_words:
        raise PromptTooLong(f"The server read only {prompt_tokens:,} tokens of a prompt of {num_words:,} words.")

    problem = None
    if refusal or choice.get("finish_reason") == "content_filter":
        problem = "The model refused to answer."
    elif choice.get("finish_reason") == "length":
        problem = "The reply was cut off. Raise max_tokens in parameters (--llm-parameters)."
    return Reply(str(text), problem, prompt_tokens, completion_tokens)
