"""What the models that read word vectors share."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ...checkpoints.checkpoint import Checkpoint
from ...encoders.batches import in_batches
from ...encoders.runtime import Runtime
from ...encoders.token_encoder import Reduce
from ...store.saved_settings import Settings
from ..matcher import Matcher
from .word_vectors import WordConfig, checkpoint_vectors, file_vectors, standardised

VECTOR_OPTIONS = {"word_vectors": None, "max_words": 200_000, "vector_size": None}
KERNEL_SIZES = (3, 4, 5)
PAD_TO = 16  # a CPU compiles its convolutions afresh for each new shape


class WordMatcher(Matcher):
    """Reads a text in one piece, up to `max_length` tokens. Inference is always in PyTorch and float32."""

    default_max_length = 1024

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any]) -> None:
        super().__init__(config, tokenizer, options)
        table = torch.zeros(config.vocab_size, config.hidden_size)
        self.embeddings = nn.Embedding.from_pretrained(table, freeze=not options["train_vectors"])
        self.dropout = nn.Dropout(options["dropout"])

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, options: dict[str, Any]) -> Self:
        """Build an untrained model on the vectors of a file or, without one, of the checkpoint."""
        file = options.pop("word_vectors")
        check_options(options)
        max_words, vector_size = options.pop("max_words"), options.pop("vector_size")
        tokenizer, vectors = file_vectors(file, max_words) if file else checkpoint_vectors(checkpoint)
        vectors = standardised(vectors, vector_size)
        config = WordConfig(vocab_size=len(vectors), hidden_size=vectors.shape[1])
        for name in ("pad_token_id", "bos_token_id", "eos_token_id"):  # or Trainer warns that it had to copy them
            setattr(config, name, getattr(tokenizer, name))
        matcher = cls(config, tokenizer, options | {"trained": False})
        matcher.embeddings.weight.data.copy_(vectors)
        return matcher

    def read(self, texts: Sequence[str], reduce: Reduce, settings: Settings, runtime: Runtime | None) -> torch.Tensor:
        """Return for each text its row of `reduce(vectors [texts, words, size], mask [texts, words])`.

        Padding is on the right, and its vectors are zero. Training gives no `runtime`, and has dropout on the vectors.
        """
        token_ids = [ids or [self.tokens.pad_id] for ids in self.tokens.ids(texts, self.limit(settings))]
        lengths = [len(ids) for ids in token_ids]
        # Each lookup in the whole table costs a gradient as large as the table, so there is one for all batches.
        words, places = np.unique(np.concatenate(token_ids), return_inverse=True)
        # The table's numbers are kept small, so that they learn at the layers' rate; the layers want about 1.
        table = self.embeddings(torch.from_numpy(words[None]).to(self.device))[0] * self.config.hidden_size**0.5
        # Row 0 is for padding.
        table = functional.pad(table, (0, 0, 1, 0))
        table_rows = np.split(places + 1, np.cumsum(lengths)[:-1])

        def run_batch(batch: list[int]) -> torch.Tensor:
            width = math.ceil(max(lengths[i] for i in batch) / PAD_TO) * PAD_TO
            padded = np.zeros((len(batch), width), dtype=np.int64)
            for line, i in zip(padded, batch, strict=True):
                line[: lengths[i]] = table_rows[i]
            ids = torch.from_numpy(padded).to(self.device)
            vectors = functional.embedding(ids, table)
            return reduce(vectors if runtime else self.dropout(vectors), ids > 0).float()

        return in_batches(run_batch, lengths, self.device, runtime.batch_size if runtime else None)

    def head_parameters(self) -> Iterator[nn.Parameter]:
        return (parameter for parameter in self.parameters() if parameter is not self.embeddings.weight)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings


class Convolutions(nn.Module):
    """Filters of three widths, each centred on every word. Beyond a text's ends they see zeros, as in padding."""

    def __init__(self, size: int, filters: int) -> None:
        super().__init__()
        self.size = filters * len(KERNEL_SIZES)
        self.layers = nn.ModuleList(nn.Conv2d(size, filters, (1, k), padding=(0, k // 2)) for k in KERNEL_SIZES)

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        """Return `[texts, words, features]`, before any activation."""
        # Seen as channels-last images, the vectors need no copy, and the fastest kernels apply.
        image, words = vectors[:, None].permute(0, 3, 1, 2), vectors.shape[1]
        return torch.cat([layer(image).permute(0, 2, 3, 1)[:, 0, :words] for layer in self.layers], dim=-1)

    def pooled(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Return each filter's strongest response in each text, after a ReLU."""
        states = self(vectors)
        states = states + torch.where(mask, 0, -torch.inf).to(states.dtype)[..., None]
        return functional.max_pool2d(states[:, None].permute(0, 3, 1, 2), (1, mask.shape[1])).flatten(1).relu()


def attention(scores: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Turn `[texts, queries, words]` scores into weights that leave padding out."""
    return scores.float().masked_fill(~mask[:, None], -torch.inf).softmax(dim=-1)


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse values that users' JSON may hold but no model can be built from."""
    for name, value in options.items():
        if name in ("cooccurrence", "train_vectors"):
            fine, wanted = isinstance(value, bool), "true or false"
        elif name == "pooling":
            fine, wanted = value in ("mean", "cls"), "mean or cls"
        elif name == "dropout":
            fine, wanted = isinstance(value, int | float) and 0 <= value < 1, "a number from 0 up to, but below, 1"
        else:
            optional = value is None and name in ("vector_size", "features", "layers")
            fine, wanted = optional or (type(value) is int and value > 0), "a whole number above 0"
        if not fine:
            raise ValueError(f"The option {name} is {value!r}. Give {wanted}.")
