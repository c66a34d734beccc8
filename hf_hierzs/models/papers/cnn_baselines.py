"""The zero-shot baselines of Liu et al. (2021): a label is the mean vector of its words, so new labels need no weights.

That paper only names them. The attention and the graph convolution are those of Rios and Kavuluru's ZAGCNN.
"""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ...encoders.runtime import Runtime
from ...store.saved_settings import Settings
from ...taxonomy import Taxonomy
from ...taxonomy.messages import some
from ...text.wording import label_phrases
from ..matcher import Logits, PairScorer, Wanted, scorer_by_labels
from .word_level import VECTOR_OPTIONS, Convolutions, WordMatcher, attention

LABEL_TOKENS = 64
LABELS_AT_ONCE = 512  # attention holds a weight for every text, label and word
INITIAL_BIAS = -3.0  # most labels are wrong for most texts


class CnnMatcher(WordMatcher):
    """The logit is the product of a text's max-pooled convolutions, projected, and the label's vector."""

    kind = "cnn"
    # Trained vectors would drift away from the words of labels that training never sees.
    default_options: ClassVar[dict[str, Any]] = VECTOR_OPTIONS | {"train_vectors": False, "width": 100, "dropout": 0.2}
    training_defaults: ClassVar[dict[str, Any]] = {
        "method": "flat",
        "learning_rate": 2e-3,
        "num_train_epochs": 8.0,
        "per_device_train_batch_size": 32,
        "train_max_length": 256,
        "negatives": "uniform",
    }

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any]) -> None:
        super().__init__(config, tokenizer, options)
        self.convolutions = Convolutions(config.hidden_size, options["width"])
        self.projection = nn.Linear(self.convolutions.size, self.label_size)
        self.bias = nn.Parameter(torch.full((1,), INITIAL_BIAS))

    @property
    def label_size(self) -> int:
        return self.config.hidden_size

    def logits(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime, wanted: Wanted = None
    ) -> Logits:
        template = settings.hypothesis_template
        labels = self.cache.get("labels", (taxonomy, template), lambda: self.encode_labels(taxonomy, template))
        return Logits.of_texts(self.read(texts, partial(self.match, labels=labels), settings, runtime) + self.bias)

    def training_scorer(self, texts: Sequence[str], taxonomy: Taxonomy) -> PairScorer:
        labels = self.encode_labels(taxonomy, self.settings.hypothesis_template)

        def score_labels(asked: torch.Tensor) -> torch.Tensor:
            match = partial(self.match, labels=labels[asked.to(self.device)])
            return self.read(texts, match, self.settings, None) + self.bias

        return scorer_by_labels(score_labels)

    def encode_labels(self, taxonomy: Taxonomy, template: str) -> torch.Tensor:
        """Return `[labels, label_size]`: here, the direction of the mean of each label's word vectors."""
        ids, starts = self.cache.get("words", (taxonomy, template), lambda: self._label_words(taxonomy, template))
        ids, starts = (torch.tensor(array, dtype=torch.long, device=self.device) for array in (ids, starts))
        return functional.normalize(functional.embedding_bag(ids, self.embeddings.weight, starts), dim=-1)

    def match(self, vectors: torch.Tensor, mask: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Return `[texts, labels]` logits, less the bias."""
        return self.projection(self.convolutions.pooled(vectors, mask)) @ labels.T

    def _label_words(self, taxonomy: Taxonomy, template: str) -> tuple[np.ndarray, np.ndarray]:
        """Return all labels' known tokens in one array, and where each label's begin."""
        phrases = [
            " ".join([template.format(text), *label.synonyms, label.description])
            for text, label in zip(label_phrases(taxonomy), taxonomy.labels, strict=True)
        ]
        unknown = self.tokenizer.unk_token_id
        words = [[token for token in ids if token != unknown] for ids in self.tokens.ids(phrases, LABEL_TOKENS)]
        if blank := [label for label, ids in zip(taxonomy.ids, words, strict=True) if not ids]:
            warnings.warn(
                f"The word vectors hold no word of {some(blank)}, so the model cannot tell what is meant. Add a "
                "description in commoner words, or use other vectors.",
                stacklevel=2,
            )
        return np.array([token for ids in words for token in ids]), np.cumsum([0, *map(len, words[:-1])])


class LwanMatcher(CnnMatcher):
    """Label-wise attention: each label's vector chooses the words that it is judged on."""

    kind = "cnn-lwan"

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any]) -> None:
        super().__init__(config, tokenizer, options)
        self.keys = nn.Linear(self.convolutions.size, config.hidden_size)

    def match(self, vectors: torch.Tensor, mask: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        states = self.convolutions(vectors).relu()
        keys, values = self.keys(states).tanh().mT, self.projection(states)
        logits = []
        for part in labels.split(LABELS_AT_ONCE):
            weights = attention(part[:, : self.config.hidden_size] @ keys, mask)
            logits.append((self.activation(weights @ values) * part).sum(dim=-1))
        return torch.cat(logits, dim=1)

    def activation(self, summaries: torch.Tensor) -> torch.Tensor:
        return summaries


class ZagcnnMatcher(LwanMatcher):
    """Label-wise attention, with each label's vector extended by two graph convolutions over the taxonomy."""

    kind = "zagcnn"

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any]) -> None:
        super().__init__(config, tokenizer, options)
        # Each layer reads a label, the mean of its parents and the mean of its children.
        self.graph = nn.ModuleList(nn.Linear(3 * config.hidden_size, config.hidden_size) for _ in range(2))

    @property
    def label_size(self) -> int:
        return 2 * self.config.hidden_size

    def encode_labels(self, taxonomy: Taxonomy, template: str) -> torch.Tensor:
        words = nodes = super().encode_labels(taxonomy, template)
        edges = np.concatenate([np.zeros((2, 0), dtype=np.int64), *map(np.stack, taxonomy.edges)], axis=1)
        children, parents = torch.from_numpy(edges).to(self.device)
        for layer in self.graph:
            around = [nodes, _mean_over(nodes, parents, children), _mean_over(nodes, children, parents)]
            nodes = layer(torch.cat(around, dim=1)).relu().float()
        return torch.cat([words, nodes], dim=1)

    def activation(self, summaries: torch.Tensor) -> torch.Tensor:
        return summaries.relu()


def _mean_over(nodes: torch.Tensor, sources: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return for each node the mean of those whose edges lead to it, or zeros."""
    counts = torch.bincount(targets, minlength=len(nodes)).clamp(min=1)
    return torch.zeros_like(nodes).index_add(0, targets, nodes[sources]) / counts[:, None]
