"""Strings to unit vectors, as sentence-transformers gives them."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import torch

from ..checkpoints.lora import adapter_state
from ..files.progress import slow_step
from . import phrase_store
from .pooling import Pooling
from .runtime import Runtime
from .token_encoder import Reduce, TokenEncoder
from .tokens import Framed

MAX_CACHED_PHRASES = 200_000
PHRASES_AT_ONCE = 1024

Side = Literal["text", "label"]
"""Picks the checkpoint's prompt."""


class SentenceEncoder:
    """`options` are those that `sentence_modules.read_modules` found in the checkpoint."""

    def __init__(self, token_encoder: TokenEncoder, options: Mapping[str, Any]) -> None:
        self.token_encoder = token_encoder
        self.tokens = token_encoder.tokens
        self.cache = token_encoder.cache
        self.options = options
        self.pooling = Pooling(token_encoder.backbone.config.hidden_size, options)

    def capacity(self, side: Side) -> int:
        """Return how many of a text's own tokens fit in a window."""
        return max(self._room(side) - len(self._prompt_ids(side)), 1)

    def spelled(self, texts: Sequence[str]) -> list[str]:
        """Return the texts as they are tokenised."""
        return [(text.lower() if self.options["lowercase"] else text).strip() for text in texts]

    def token_ids(self, texts: Sequence[str], side: Side, limit: int | None = None) -> list[list[int]]:
        """Return the tokens of the prompt and each text's first window, with `limit` of the text's own at most.

        The two are tokenised as one string, since a token may span the joint.
        """
        room = self._room(side) if limit is None else min(self._room(side), limit + len(self._prompt_ids(side)))
        prompt = self._prompt(side)
        return self.tokens.ids([prompt + text for text in self.spelled(texts)], room)

    def encode_tokenised(self, texts: Sequence[str], token_ids: Sequence[list[int]], runtime: Runtime) -> torch.Tensor:
        """Return the vectors of texts that fit a window. Their own tokens serve, unless a prompt must go before."""
        return self.encode_ids(self.token_ids(texts, "text") if self._prompt("text") else token_ids, "text", runtime)

    def encode(self, texts: Sequence[str], side: Side, runtime: Runtime) -> torch.Tensor:
        """Return the vectors of the first window of each text."""
        return self.encode_ids(self.token_ids(texts, side), side, runtime)

    def encode_ids(self, token_ids: Sequence[list[int]], side: Side, runtime: Runtime) -> torch.Tensor:
        known = runtime.encoded
        if known is None or not token_ids:
            return self.token_encoder.run(self._framed(token_ids), self._pool(side), runtime)
        keys = [(side, array("i", ids).tobytes()) for ids in token_ids]
        if new := {key: ids for key, ids in zip(keys, token_ids, strict=True) if key not in known}:
            vectors = self.encode_ids(list(new.values()), side, replace(runtime, encoded=None))
            known.update(zip(new, vectors, strict=True))
        return torch.stack([known[key] for key in keys])

    def encode_ids_for_training(self, token_ids: Sequence[list[int]], side: Side) -> torch.Tensor:
        return self.token_encoder.run_for_training(self._framed(token_ids), self._pool(side))

    def encode_phrases(self, phrases: Sequence[str], runtime: Runtime) -> torch.Tensor:
        """Return the vectors of label phrases, encoding only those that these weights have not met."""
        known: dict[str, torch.Tensor] = self.cache.get("phrases", runtime.dtype, dict)
        if len(known) > MAX_CACHED_PHRASES + len(phrases):
            self.cache.forget("phrases")
        # Sorted, so that the order of the labels cannot change a batch, and with it the rounding.
        if new := sorted({phrase for phrase in phrases if phrase not in known}):
            for phrase, vector in zip(new, self._stored_or_encoded(new, runtime), strict=True):
                known.setdefault(phrase, vector)  # another thread may have been quicker
        return torch.stack([known[phrase] for phrase in phrases])

    def _stored_or_encoded(self, phrases: list[str], runtime: Runtime) -> torch.Tensor:
        if not (runtime.stores_labels and phrase_store.is_wanted(phrases)):
            return self._encode_with_progress(phrases, runtime)

        def encode(missing: list[str]) -> torch.Tensor:
            # An engine has its own copy of the weights, and `refresh` can miss an edit that the hash sees.
            self.cache.forget("engines")
            return self._encode_with_progress(missing, runtime)

        vectors = phrase_store.encode_missing(self._content_hash(runtime), phrases, encode)
        return torch.stack(vectors).to(self.token_encoder.device)

    def _encode_with_progress(self, phrases: list[str], runtime: Runtime) -> torch.Tensor:
        vectors = []
        with slow_step("Encoding labels", "phrases", total=len(phrases)) as bar:
            for start in range(0, len(phrases), PHRASES_AT_ONCE):
                vectors.append(self.encode(phrases[start : start + PHRASES_AT_ONCE], "label", runtime))
                bar.update(len(vectors[-1]))
        return torch.cat(vectors)

    def _content_hash(self, runtime: Runtime) -> str:
        """Hash all that decides a label phrase's vector."""
        backbone, device = self.token_encoder.backbone, self.token_encoder.device
        description = (
            {key: value for key, value in backbone.config.to_diff_dict().items() if not key.startswith("hierzs")},
            [self.options[key] for key in ("lowercase", "label_prompt", "include_prompt", "pooling", "layers")],
            (self._room("label"), self.tokens.backend.to_str(), self.pooling.size),
            adapter_state(backbone),
            (device.type, runtime.compute_dtype(device)),
        )
        return phrase_store.content_hash(description, [*backbone.parameters(), *self.pooling.parameters()])

    def _framed(self, token_ids: Sequence[list[int]]) -> list[Framed]:
        return [self.tokens.frame(ids or [self.tokens.pad_id]) for ids in token_ids]

    def _pool(self, side: Side) -> Reduce:
        if not self._prompt(side) or self.options["include_prompt"]:
            return self.pooling.forward
        framed_marker, _ = self.tokens.frame([-1])
        leading_specials = framed_marker.index(-1)
        return partial(self.pooling.forward, skip=leading_specials + len(self._prompt_ids(side)))

    def _room(self, side: Side) -> int:
        """Return how many tokens a pass takes besides the special ones."""
        window = self.options.get(f"{side}_window") or self.token_encoder.window
        return min(window, self.token_encoder.positions) - self.tokens.specials(1)

    def _prompt(self, side: Side) -> str:
        prompt = self.options[f"{side}_prompt"]
        return prompt.lower() if self.options["lowercase"] else prompt

    def _prompt_ids(self, side: Side) -> list[int]:
        prompt = self._prompt(side)
        return self.tokens.ids([prompt], self._room(side))[0] if prompt else []
