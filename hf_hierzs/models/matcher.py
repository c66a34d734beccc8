"""The interface that every kind of model stands behind."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypedDict

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from ..checkpoints.checkpoint import Checkpoint
from ..encoders.cache import WeightCache
from ..encoders.runtime import Runtime
from ..encoders.tokens import Tokens
from ..store import hub, saving
from ..store.card import record_training, was_trained
from ..store.saved_model import SavedModel
from ..store.saved_settings import Settings
from ..taxonomy import Taxonomy
from .recalled import Recalled
from .student import Student

STUDENT_DROPPED = "The student has not learned this, so it is dropped. Distil the model again."

PairScorer = Callable[[torch.Tensor], torch.Tensor]
"""Maps `[pairs, 2]` of (text, label) indices to their logits."""
Wanted = np.ndarray | None
"""Marks the `[texts, labels]` that a caller needs, if not all. A kind may leave the others unscored."""


class Logits(NamedTuple):
    """A text has one topic or, if a model reads its parts apart, several."""

    values: np.ndarray
    """`[topics, labels]`, with NaN for a label that was not scored."""
    owners: np.ndarray
    """The index of each topic's text, in rising order."""

    @classmethod
    def of_texts(cls, values: torch.Tensor) -> Self:
        """Wrap `[texts, labels]` logits, each text being one topic."""
        return cls(values.float().cpu().numpy(), np.arange(len(values)))


class Reasons(TypedDict, total=False):
    """What speaks for a text's label, as far as it applies. It never holds a training text."""

    wording: str
    """The name, synonym or index phrase that matched."""
    example_row: int
    """The row, from 0, of the label's example that is most like the text."""
    remembered: bool


