"""The cross-encoder of Liu et al. 2021: one pass over each text and label together."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import torch
from torch import nn
from transformers import AutoModelForSequenceClassification

from ..taxonomy import Taxonomy
from .backbone import BackboneMatcher
from .base import Scorer
from .checkpoint import Checkpoint
from .label_texts import short_texts
from .runtime import Runtime
from .settings import Settings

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
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:  # type: ignore[override]
        heads = checkpoint.config.architectures or [type(checkpoint.model).__name__]
        classes = _classes(checkpoint.config) if heads[0].endswith("ForSequenceClassification") else None
        if classes:
            backbone, missing = checkpoint.backbone(cls.auto_class)
        else:
            label2id = {name: i for i, name in NEW_HEAD.items()}
            new_head = {"id2label": NEW_HEAD, "label2id": label2id, "ignore_mismatched_sizes": True}
            backbone, missing = checkpoint.backbone(cls.auto_class, **new_head)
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

    def prepare_for_training(self, taxonomy: Taxonomy, label_sets: Sequence[Sequence[int]], link: str) -> None:
        if link != "sigmoid":
            raise ValueError("A cross-encoder judges each label alone, so train it with the sigmoid objective.")
        super().prepare_for_training(taxonomy, label_sets, link)
        self.options["trained"] = True

    def head_parameters(self) -> Iterator[nn.Parameter]:
        body = set(self.backbone.base_model.parameters())
        return (parameter for parameter in self.parameters() if parameter not in body)

    def scorer(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings | None = None, runtime: Runtime | None = None
    ) -> Scorer:
        template, phrases = (settings or self.settings).hypothesis_template, short_texts(taxonomy)
        premises = self.tokens.ids(texts, self.limit(settings))
        hypotheses: dict[int, list[int]] = {}
        room = self.window - self.tokens.specials(2)

        def score_some(pairs: list[list[int]]) -> torch.Tensor:
            new = sorted({label for _, label in pairs} - hypotheses.keys())
            hypotheses.update(
                zip(new, self.tokens.ids([template.format(phrases[i]) for i in new], room // 2), strict=True)
            )
            rows, owners = [], []
            for pair, (text, label) in enumerate(pairs):
                # Training reads the first window only.
                for window in _windows(premises[text], room - len(hypotheses[label]))[: None if runtime else 1]:
                    rows.append(self.tokens.frame(window, hypotheses[label]))
                    owners.append(pair)
            logits = self.run(rows, runtime, self._logit)
            if len(rows) == len(pairs):
                return logits
            best = logits.new_full((len(pairs),), -torch.inf)
            return best.scatter_reduce(0, torch.tensor(owners, device=best.device), logits, "amax")

        def score(pairs: torch.Tensor | None) -> torch.Tensor:
            if pairs is None:
                everything = torch.cartesian_prod(torch.arange(len(texts)), torch.arange(len(taxonomy)))
                return score(everything).view(len(texts), len(taxonomy))
            if not len(pairs):
                return torch.zeros(0, device=self.device)
            return torch.cat([score_some(some.tolist()) for some in pairs.split(PAIRS_AT_ONCE)])

        return score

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
