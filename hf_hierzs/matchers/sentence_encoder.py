"""A backbone that turns strings into unit vectors, as sentence-transformers does."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import PreTrainedModel

from . import phrase_store
from .backbone import BackboneMatcher
from .pooling import Pooling
from .runtime import Runtime

MAX_CACHED_PHRASES = 200_000


class SentenceEncoder(BackboneMatcher):
    """`side` is "text" or "label", and picks the checkpoint's prompt."""

    def __init__(
        self, config: Any, tokenizer: Any, options: Mapping[str, Any], backbone: PreTrainedModel | None = None
    ) -> None:
        super().__init__(config, tokenizer, options, backbone)
        self.sentence_pooling = Pooling(self.config.hidden_size, self.options)

    def encode(
        self, texts: Sequence[str], side: str, runtime: Runtime | None, limit: int | None = None
    ) -> torch.Tensor:
        """Return the vectors of the first window of each text."""
        room = self.room(side)
        return self.encode_ids(self.tokens.ids(self.spelled(texts, side), min(limit or room, room)), side, runtime)

    def encode_ids(self, token_ids: Sequence[list[int]], side: str, runtime: Runtime | None) -> torch.Tensor:
        prompt = self._prompt(side)
        skip = 0
        if prompt and not self.options["include_prompt"]:
            skip = self.tokens.frame([-1])[0].index(-1) + len(prompt)
        rows = [self.tokens.frame(prompt + ids or [self.tokens.pad_id]) for ids in token_ids]
        return self.run(rows, runtime, lambda hidden, mask: self.sentence_pooling(hidden, mask, skip))

    def encode_phrases(self, phrases: Sequence[str], runtime: Runtime) -> torch.Tensor:
        """Return the vectors of label phrases, encoding only those that these weights have not met."""
        with self.cache.lock:
            known: dict[str, torch.Tensor] = self.cache.get("phrases", (runtime.dtype, runtime.backend), dict)
            if len(known) > MAX_CACHED_PHRASES + len(phrases):
                known.clear()
            # Sorted, so that the order of the labels cannot change a batch, and with it the rounding.
            if new := sorted(set(phrases) - known.keys()):
                known.update(zip(new, self._stored_or_encoded(new, runtime), strict=True))
            return torch.stack([known[phrase] for phrase in phrases])

    def _stored_or_encoded(self, phrases: list[str], runtime: Runtime) -> torch.Tensor:
        if not (runtime.stores_labels and phrase_store.is_wanted(phrases)):
            return self.encode(phrases, "label", runtime)

        def encode(missing: list[str]) -> torch.Tensor:
            # An engine has its own copy of the weights, and `refresh` can miss an edit that the hash sees.
            self.cache.forget("engines")
            return self.encode(missing, "label", runtime)

        description = (
            {key: value for key, value in self.config.to_diff_dict().items() if key != "hierzs"},
            [self.options[key] for key in ("lowercase", "label_prompt", "include_prompt", "pooling", "layers")],
            (self.window, self.tokens.backend.to_str()),
            (self.device.type, runtime.compute_dtype(self.device), runtime.backend),
        )
        weights = [*self.backbone.parameters(), *self.sentence_pooling.parameters()]
        name = phrase_store.content_hash(description, weights)
        return torch.stack(phrase_store.encode_missing(name, phrases, encode)).to(self.device)

    def room(self, side: str) -> int:
        """Return how many of a text's own tokens fit in a window."""
        return self.window - self.tokens.specials(1) - len(self._prompt(side))

    def spelled(self, texts: Sequence[str], side: str) -> list[str]:
        """Return the texts as they are tokenised. A prompt's final space belongs to the word after it."""
        prompt = self.options[f"{side}_prompt"]
        space = prompt[len(prompt.rstrip(" ")) :]
        return [space + (text.lower() if self.options["lowercase"] else text).strip() for text in texts]

    def _prompt(self, side: str) -> list[int]:
        prompt = self.options[f"{side}_prompt"].rstrip(" ")
        prompt = prompt.lower() if self.options["lowercase"] else prompt
        return self.tokens.ids([prompt], self.window // 2)[0] if prompt else []
