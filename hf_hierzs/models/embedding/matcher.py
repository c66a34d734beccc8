"""The default matcher: one pass over the text, compared with cached label vectors."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from ...taxonomy import Taxonomy
from ...taxonomy.words import is_catch_all
from ..backbone import BackboneMatcher
from ..checkpoint import Checkpoint
from ..encoders.runtime import Runtime
from ..encoders.sentence_encoder import SentenceEncoder, Side
from ..matcher import Logits, PairScorer, scorer_by_labels
from ..saved_settings import NEW_MODEL_SETTINGS, Link, Settings
from . import format_1
from .adapter import Adapter, Evidence, hashed_counts
from .label_vectors import label_vectors
from .mentions import mentions_of
from .passages import Passage, Splitter
from .probes import PROBES, cosine_scale
from .recipe import Recipe
from .topics import TopicReader, Topics

SOFTMAX = Link("softmax", draws=1.3)
# Judged alone, a label needs a far higher similarity than the best of many does.
SIGMOID_BIAS = -4.0
ALL_LABELS = slice(None)


class EmbeddingMatcher(BackboneMatcher):
    """Holds a sentence encoder, the `Recipe` that turns its similarities into logits, and any fitted `Adapter`."""

    kind = "embedding"
    training_defaults: ClassVar[dict[str, Any]] = {
        "objective": "softmax",
        "negatives": "siblings",
        "num_negatives": 1,
        "learning_rate": 1e-4,
        "head_learning_rate": 1e-2,
        "num_train_epochs": 1.0,
        "per_device_train_batch_size": 32,
        "train_max_length": 128,
        "frozen_layers": 0.5,
        "disable_dropout": True,
        "fit": True,
        "sigmoid": {"negatives": "uniform", "num_negatives": 10},
    }

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any], backbone: PreTrainedModel) -> None:
        super().__init__(config, tokenizer, options, backbone)
        self.sentence_encoder = SentenceEncoder(self.token_encoder, self.options)
        self.sentence_pooling = self.sentence_encoder.pooling  # so that its weights are saved, moved and trained
        self.logit_head = nn.ParameterDict({"log_gain": torch.zeros(()), "bias": torch.zeros(())})
        self.adapter = Adapter(*self.options["adapter"]) if self.options.get("adapter") else None

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:  # type: ignore[override]
        options, weights = checkpoint.sentence_modules()
        backbone = checkpoint.encoder(cls.auto_class)
        if backbone.config.is_encoder_decoder:
            raise ValueError(f"The model {checkpoint.name!r} is an encoder-decoder. Choose an encoder.")
        matcher = cls(backbone.config, checkpoint.tokenizer, options, backbone)
        matcher.sentence_pooling.load_state_dict(weights)
        matcher.to(backbone.device).update(link=SOFTMAX, **NEW_MODEL_SETTINGS)
        with torch.no_grad():
            texts = matcher._encode_for_training(list(PROBES.values()), "text")
            labels = matcher._encode_for_training(list(PROBES), "label")
        matcher.options["recipe"] = asdict(Recipe(*cosine_scale(texts, labels)))
        return matcher

    @property
    def recipe(self) -> Recipe:
        return Recipe(**(format_1.IMPLIED_NUMBERS | self.options["recipe"]))

    def logits(
        self,
        texts: Sequence[str],
        taxonomy: Taxonomy,
        settings: Settings,
        runtime: Runtime,
        wanted: np.ndarray | None = None,
    ) -> Logits:
        evidence, topics = self.evidence(texts, taxonomy, settings, runtime)
        logits = self._adapted(evidence, taxonomy, settings)
        if settings.link.kind == "softmax":
            logits = logits - self._blank_penalty(topics.vectors, runtime)
        return Logits(logits.cpu().numpy(), topics.owners)

    def evidence(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime, features: int = 0
    ) -> tuple[Evidence, Topics]:
        """Return the texts' topics, and what is known about each and every label, with at least so many `features`."""
        labels = self._label_vectors(taxonomy, settings, runtime)
        similarities = partial(self._similarities, labels=labels)
        limit = self.limit(settings)
        reader = TopicReader(self.sentence_encoder, self._splitter(), similarities, self.recipe, limit, runtime)
        topics = reader.read(texts)
        return self._compare(topics.vectors, topics.passages, labels, taxonomy, features=features), topics

    def training_scorer(self, texts: Sequence[str], taxonomy: Taxonomy) -> PairScorer:
        """Training reads the first window of a text as one topic, and encodes only the labels that are asked for."""
        token_ids = self.sentence_encoder.token_ids(texts, "text", self.max_length)
        vectors = self.sentence_encoder.encode_ids_for_training(token_ids, "text")
        passages = [Passage(ids, text) for ids, text in zip(token_ids, texts, strict=True)]
        encode = partial(self._encode_for_training, side="label")
        known: dict[int, torch.Tensor] = {}

        def score_labels(asked: torch.Tensor) -> torch.Tensor:
            if new := [label for label in asked.tolist() if label not in known]:
                encoded = label_vectors(taxonomy, new, self.recipe, self.settings.hypothesis_template, encode)
                known.update(zip(new, encoded, strict=True))
            labels = torch.stack([known[label] for label in asked.tolist()]) if len(asked) else vectors[:0]
            # In half precision a cosine divided by the temperature would be off by a tenth.
            with torch.autocast(self.device.type, enabled=False):
                evidence = self._compare(vectors, passages, labels, taxonomy, asked)
                return self._adapted(evidence, taxonomy, self.settings, asked)

        return scorer_by_labels(score_labels)

    def text_vectors(self, texts: Sequence[str], runtime: Runtime) -> torch.Tensor:
        return self.sentence_encoder.encode(texts, "text", runtime)

    def head_parameters(self) -> Iterator[nn.Parameter]:
        return self.logit_head.parameters()

    def prepare_for_training(self, taxonomy: Taxonomy, label_sets: Sequence[Sequence[int]], link: str) -> None:
        if adapter := self.adapter_for(taxonomy, self.settings):
            self.use_adapter(adapter, taxonomy)
        if link != self.settings.link.kind:
            with torch.no_grad():
                self.logit_head["bias"] += SIGMOID_BIAS if link == "sigmoid" else -SIGMOID_BIAS
        super().prepare_for_training(taxonomy, label_sets, link)

    def use_adapter(self, adapter: Adapter, taxonomy: Taxonomy) -> None:
        """Take on what was learned about the labels of `taxonomy`."""
        self.adapter = adapter
        self.learned = taxonomy
        self.options["adapter"] = list(adapter.offsets.shape)

    def adapter_for(self, taxonomy: Taxonomy, settings: Settings) -> Adapter | None:
        """Return the adapter, if there is one, with its labels followed into `taxonomy`."""
        adapter, learned = self.adapter, self.learned
        if adapter is None or learned is None:
            return None
        key = (adapter, taxonomy, settings.rename, self.device)
        return self.cache.get("adapters", key, lambda: adapter.moved(learned, taxonomy, settings.rename))

    def with_recipe(self, recipe: Mapping[str, Any]) -> Self:
        """Return a shallow copy that shares these weights but has another recipe."""
        view = copy.copy(self)
        view.options = self.options | {"recipe": dict(recipe)}
        return view

    def as_reranker(self) -> Self:
        recipe = self.options["recipe"]
        return self.with_recipe(recipe | format_1.WHOLE_TEXT) if format_1.is_format_1(recipe) else self

    def as_format_1(self) -> Self:
        recipe, earlier = self.options["recipe"], super().as_format_1()
        return earlier if format_1.is_format_1(recipe) else earlier.with_recipe(format_1.recipe_for(recipe))

    def _encode_for_training(self, texts: Sequence[str], side: Side) -> torch.Tensor:
        return self.sentence_encoder.encode_ids_for_training(self.sentence_encoder.token_ids(texts, side), side)

    def _splitter(self) -> Splitter:
        return self.cache.get("splitter", None, lambda: Splitter(self.tokens, self.get_input_embeddings().weight))

    def _label_vectors(self, taxonomy: Taxonomy, settings: Settings, runtime: Runtime) -> torch.Tensor:
        template = settings.hypothesis_template
        encode = partial(self.sentence_encoder.encode_phrases, runtime=runtime)
        make = partial(label_vectors, taxonomy, range(len(taxonomy)), self.recipe, template, encode)
        return self.cache.get("labels", (taxonomy, template, runtime.dtype), make)

    def _similarities(self, vectors: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        recipe = self.recipe
        return (vectors * recipe.cosine_factor) @ labels.T + recipe.cosine_offset

    def _compare(
        self,
        vectors: torch.Tensor,
        passages: Sequence[Passage],
        labels: torch.Tensor,
        taxonomy: Taxonomy,
        asked: torch.Tensor | slice = ALL_LABELS,
        features: int = 0,
    ) -> Evidence:
        """Compare texts with the `asked` labels of the taxonomy, whose vectors are `labels`."""
        recipe, device = self.recipe, vectors.device
        mentions = mentions_of(taxonomy, recipe)([passage.text for passage in passages])
        mentions = torch.from_numpy(mentions)[:, asked].to(device)
        is_inner = self.cache.get("inner", taxonomy, lambda: _is_inner(taxonomy))[asked].to(device)
        similarities = self._similarities(vectors, labels).add(mentions, alpha=recipe.mention_bonus)
        gain = self.logit_head["log_gain"].exp() / recipe.temperature
        logits = (similarities - (recipe.inner_penalty * is_inner + recipe.origin)) * gain + self.logit_head["bias"]
        buckets = max(features, len(self.adapter.center) if self.adapter else 0) - vectors.shape[1]
        if buckets > 0:
            counts = hashed_counts([passage.ids for passage in passages], self._splitter().weights, buckets, recipe)
            vectors = torch.cat([vectors, counts.to(device)], dim=1)
        return Evidence(logits, mentions, vectors, labels, is_inner)

    def _adapted(
        self, evidence: Evidence, taxonomy: Taxonomy, settings: Settings, asked: torch.Tensor | slice = ALL_LABELS
    ) -> torch.Tensor:
        adapter = self.adapter_for(taxonomy, settings)
        return evidence.logits if adapter is None else adapter(evidence, asked)

    def _blank_penalty(self, vectors: torch.Tensor, runtime: Runtime) -> torch.Tensor:
        """Return the `[topics, 1]` logits by which a text that says nothing resembles every short label."""
        recipe = self.recipe

        def centroid() -> torch.Tensor:
            blanks = self.sentence_encoder.encode(recipe.blanks, "text", runtime)
            return nn.functional.normalize(blanks.sum(dim=0, keepdim=True))

        similarity = self._similarities(vectors, self.cache.get("blank", runtime.dtype, centroid))
        return (similarity - recipe.blank_floor).clamp(min=0) * recipe.blank_penalty / recipe.temperature


def _is_inner(taxonomy: Taxonomy) -> torch.Tensor:
    """Mark the labels that mean "nothing more specific fits": those with children, and catch-alls."""
    return torch.from_numpy(~taxonomy.is_leaf | np.array([is_catch_all(name) for name in taxonomy.names]))