class Matcher(PreTrainedModel):
    """A model that gives a logit for each text and label. A pair's logit never depends on the other pairs.

    A kind implements `logits`, `training_scorer`, `head_parameters`, and a constructor that rebuilds its modules from a
    config, a tokenizer and `options`: the JSON values, besides the weights, that its scores depend on.
    """

    kind: ClassVar[str]
    one_pass: ClassVar[bool] = True
    """Whether all labels cost one pass over the text, rather than one pass each."""
    has_fixed_labels: ClassVar[bool] = False
    has_softmax: ClassVar[bool] = False
    """Whether its labels can be trained to compete. Any other kind judges each label alone."""
    can_learn: ClassVar[bool] = False
    """Whether `fit` can teach it examples and unlabelled texts. Any other kind is only calibrated."""
    training_defaults: ClassVar[dict[str, Any]] = {}
    default_max_length: ClassVar[int] = 8192
    default_options: ClassVar[dict[str, Any]] = {}
    """The `matcher_options` that a user may give, with their defaults."""

    # The wrapped model has made these choices already.
    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = True

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any]) -> None:
        super().__init__(config)
        self.tokenizer = tokenizer
        self.tokens = Tokens(tokenizer)
        self.options = dict(options)
        self.settings = Settings()
        self.taxonomy: Taxonomy | None = None
        # The taxonomy whose labels have weights of their own in this model, if any do.
        self.learned: Taxonomy | None = None
        self.reranker: Matcher | None = None
        self.student = Student(**self.options["student"]) if "student" in self.options else None
        self.cache = WeightCache()

    def __setattr__(self, name: str, value: Any) -> None:
        # A reranker travels with the model, but its weights are its own.
        if name == "reranker":
            self.__dict__[name] = value
        else:
            super().__setattr__(name, value)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, options: dict[str, Any]) -> Self:
        """Build this kind from a checkpoint that this package did not save. `options` has all `default_options`."""
        raise NotImplementedError

    def logits(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime, wanted: Wanted = None
    ) -> Logits:
        """Score `texts` for classifying, fitting or reranking. This may use caches, and gives no gradient."""
        raise NotImplementedError

    def text_vectors(self, texts: Sequence[str], settings: Settings, runtime: Runtime) -> torch.Tensor | None:
        """Return `[texts, size]` vectors whose cosines say how alike the texts are, if this kind has any."""
        return None

    def training_scorer(self, texts: Sequence[str], taxonomy: Taxonomy) -> PairScorer:
        """Return a function that scores pairs of these texts and labels with the weights themselves.

        It honours the gradient mode and the dropout. A label that the model cannot score gets NaN.
        """
        raise NotImplementedError

    def forward(self, texts: Sequence[str], taxonomy: Taxonomy, pairs: torch.Tensor | None = None) -> torch.Tensor:
        """Return the training logits of `pairs`, or `[texts, labels]` for all of them."""
        if pairs is None:
            everything = torch.cartesian_prod(torch.arange(len(texts)), torch.arange(len(taxonomy)))
            return self.training_scorer(texts, taxonomy)(everything).view(len(texts), len(taxonomy))
        if not len(pairs):
            # Distributed training needs a gradient even when there is nothing to score.
            return self.training_scorer(["."], taxonomy)(pairs.new_zeros((1, 2)))[:0]
        return self.training_scorer(texts, taxonomy)(pairs)

    def head_parameters(self) -> Iterator[nn.Parameter]:
        """Yield the parameters that were not pretrained, and so want a higher learning rate."""
        raise NotImplementedError

    def prepare_for_training(self, taxonomy: Taxonomy, label_sets: Sequence[Sequence[int]], link: str) -> None:
        """Get ready to learn `label_sets`, the label indices of each training text, under this kind of link."""
        if link != "sigmoid" and not self.has_softmax:
            raise ValueError(
                f"The architecture {self.kind!r} judges each label alone, so train it with the sigmoid objective."
            )
        if "trained" in self.options:
            self.options["trained"] = True
        if self.student is not None:
            warnings.warn(STUDENT_DROPPED, stacklevel=2)
            self._set_student(None)
        record_training(self.config)
        self.update(link=link, calibration=None, target_precision=None, coverage=(), rename=(), rejects_numbers=False)

    def forget_fitting(self) -> bool:
        """Drop what `fit` has learned on top of the encoder, and say whether there was any."""
        return False

    def copy_calibration(self, other: Self) -> None:
        """Take over what `fit` chose on validation texts for a model that learned nearly the same rows."""
        self.settings = other.settings

    def copy_gains_and_ngrams(self, other: Self) -> None:
        """Take over what `fit` learned without the encoder's vectors, from a model that learned the same texts."""

    def check_usable(self) -> None:
        """Raise a ValueError if this model would classify at random."""
        if not self.options.get("trained", True):
            raise ValueError("This model's head was never trained. Train it first, with `hierzs train` or a trainer.")

    def runs_in_int8(self) -> bool:
        """Say whether this model can compute in int8 on its device, and stays accurate there."""
        return False

    def check_labels(self, changes: Mapping[str, list[str]]) -> None:
        """Object, if this kind must, to the labels `kept`, `added` and `dropped` since `learned`."""

    def update(self, **fields: Any) -> None:
        """Change fields of `settings`."""
        self.settings = self.settings.updated(**fields)

    def limit(self, settings: Settings | None = None) -> int:
        """Return how many tokens of a text are read."""
        return (settings or self.settings).max_length or self.default_max_length

    @property
    def max_length(self) -> int:
        return self.limit()

    def viewed_with(self, settings: Settings, taxonomy: Taxonomy | None, reranker: "Matcher | None") -> Self:
        """Return a shallow copy that shares these weights but has the settings, taxonomy and reranker given."""
        view = copy.copy(self)
        view.settings = settings
        view.taxonomy = taxonomy
        view.reranker = reranker
        return view

    def with_own_weights(self) -> Self:
        """Return a deep copy, which stays as it is when this model is trained or moved."""
        return copy.deepcopy(self)

    def with_student(self, student: Student | None) -> Self:
        """Return a copy that shares the weights, and has this student in front of it, or none."""
        other = self._shallow_copy()
        other._set_student(student)
        return other

    def _set_student(self, student: Student | None) -> None:
        self.student = student
        self.options = {name: value for name, value in self.options.items() if name != "student"}
        if student is not None:
            self.options["student"] = student.options

    def without_examples(self) -> Self:
        """Return a shallow copy without what `fit` has learned. The encoder stays as it is, trained or not."""
        other = self.with_student(None)
        other.forget_fitting()
        return other

    @property
    def is_trained(self) -> bool:
        return was_trained(self.config)

    def _shallow_copy(self) -> Self:
        """Return a copy that shares the weights, but can be given other modules and options."""
        other = copy.copy(self)
        other._modules, other.options = dict(self._modules), dict(self.options)
        return other

    def recall(self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings) -> dict[int, Recalled]:
        """Return, by position, the labels of the texts that are examples or index phrases. No encoder runs."""
        return {}

    def reasons(
        self, texts: Sequence[str], labels: Sequence[int], taxonomy: Taxonomy, settings: Settings, runtime: Runtime
    ) -> list[Reasons]:
        """Return for each text what speaks for its label among `labels`."""
        return [{} for _ in texts]

    def has_answer_for(self, text: str) -> bool:
        """Say whether the model was given this very text with its labels, and so needs not read it."""
        return False

    def saved_form(self) -> SavedModel:
        """Return all that is saved of this model. A reranker is saved without a taxonomy or reranker of its own."""
        reranker = self.reranker and self.reranker.viewed_with(self.reranker.settings, None, None).saved_form()
        return SavedModel(
            kind=self.kind,
            config=self.config,
            tokenizer=self.tokenizer,
            weights=self.state_dict(),
            options=self.options,
            settings=self.settings.updated(max_length=self.max_length),
            taxonomy=self.taxonomy,
            learned=self.learned,
            reranker=reranker,
            has_fixed_labels=self.has_fixed_labels,
            tags=tuple(self.model_tags or ()),
        )

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, **_: Any) -> None:
        """Write weights, tokenizer, taxonomy, settings and card. An interrupted save leaves the old model whole."""
        if is_main_process:
            saving.save(self.saved_form(), save_directory)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload what `save_pretrained` writes. `options` are those of `hub.push`."""
        return hub.push(self.saved_form(), repo_id, **options)


def select(logits: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
    """Return the entries of `[texts, labels]` logits that `pairs` name."""
    pairs = pairs.to(logits.device)
    return logits[pairs[:, 0], pairs[:, 1]]


def scorer_by_labels(score_labels: Callable[[torch.Tensor], torch.Tensor]) -> PairScorer:
    """Make a scorer from a function that maps some labels' indices to `[texts, those labels]` logits."""

    def score(pairs: torch.Tensor) -> torch.Tensor:
        texts, labels = pairs.cpu().T
        distinct, columns = labels.unique(return_inverse=True)
        return select(score_labels(distinct), torch.stack([texts, columns], dim=1))

    return score
