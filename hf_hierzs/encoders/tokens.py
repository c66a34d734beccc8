"""Tokenising each string once, and assembling model inputs from the pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer

# No vocabulary averages this many characters a token, so a huge text can be cut before it is tokenised.
CHARACTERS_A_TOKEN = 32
# The opening of a text shows whether a tokenizer knows its script.
SAMPLED_TOKENS = 16

Framed = tuple[list[int], list[int]]
"""A sequence's token ids and token types, with the model's special tokens."""


@dataclass(frozen=True)
class Vocabulary:
    """The words that are one token, in lower case. They are looked up, since listing 250,000 takes seconds."""

    backend: Tokenizer

    def __contains__(self, word: object) -> bool:
        if self.backend.token_to_id(word) is not None:
            return True
        spellings = (f"{space}{cased}" for space in ("", "▁", "Ġ") for cased in (word, str(word).capitalize()))
        return any(self.backend.token_to_id(spelling) is not None for spelling in spellings)

    def __iter__(self) -> Iterator[str]:
        return iter({piece.lstrip("▁Ġ").lower() for piece in self.backend.get_vocab()})


class Tokens:
    """A private copy of a tokenizer that never truncates or pads, and so is safe to share among threads."""

    def __init__(self, tokenizer: Any) -> None:
        if getattr(tokenizer, "backend_tokenizer", None) is None:
            raise ValueError(f"{type(tokenizer).__name__} is not a fast tokenizer. Choose a model with tokenizer.json.")
        self.backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.backend.no_truncation()
        self.backend.no_padding()
        self.vocabulary = Vocabulary(self.backend)
        self.model_max_length = tokenizer.model_max_length
        self.pad_id = tokenizer.pad_token_id or 0
        self.unknown_id = tokenizer.unk_token_id
        self.with_types = "token_type_ids" in tokenizer.model_input_names

    def encodings(self, texts: Sequence[str], limit: int) -> list[Encoding]:
        """Tokenise, with offsets and without special tokens, enough of each text for `limit` tokens."""
        return self.backend.encode_batch(_heads(texts, limit), add_special_tokens=False)

    def ids(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        """Return each text's first `limit` tokens, without special ones."""
        encodings = self.backend.encode_batch_fast(_heads(texts, limit), add_special_tokens=False)
        return [encoding.ids[:limit] for encoding in encodings]

    def exceed(self, texts: Sequence[str], limit: int) -> list[bool]:
        """Say for each text whether it has more than `limit` tokens."""
        over = [len(text) > limit * CHARACTERS_A_TOKEN for text in texts]
        unsure = [i for i, text in enumerate(texts) if not over[i] and len(text.encode()) >= limit]
        for i, ids in zip(unsure, self.ids([texts[i] for i in unsure], limit + 1), strict=True):
            over[i] = len(ids) > limit
        return over

    def unreadable(self, texts: Sequence[str]) -> list[bool]:
        """Say for each text whether half its letters are in unknown tokens or, if it has no letters, all of it.

        ASCII letters are no foreign script, even in an unknown token such as a long key or a word glued to a symbol.
        """
        found = [False] * len(texts)
        suspects = [i for i, text in enumerate(texts) if not text.isascii()]
        for i, encoding in zip(suspects, self.encodings([texts[i] for i in suspects], SAMPLED_TOKENS), strict=True):
            if self.unknown_id not in encoding.ids:
                continue
            is_unknown = np.array(encoding.ids) == self.unknown_id
            letters = [list(filter(str.isalpha, texts[i][start:end])) for start, end in encoding.offsets]
            total = sum(map(len, letters))
            foreign = sum(not letter.isascii() for token in compress(letters, is_unknown) for letter in token)
            found[i] = bool(2 * foreign >= total if total else is_unknown.all())
        return found

    def frame(self, *sequences: list[int]) -> Framed:
        """Put the model's special tokens around one sequence, or a pair."""
        ids: list[int] = []
        types: list[int] = []
        for sequence, token, token_type in self._templates[len(sequences) - 1]:
            piece = [token] if sequence is None else sequences[sequence]
            ids += piece
            types += [token_type] * len(piece)
        return ids, types

    def specials(self, sequences: int) -> int:
        """Return how many special tokens `frame` adds to so many sequences."""
        return sum(sequence is None for sequence, _, _ in self._templates[sequences - 1])

    @cached_property
    def _templates(self) -> list[list[tuple[int | None, int, int]]]:
        templates = []
        for probe in (self.backend.encode("a"), self.backend.encode("a", "b")):
            template: list[tuple[int | None, int, int]] = []
            sequences = 0
            for i, special in enumerate(probe.special_tokens_mask):
                if special:
                    template.append((None, probe.ids[i], probe.type_ids[i]))
                elif not template or template[-1][0] is None or probe.sequence_ids[i] != probe.sequence_ids[i - 1]:
                    template.append((sequences, 0, probe.type_ids[i]))
                    sequences += 1
            templates.append(template)
        return templates

    def pad(self, sequences: Sequence[Framed], device: torch.device) -> dict[str, torch.Tensor]:
        """Return the inputs of a Transformers model, padded on the right."""
        arrays = np.zeros((3, len(sequences), max(len(ids) for ids, _ in sequences)), dtype=np.int64)
        arrays[0] = self.pad_id
        for i, (ids, types) in enumerate(sequences):
            arrays[0, i, : len(ids)], arrays[1, i, : len(ids)], arrays[2, i, : len(ids)] = ids, 1, types
        names = ("input_ids", "attention_mask", "token_type_ids")[: 2 + self.with_types]
        return dict(zip(names, torch.from_numpy(arrays).to(device), strict=False))


def _heads(texts: Sequence[str], limit: int) -> list[str]:
    return [text[: limit * CHARACTERS_A_TOKEN] for text in texts]
