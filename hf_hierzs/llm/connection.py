"""Requests to an OpenAI-compatible server: where they go, with which key, and when they are repeated."""

import os
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import urlsplit

from huggingface_hub import get_token

from ..data.choosers import ChooserError
from ..files.extras import require
from .replies import Reply, is_about_the_request, read_error, read_reply

OPENAI_URL = "https://api.openai.com/v1"
HUB_URL = "https://router.huggingface.co/v1"
KEY_VARIABLE = "HIERZS_LLM_API_KEY"
CHECK_THE_SETUP = "Check the account, the model name {model!r} and the address, which often ends in /v1."
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
# A rate limit is no failure, so it gets this many times the retries. One that counts by the minute lifts within these
# seconds, which bound all the waits of one request.
RATE_LIMIT_PATIENCE, LONGEST_WAIT = 5, 150
# A rate limit refuses at once, so a request that is still under way after these seconds has passed it.
PASSED_AFTER = 1
# After so many requests in a row have failed in spite of their retries, none is sent for so many seconds.
FAILURES_BEFORE_PAUSE, PAUSE_SECONDS = 3, 60


class Unavailable(Exception):
    """The server gave no reply. It may be back later, after `wait` seconds if it said so."""

    def __init__(self, message: str, wait: float | None = None, is_rate_limit: bool = False) -> None:
        super().__init__(message)
        self.wait, self.is_rate_limit = wait, is_rate_limit


class Rejected(Exception):
    """The server will not take this request as it is."""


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
    """Sends chat requests from many threads, at the pace that the server allows."""

    def __init__(self, url: str, api_key: str | None, timeout: float, max_retries: int) -> None:
        self._openai = require("openai", "llm")
        self._url, self._max_retries = url, max_retries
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
            max_retries=0,
            default_headers={} if self._variable == "OPENAI_API_KEY" else self._without_openai_headers(),
            http_client=self._openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local),
        )
        self._turn = threading.Lock()
        self._failures: list[tuple[float, str]] = []

    def _without_openai_headers(self) -> dict[str, Any]:
        """Return headers that cancel those which the `openai` package takes from the environment."""
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        names = [name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name.lower() != "authorization"]
        return dict.fromkeys(names, self._openai.omit) | {"Authorization": f"Bearer {self._key or 'none'}"}

    def send(self, body: dict[str, Any], stop: threading.Event) -> Reply:
        """Return the reply, or raise `Unavailable`, `Rejected` or a `ChooserError`. `stop` ends any waiting.

        A request that meets a rate limit takes the turn, and the others wait until it has passed. They would otherwise
        use up the allowance that it is waiting for.
        """
        with self._turn:
            pass
        retries, waited, has_turn = 0, 0.0, threading.Event()
        with ExitStack() as turn:
            while not stop.is_set():
                self._check_not_paused()
                passed = threading.Timer(PASSED_AFTER, turn.close)
                passed.start()
                try:
                    reply = self._send_once(body)
                    self._failures = []
                    return reply
                except Unavailable as error:
                    failure = error
                finally:
                    passed.cancel()
                    passed.join()
                wait = min(2**retries / 2, 30) if failure.wait is None else failure.wait
                retries, waited, retry_at = retries + 1, waited + wait, time.monotonic() + wait
                allowed = self._max_retries * (RATE_LIMIT_PATIENCE if failure.is_rate_limit else 1)
                if retries > allowed or waited > LONGEST_WAIT:
                    self._failures.append((time.monotonic(), str(failure)))
                    raise failure
                if failure.is_rate_limit and not has_turn.is_set():
                    turn.enter_context(self._turn)
                    turn.callback(has_turn.clear)
                    has_turn.set()
                stop.wait(retry_at - time.monotonic())
        raise Unavailable("The run was stopped.")

    def _check_not_paused(self) -> None:
        if len(failures := self._failures) >= FAILURES_BEFORE_PAUSE:
            failed_at, reason = failures[-1]
            if time.monotonic() < failed_at + PAUSE_SECONDS:
                raise Unavailable(reason)

    def _send_once(self, body: dict[str, Any]) -> Reply:
        chat = self._client.chat.completions.with_raw_response
        try:
            response = chat.create(model=body["model"], messages=body["messages"], extra_body=body)
            return read_reply(self._redacted(response.text))
        except self._openai.APITimeoutError:
            raise Unavailable(f"{self._url} did not reply in time. Raise timeout, or lower concurrency.") from None
        except self._openai.APIConnectionError:
            raise Unavailable(f"{self._url} cannot be reached. Check the address, and that the server runs.") from None
        except self._openai.APIStatusError as error:
            response = error.response

        status, complaint = response.status_code, self._redacted(read_error(response.text))
        said = f"{self._url} answered {status}: {complaint[:500]}"
        if is_about_the_request(status, complaint.lower()):
            raise Rejected(said + " The request is too large." * (status == 413))
        if status in (401, 403):
            raise ChooserError(f"{said} Give this server's key as api_key, or in {self._variable}.")
        if (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in complaint:
            raise Unavailable(said, _advised_wait(response.headers), is_rate_limit=status == 429)
        raise ChooserError(f"{said} {CHECK_THE_SETUP.format(model=body['model'])}")

    def _redacted(self, text: str) -> str:
        """Hide the key, which some servers repeat. A short one, such as "none", is only a placeholder."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _advised_wait(headers: Any) -> float | None:
    """Return the seconds that the server asks for, and a little more, since it may have rounded them down."""
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return (max(0, float(headers[name])) + 1) * seconds
    return None
