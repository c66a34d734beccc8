"""The cross-encoder of Liu et al. 2021: one pass over each text and label together."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn
from transformers import AutoModelForSequenceClassification

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.sentence_modules import check_cross_encoder
from ..encoders.runtime import Runtime
from ..encoders.tokens import Framed
from ..store.saved_settings import Settings
from ..taxonomy import Taxonomy
from ..text.wording import label_phrases
from .backbone import BackboneMatcher
from .matcher import Logits, PairScorer, Wanted

NLI_TEMPLATE = "This example is {}."
NEW_HEAD = {0: "not_entailment", 1: "entailment"}
PAIRS_AT_ONCE = 8192


class CrossEncoderMatcher(BackboneMatcher):
    """The logit is entailment minus contradiction, or a reranker's single output. A long text's best window counts."""

    kind = "cross-encoder"
    one_pass = False
    auto_class = AutoModelForSequenceClassification
    output = "logits"
    default_max_length = 4096
    training_defaults: ClassVar[dict[str, Any]] = {
        "method": "rlhr",
        "learning_rate": 3e-5,
        "num_train_epochs": 1.0,
        "per_device_train_batch_size": 4,
        "train_max_length": 256,
        "disable_dropout": True,
    }

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, options: dict[str, Any]) -> Self:
        check_cross_encoder(checkpoint.module_files, checkpoint.name)
        heads = checkpoint.config.architectures or [type(checkpoint.model).__name__]
        classes = _classes(checkpoint.config) if heads[0].endswith("ForSequenceClassification") else None
        backbone, missing = checkpoint.backbone(cls.auto_class, labels=None if classes else NEW_HEAD)
        trained = classes is not None and not missing
        options = {"classes": classes or [1, 0], "trained": trained}
        matcher = cls(backbone.config, checkpoint.tokenizer, options, backbone)
        matcher.update(hypothesis_template=NLI_TEMPLATE if classes and len(classes) == 2 else "{}")
        return matcher

    def check_usable(self) -> None:
        if not self.options["trained"]:
            raise ValueError(
                f"The model {self.config.name_or_path!r} has no head that was trained to match texts with labels: an "
                "NLI model has a class named 'entailment'. Choose an NLI or a sentence-embedding model, or train this "
                "one with `hierzs train`."
            )

    def head_parameters(self) -> Iterator[nn.Parameter]:
        body = set(self.backbone.base_model.parameters())
        return (parameter for parameter in self.parameters() if parameter not in body)

    def logits(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime, wanted: Wanted = None
    ) -> Logits:
        if wanted is None:
            wanted = np.ones((len(texts), len(taxonomy)), dtype=bool)
        windows_of = self._window_maker(texts, taxonomy, settings)
        values = np.full(wanted.shape, np.nan, dtype=np.float32)
        pairs = np.argwhere(wanted)
        for start in range(0, len(pairs), PAIRS_AT_ONCE):
            some = pairs[start : start + PAIRS_AT_ONCE]
            windows = [windows_of(text, label) for text, label in some.tolist()]
            found = self.token_encoder.run(list(chain.from_iterable(windows)), self._logit, runtime)
            first_windows = np.cumsum([0, *map(len, windows[:-1])])
            values[some[:, 0], some[:, 1]] = np.maximum.reduceat(found.cpu().numpy(), first_windows)
        return Logits(values, np.arange(len(texts)))

    def training_scorer(self, texts: Sequence[str], taxonomy: Taxonomy) -> PairScorer:
        """Training reads only the first window of a text."""
        windows_of = self._window_maker(texts, taxonomy, self.settings)

        def score(pairs: torch.Tensor) -> torch.Tensor:
            if not len(pairs):
                return torch.zeros(0, device=self.device)
            first_windows = [windows_of(text, label)[0] for text, label in pairs.tolist()]
            return self.token_encoder.run_for_training(first_windows, self._logit)

        return score

    def _window_maker(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings
    ) -> Callable[[int, int], list[Framed]]:
        """Return a function from a text's and a label's index to the model's input for each window of the text."""
        phrases = label_phrases(taxonomy)
        premises = self.tokens.ids(texts, self.limit(settings))
        capacity = self.token_encoder.window - self.tokens.specials(2)

        @cache
        def hypothesis_of(label: int) -> list[int]:
            return self.tokens.ids([settings.hypothesis_template.format(phrases[label])], capacity // 2)[0]

        def windows_of(text: int, label: int) -> list[Framed]:
            hypothesis = hypothesis_of(label)
            windows = _windows(premises[text], capacity - len(hypothesis))
            return [self.tokens.frame(window, hypothesis) for window in windows]

        return windows_of

    def _logit(self, logits: torch.Tensor, _mask: torch.Tensor) -> torch.Tensor:
        positive, *negative = self.options["classes"]
        return logits[:, positive].float() - (logits[:, negative[0]].float() if negative else 0)


def _classes(config: Any) -> list[int] | None:
    """Return the index of the class that speaks for a match and, if there is one, of the class against it."""
    names = {int(i): name.lower() for i, name in config.id2label.items()}
    if len(names) == 1:
        return [0]
    positive = next((i for i, name in names.items() if name.startswith("entail")), None)
    if positive is None:
        return None
    fallback = len(names) - 1 if positive == 0 else 0
    return [positive, next((i for i, name in names.items() if name.startswith("contradict")), fallback)]


def _windows(ids: list[int], size: int) -> list[list[int]]:
    """Cut `ids` into windows that overlap by an eighth, so that a sentence on a border is whole in one of them."""
    overlap = size // 8
    return [ids[start : start + size] for start in range(0, max(len(ids) - overlap, 1), size - overlap)]
