"""The class-embedding classifier over each of the three extractors of Yao et al. (2019, section IV-B)."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Self

import torch
from torch import nn
from transformers import PreTrainedModel

from ...checkpoints.checkpoint import Checkpoint
from ...encoders.runtime import Runtime
from ...store.saved_settings import Settings
from ..backbone import BackboneMatcher
from .class_embedding import ClassEmbeddingMatcher
from .word_level import VECTOR_OPTIONS, Convolutions, WordMatcher, attention, check_options
from .word_vectors import WordConfig

# Equation 4: binary cross-entropy over every label.
SHARED_DEFAULTS = {"method": "flat", "negatives": "all", "per_device_train_batch_size": 32, "train_max_length": 256}
HEAD_OPTIONS = {"cooccurrence": True, "features": None}
WORD_OPTIONS = HEAD_OPTIONS | VECTOR_OPTIONS | {"train_vectors": True, "dropout": 0.5}


class WordClassifier(ClassEmbeddingMatcher, WordMatcher):
    """A class-embedding classifier that reads word vectors. A kind implements `summarise`."""

    training_defaults: ClassVar[dict[str, Any]] = SHARED_DEFAULTS | {"learning_rate": 2e-3, "num_train_epochs": 8.0}

    def extract(self, texts: Sequence[str], settings: Settings, runtime: Runtime | None) -> torch.Tensor:
        return self.read(texts, self.summarise, settings, runtime)

    def summarise(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError


class XmlCnnMatcher(WordClassifier):
    """Convolutions over 3, 4 and 5 words, `width` filters each, pooled over the whole text."""

    kind = "xml-cnn"
    default_options: ClassVar[dict[str, Any]] = WORD_OPTIONS | {"width": 256}

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any]) -> None:
        super().__init__(config, tokenizer, options)
        self.convolutions = Convolutions(config.hidden_size, options["width"])
        self.add_head(self.convolutions.size)

    def summarise(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.convolutions.pooled(vectors, mask)


class HanMatcher(WordClassifier):
    """Word attention over a bidirectional GRU of `width` units each way."""

    kind = "han"
    default_options: ClassVar[dict[str, Any]] = WORD_OPTIONS | {"width": 128}

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any]) -> None:
        super().__init__(config, tokenizer, options)
        width = options["width"]
        # Two one-way layers, because a two-way one would start from the padding, and packed input trains slowly.
        self.rightward = nn.GRU(config.hidden_size, width, batch_first=True)
        self.leftward = nn.GRU(config.hidden_size, width, batch_first=True)
        self.salience = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.Tanh(), nn.Linear(2 * width, 1, bias=False))
        self.add_head(2 * width)

    def summarise(self, vectors: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        texts, words = (torch.arange(size, device=mask.device) for size in mask.shape)
        mirror = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - words, words) + texts[:, None] * len(words)

        def reverse(states: torch.Tensor) -> torch.Tensor:
            return states.flatten(0, 1).index_select(0, mirror.flatten()).view_as(states)

        states = torch.cat([self.rightward(vectors)[0], reverse(self.leftward(reverse(vectors))[0])], dim=-1)
        return (attention(self.salience(states).mT, mask) @ states)[:, 0]


class TransformerMatcher(ClassEmbeddingMatcher, BackboneMatcher):
    """Any Transformers encoder. A text longer than its window is the mean of its windows, weighted by length."""

    kind = "transformer"
    default_max_length = 2048
    default_options: ClassVar[dict[str, Any]] = HEAD_OPTIONS | {"pooling": "mean", "layers": None}
    training_defaults: ClassVar[dict[str, Any]] = SHARED_DEFAULTS | {
        "learning_rate": 1e-4,
        "head_learning_rate": 3e-3,
        "num_train_epochs": 3.0,
        "disable_dropout": True,
    }

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any], backbone: PreTrainedModel) -> None:
        super().__init__(config, tokenizer, options, backbone)
        self.add_head(self.config.hidden_size)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, options: dict[str, Any]) -> Self:
        check_options(options)
        config, layers = checkpoint.config, options.pop("layers")
        if isinstance(config, WordConfig) or config.is_encoder_decoder:
            raise ValueError(f"The model {checkpoint.name!r} is not a transformer encoder. Choose one such as BERT.")
        if layers is not None and layers > config.num_hidden_layers:
            raise ValueError(f"The option layers is {layers}, but the model has {config.num_hidden_layers}.")
        backbone = checkpoint.encoder(cls.auto_class)
        if layers is not None:
            _keep_layers(backbone, layers)
        return cls(backbone.config, checkpoint.tokenizer, options | {"trained": False}, backbone)

    def head_parameters(self) -> Iterator[nn.Parameter]:
        return chain(self.features.parameters(), self.classifier.parameters())

    def extract(self, texts: Sequence[str], settings: Settings, runtime: Runtime | None) -> torch.Tensor:
        encoder = self.token_encoder
        capacity = encoder.window - self.tokens.specials(1)
        windows, owners, shares = [], [], []
        for text, ids in enumerate(self.tokens.ids(texts, self.limit(settings))):
            ids = ids or [self.tokens.pad_id]
            for start in range(0, len(ids), capacity):
                window = ids[start : start + capacity]
                windows.append(self.tokens.frame(window))
                owners.append(text)
                shares.append(len(window) / len(ids))
        encode = partial(encoder.run, runtime=runtime) if runtime else encoder.run_for_training
        vectors = encode(windows, self._pool)
        weighted = vectors * vectors.new_tensor(shares)[:, None]
        total = vectors.new_zeros(len(texts), vectors.shape[1])
        return total.index_add(0, torch.tensor(owners, device=total.device), weighted)

    def _pool(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        if self.options["pooling"] == "cls":
            return states[:, 0].float()
        return (states.float() * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def _keep_layers(backbone: PreTrainedModel, layers: int) -> None:
    """Cut an encoder to its lowest layers, and its config with it."""
    config = backbone.config
    for part in list(backbone.modules()):
        if isinstance(part, nn.ModuleList) and len(part) == config.num_hidden_layers:
            del part[layers:]
            break
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]
    config.num_hidden_layers = layers
