"""Getting a reply from a server that may refuse a parameter, object to a text, or cut a prompt in silence."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from ..data.choosers import ChooserError
from .connection import CHECK_THE_SETUP, Connection, Rejected
from .prompts import Messages, count_tokens
from .replies import ABOUT_THE_TEXTS, OPTIONAL_PARAMETERS, TOO_LONG, Parameters, Reply, correction

# No server cuts a prompt to less than this.
SMALLEST_CUT_PROMPT = 1000
# Ollama cuts to its context or to half of that, which is a power of two unless the user chose it, and a few tokens.
KEPT_TOKENS = 8
MAX_CORRECTIONS = 24


class PromptTooLong(Exception):
    """The prompt, of about `tokens` by our estimate, does not fit the server's context."""

    def __init__(self, message: str, tokens: int) -> None:
        super().__init__(message)
        self.tokens = tokens


@dataclass
class Chat:
    """One model on one server, and what has been learned about them."""

    connection: Connection
    model: str
    count_usage: Callable[[int, int], None]
    corrections: Parameters = field(default_factory=dict)
    """The changes of parameters after which a rejected request passed."""
    fewest_tokens: float = 0.6
    """The server's count of a whole prompt has never been under this share of our estimate."""

    def complete(self, messages: Messages, no_texts: Messages, parameters: Parameters, stop: threading.Event) -> Reply:
        """Return the reply to `messages`. `no_texts` is the same prompt without its items."""

        def changed(changes: Parameters) -> Parameters:
            return {name: value for name, value in (parameters | changes).items() if value is not None}

        def send(prompt: Messages, changes: Parameters) -> Reply:
            reply = self.connection.send({"model": self.model, "messages": prompt, **changed(changes)}, stop)
            self.count_usage(reply.prompt_tokens, reply.completion_tokens)
            return reply

        changes = dict(self.corrections)
        for _ in range(MAX_CORRECTIONS):
            try:
                reply = send(messages, changes)
                self._check_read_whole(messages, reply.prompt_tokens, lambda longer: send(longer, changes))
            except Rejected as error:
                said, complaint = str(error), str(error).lower().partition(" answered ")[2]
            else:
                self.corrections = self.corrections | changes
                return reply
            if ABOUT_THE_TEXTS.search(complaint):
                return Reply("", said)
            sent = changed(changes)
            change = correction(complaint, sent, count_tokens(messages))
            if not change and TOO_LONG.search(complaint):
                raise PromptTooLong(said, count_tokens(messages))
            # The server has not named the cause, so the prompt without its texts shows whether it lies in them.
            passing = change or _first_to_pass(lambda omitted: send(no_texts, changes | omitted), sent)
            if passing is None:
                break
            if not passing:
                return Reply("", said)
            changes.update(passing)
        raise ChooserError(f"{said} {CHECK_THE_SETUP.format(model=self.model)}")

    def _check_read_whole(self, messages: Messages, counted: int, send: Callable[[Messages], Reply]) -> None:
        """Ollama drops the start of a long prompt without saying so. Its count then stays when the prompt grows."""
        estimated = count_tokens(messages)
        is_round = counted - 2 ** ((counted + KEPT_TOKENS).bit_length() - 1) <= KEPT_TOKENS
        if counted < SMALLEST_CUT_PROMPT or not (is_round or counted < self.fewest_tokens * estimated):
            return
        system, user = messages
        longer = [system | {"content": system["content"] + "\n\n" + "Answer every item. " * 10}, user]
        if SMALLEST_CUT_PROMPT <= send(longer).prompt_tokens <= counted:
            raise PromptTooLong(f"The server read only {counted:,} tokens of a longer prompt.", estimated)
        self.fewest_tokens = min(self.fewest_tokens, 0.9 * counted / estimated)


def _first_to_pass(send: Callable[[Parameters], Reply], sent: Parameters) -> Parameters | None:
    """Return the fewest optional parameters without which a request passes, or None if it never does."""
    optional = [name for name in OPTIONAL_PARAMETERS if name in sent]
    for omitted in dict.fromkeys([(), *zip(optional), tuple(optional)]):
        try:
            send(dict.fromkeys(omitted))
        except Rejected:
            continue
        return dict.fromkeys(omitted)
    return None
