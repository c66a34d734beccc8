"""The interface that every kind of model stands behind."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from ..taxonomy import Taxonomy
from . import saving
from .cache import WeightCache
from .runtime import Runtime
from .settings import Settings
from .tokens import Tokens

Scorer = Callable[[torch.Tensor | None], torch.Tensor]
"""Maps `[pairs, 2]` of (text, label) indices to their logits, or None to `[texts, labels]` logits."""


@dataclass(frozen=True)
class Labeled:
    texts: list[str]
    gold: np.ndarray
    """`[texts, labels]` booleans, ancestors included."""


@dataclass(frozen=True)
class Lesson:
    """What `fit` was given. A part that was not given is empty."""

    taxonomy: Taxonomy
    train: Labeled
    validation: Labeled
    unlabeled: list[str]


class Matcher(PreTrainedModel):
    """A model that gives a logit for each text and label.

    A kind implements `scorer`, `head_parameters`, and a constructor that rebuilds its modules from a config, a
    tokenizer and `options`: the JSON values, besides the weights, that its scores depend on.
    """

    kind: ClassVar[str]
    one_pass: ClassVar[bool] = True
    """Whether all labels cost one pass over the text, rather than one pass each."""
    training_defaults: ClassVar[dict[str, Any]] = {}
    default_max_length: ClassVar[int] = 8192

    # The wrapped model has made these choices already.
    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = True

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any]) -> None:
        super().__init__(config)
        self.tokenizer = tokenizer
        self.options = dict(options)
        self.settings = Settings()
        self.taxonomy: Taxonomy | None = None
        # The taxonomy whose labels have weights of their own in this model, if any do.
        self.learned: Taxonomy | None = None
        self.reranker: Matcher | None = None
        self.cache = WeightCache()

    @classmethod
    def from_checkpoint(cls, checkpoint: Any, **options: Any) -> Self:
        """Build this kind from a `Checkpoint` that was not saved by this package."""
        raise NotImplementedError

    def scorer(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings | None = None, runtime: Runtime | None = None
    ) -> Scorer:
        """Return a function that scores pairs of these texts and labels. No pair's logit depends on the others.

        Without a `runtime` it uses the weights themselves and honours the gradient mode. With one it is for inference
        and may use copies and caches. A label that the model cannot score gets NaN.
        """
        raise NotImplementedError

    def head_parameters(self) -> Iterator[nn.Parameter]:
        """Yield the parameters that were not pretrained, and so want a higher learning rate."""
        raise NotImplementedError

    def forward(self, texts: Sequence[str], taxonomy: Taxonomy, pairs: torch.Tensor | None = None) -> torch.Tensor:
        """Return the logits of `pairs`, or of everything. Even with no pairs they have a gradient, as DDP needs."""
        if pairs is not None and not len(pairs):
            return self.scorer(["."], taxonomy)(pairs.new_zeros((1, 2)))[:0]
        return self.scorer(texts, taxonomy)(pairs)

    def topics(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `[topics, labels]` logits and, in rising order, each topic's text. A text has at least one topic."""
        return self.scorer(texts, taxonomy, settings, runtime)(None).float().cpu().numpy(), np.arange(len(texts))

    def prepare_for_training(self, taxonomy: Taxonomy, label_sets: Sequence[Sequence[int]], link: str) -> None:
        """Get ready to learn `label_sets`, the label indices of each training text, under this kind of link."""
        self.update(link=link, target_precision=None, rename=())

    def learn(self, lesson: Lesson, settings: Settings, runtime: Runtime) -> bool:
        """Learn what this kind can with its encoder frozen, and say whether the examples were used."""
        if lesson.unlabeled:
            raise ValueError(
                f"A model of the architecture {self.kind!r} cannot learn from unlabelled texts. Leave them out, or fit "
                "an embedding model and give it this one as its reranker."
            )
        return False

    def check_usable(self) -> None:
        """Raise a ValueError if this model would classify at random."""
        if not self.options.get("trained", True):
            raise ValueError("This model's head was never trained. Train it first, with `hierzs train` or a trainer.")

    def check_labels(self, changes: Mapping[str, list[str]]) -> None:
        """Object, if this kind must, to the labels `kept`, `added` and `dropped` since `learned`."""

    def viewed_with(self, settings: Settings, taxonomy: Taxonomy | None, reranker: "Matcher | None") -> Self:
        """Return a shallow copy that shares these weights but has other companions."""
        view = copy.copy(self)
        view.settings, view.taxonomy, view.reranker = settings, taxonomy, reranker
        return view

    def update(self, **fields: Any) -> None:
        """Change fields of `settings`."""
        self.settings = self.settings.updated(**fields)

    def limit(self, settings: Settings | None = None) -> int:
        """Return how many tokens of a text are read."""
        return (settings or self.settings).max_length or self.default_max_length

    @property
    def max_length(self) -> int:
        return self.limit()

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.tokenizer)

    def __setattr__(self, name: str, value: Any) -> None:
        # A reranker travels with the model, but its weights are its own.
        if name == "reranker":
            self.__dict__[name] = value
        else:
            super().__setattr__(name, value)

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, **_: Any) -> None:
        """Write weights, tokenizer, taxonomy and settings. An interrupted save leaves the previous model whole."""
        if is_main_process:
            saving.save(self, save_directory)

    @classmethod
    def from_pretrained(cls, name: Any, **kwargs: Any) -> "Matcher":
        from .loading import load_matcher

        return load_matcher(name, **kwargs)


def select(logits: torch.Tensor, pairs: torch.Tensor | None) -> torch.Tensor:
    """Answer a scorer's call from the logits of everything."""
    return logits if pairs is None else logits[pairs[:, 0].to(logits.device), pairs[:, 1].to(logits.device)]
