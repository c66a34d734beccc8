"""The default matcher: one pass over the text, compared with cached label vectors."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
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
from .answers import text_keys
from .correction import Correction
from .evidence import Evidence
from .exclusions import Exclusions
from .label_vectors import label_vectors, weighted_sums
from .mentions import mentions_of
from .moves import NO_LABEL
from .passages import Passage, Splitter
from .probes import PROBES, cosine_scale
from .recipe import Recipe
from .topics import TopicReader, Topics
from .wording import typos_of, unshouted

SOFTMAX = Link("softmax", draws=1.3, lone_label_margin=2.4)
# Judged alone, a label needs a far higher similarity than the best of many does.
SIGMOID_BIAS = -4.0
ALL_LABELS = slice(None)
TEXTS_BETWEEN_REPORTS = 512


class EmbeddingMatcher(BackboneMatcher):
    """Holds a sentence encoder, the `Recipe` that turns its similarities into logits, and any fitted `Correction`."""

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
        self.adapter = format_1.Adapter(*self.options["adapter"]) if self.options.get("adapter") else None
        self.correction = Correction(**self.options["correction"]) if self.options.get("correction") else None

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
        saved = self.options["recipe"]
        return (format_1.Recipe if format_1.began_in_format_1(saved) else Recipe).from_saved(saved)

    def logits(
        self,
        texts: Sequence[str],
        taxonomy: Taxonomy,
        settings: Settings,
        runtime: Runtime,
        wanted: np.ndarray | None = None,
    ) -> Logits:
        labels = self._label_vectors(taxonomy, settings, runtime)
        topics = self._read(self._mended(texts, taxonomy), labels, settings, runtime)
        exclusions = self._exclusions(taxonomy, runtime)
        evidence = self._evidence(topics.vectors, topics.passages, labels, exclusions, taxonomy, settings)
        correction = self.correction_for(taxonomy, settings)
        labels_compete = settings.link.kind == "softmax"
        if correction is None:
            penalty = self.blank_penalty(evidence, runtime)[:, None] if labels_compete else 0
            return Logits(evidence.logits.sub_(penalty).cpu().numpy(), topics.owners)
        nearest = correction.nearest(evidence.similarities(correction.example_vectors))
        logits = correction(evidence, nearest)
        if labels_compete:
            # The link reads the best logit as whether any label fits, and the differences as which one does.
            relevance = correction.relevance(evidence, nearest) - self.blank_penalty(evidence, runtime, nearest)
            logits = logits + (relevance - logits.amax(dim=1))[:, None]
        found = Logits(logits.cpu().numpy(), topics.owners)
        return correction.answers.recall(found, texts, taxonomy, with_ancestors=not labels_compete)

    def whole_evidence(
        self,
        texts: Sequence[str],
        taxonomy: Taxonomy,
        settings: Settings,
        runtime: Runtime,
        progress: Callable[[int], object],
    ) -> Evidence:
        """Read texts as `logits` does, but join the topics of each, since an example's labels are for all of it."""
        labels = self._label_vectors(taxonomy, settings, runtime)
        vectors, passages = [], []
        for start in range(0, len(texts), TEXTS_BETWEEN_REPORTS):
            some = self._mended(texts[start : start + TEXTS_BETWEEN_REPORTS], taxonomy)
            topics = self._read(some, labels, settings, runtime).joined()
            vectors.append(topics.vectors)
            passages += topics.passages
            progress(len(topics.passages))
        return self._evidence(
            torch.cat(vectors), passages, labels, self._exclusions(taxonomy, runtime), taxonomy, settings
        )

    def training_scorer(self, texts: Sequence[str], taxonomy: Taxonomy) -> PairScorer:
        """Training reads the first window of a text as one topic, and encodes only the labels that are asked for."""
        texts = self._mended(texts, taxonomy)
        token_ids = self.sentence_encoder.token_ids(texts, "text", self.max_length)
        vectors = self.sentence_encoder.encode_ids_for_training(token_ids, "text")
        passages = [Passage(ids, text) for ids, text in zip(token_ids, texts, strict=True)]
        encode = partial(self._encode_for_training, side="label")
        with torch.no_grad():
            exclusions = Exclusions(taxonomy, encode)
        known: dict[int, torch.Tensor] = {}

        def score_labels(asked: torch.Tensor) -> torch.Tensor:
            if new := [label for label in asked.tolist() if label not in known]:
                encoded = label_vectors(taxonomy, new, self.recipe, self.settings.hypothesis_template, encode)
                known.update(zip(new, encoded, strict=True))
            labels = torch.stack([known[label] for label in asked.tolist()]) if len(asked) else vectors[:0]
            # In half precision a cosine divided by the temperature would be off by a tenth.
            with torch.autocast(self.device.type, enabled=False):
                evidence = self._evidence(vectors, passages, labels, exclusions, taxonomy, self.settings, asked)
                if correction := self.correction_for(taxonomy, self.settings):
                    return correction(evidence, correction.nearest(evidence.similarities(correction.example_vectors)))
                return evidence.logits

        return scorer_by_labels(score_labels)

    def text_vectors(self, texts: Sequence[str], settings: Settings, runtime: Runtime) -> torch.Tensor:
        """Pool the passages that scoring reads, so that `runtime.encoded` has their vectors already."""
        encoder = self.sentence_encoder
        spelled = encoder.spelled(texts, "text")
        split = self._splitter().split(spelled, self.limit(settings), encoder.capacity("text"), self.recipe)
        passages = [passage for own in split for passage in own]
        vectors = encoder.encode_ids([passage.ids for passage in passages], "text", runtime)
        owners = [owner for owner, own in enumerate(split) for _ in own]
        return weighted_sums(vectors, [passage.weight for passage in passages], owners)

    def head_parameters(self) -> Iterator[nn.Parameter]:
        return self.logit_head.parameters()

    def prepare_for_training(self, taxonomy: Taxonomy, label_sets: Sequence[Sequence[int]], link: str) -> None:
        if self.learned is not None:
            self._adopt(
                self._adapter_for(taxonomy, self.settings), self.correction_for(taxonomy, self.settings), taxonomy
            )
        if link != self.settings.link.kind:
            with torch.no_grad():
                self.logit_head["bias"] += SIGMOID_BIAS if link == "sigmoid" else -SIGMOID_BIAS
        super().prepare_for_training(taxonomy, label_sets, link)

    def forget_fitting(self) -> bool:
        was_fitted = self.learned is not None
        if was_fitted and self.settings.link.kind == "softmax":
            self.update(link=SOFTMAX)
        self.adapter = self.correction = self.learned = None
        self.options = {name: value for name, value in self.options.items() if name not in ("adapter", "correction")}
        return was_fitted

    def copy_calibration(self, other: Self) -> None:
        super().copy_calibration(other)
        if self.correction is not None and other.correction is not None:
            self.correction.gains = other.correction.gains.clone()

    def corrected(self, correction: Correction, taxonomy: Taxonomy, settings: Settings) -> Self:
        """Return a copy, with weights of its own, that has `correction` for the labels of `taxonomy`."""
        adapter = self._adapter_for(taxonomy, settings)
        other = copy.deepcopy(self)
        other._adopt(copy.deepcopy(adapter), correction, taxonomy)
        other.cache.refresh(other)
        for group in ("phrases", "blank"):  # the encoder is the same
            other.cache.share(group, self.cache)
        return other

    def correction_for(self, taxonomy: Taxonomy, settings: Settings) -> Correction | None:
        """Return the correction, if there is one, with its labels followed into `taxonomy`."""
        return self._followed(self.correction, taxonomy, settings)

    def _adapter_for(self, taxonomy: Taxonomy, settings: Settings) -> format_1.Adapter | None:
        return self._followed(self.adapter, taxonomy, settings)

    def _followed(self, module: Any, taxonomy: Taxonomy, settings: Settings) -> Any:
        if module is None:
            return None
        key = (module, taxonomy, settings.rename, self.device)
        return self.cache.get("followed", key, lambda: module.moved(self.learned, taxonomy, settings.rename))

    def _adopt(self, adapter: format_1.Adapter | None, correction: Correction | None, taxonomy: Taxonomy) -> None:
        """Take on what was learned about the labels of `taxonomy`."""
        self.adapter, self.correction, self.learned = adapter, correction, taxonomy
        if adapter is not None:
            self.options["adapter"] = list(adapter.offsets.shape)
        if correction is not None:
            self.options["correction"] = correction.sizes

    def with_recipe(self, recipe: Mapping[str, Any]) -> Self:
        """Return a shallow copy that shares these weights but has another recipe."""
        view = copy.copy(self)
        view.options = self.options | {"recipe": dict(recipe)}
        return view

    def has_answer_for(self, text: str) -> bool:
        return self.correction is not None and bool(self.correction.answers.find(text_keys([text])))

    def as_reranker(self) -> Self:
        recipe = self.options["recipe"]
        return self.with_recipe(recipe | format_1.WHOLE_TEXT) if format_1.is_format_1(recipe) else self

    def as_format_1(self) -> Self:
        recipe, earlier = self.options["recipe"], super().as_format_1()
        if format_1.is_format_1(recipe):
            return earlier
        earlier = earlier.with_recipe(format_1.recipe_for(recipe))
        earlier.update(link=replace(earlier.settings.link, lone_label_margin=0.0))
        return earlier

    def _encode_for_training(self, texts: Sequence[str], side: Side) -> torch.Tensor:
        return self.sentence_encoder.encode_ids_for_training(self.sentence_encoder.token_ids(texts, side), side)

    def _splitter(self) -> Splitter:
        return self.cache.get("splitter", None, lambda: Splitter(self.tokens, self.get_input_embeddings().weight))

    def _label_vectors(self, taxonomy: Taxonomy, settings: Settings, runtime: Runtime) -> torch.Tensor:
        template = settings.hypothesis_template
        encode = partial(self.sentence_encoder.encode_phrases, runtime=runtime)
        make = partial(label_vectors, taxonomy, range(len(taxonomy)), self.recipe, template, encode)
        return self.cache.get("labels", (taxonomy, template, self.recipe, runtime.dtype), make)

    def _exclusions(self, taxonomy: Taxonomy, runtime: Runtime) -> Exclusions:
        encode = partial(self.sentence_encoder.encode_phrases, runtime=runtime)
        return self.cache.get("exclusions", (taxonomy, runtime.dtype), lambda: Exclusions(taxonomy, encode))

    def _mended(self, texts: Sequence[str], taxonomy: Taxonomy) -> Sequence[str]:
        if not self.recipe.mends_wording:
            return texts
        typos = typos_of(taxonomy, self.tokens)
        return [typos.mended(unshouted(text)) for text in texts]

    def _read(self, texts: Sequence[str], labels: torch.Tensor, settings: Settings, runtime: Runtime) -> Topics:
        reader = TopicReader(
            self.sentence_encoder, self._splitter(), labels, self.recipe, self.limit(settings), runtime
        )
        return reader.read(texts)

    def _evidence(
        self,
        vectors: torch.Tensor,
        passages: Sequence[Passage],
        labels: torch.Tensor,
        exclusions: Exclusions,
        taxonomy: Taxonomy,
        settings: Settings,
        asked: torch.Tensor | slice = ALL_LABELS,
    ) -> Evidence:
        """Compare texts with the `asked` labels of the taxonomy, whose vectors are `labels`."""
        recipe, device = self.recipe, vectors.device
        texts = [passage.text for passage in passages]
        mentions = torch.from_numpy(mentions_of(taxonomy, recipe)(texts))[:, asked].to(device)
        is_inner = self.cache.get("inner", taxonomy, lambda: _is_inner(taxonomy))[asked].to(device)
        similarities = recipe.similarities(vectors, labels).add_(mentions, alpha=recipe.mention_bonus)
        if recipe.exclusion_penalty and not exclusions.is_empty:
            similarities -= exclusions.penalties(vectors, recipe)[:, asked]
        gain = self.logit_head["log_gain"].exp() / recipe.temperature
        # In place, since with thousands of labels a new array costs more than the arithmetic.
        similarities -= recipe.inner_penalty * is_inner + recipe.origin
        logits = similarities.mul_(gain).add_(self.logit_head["bias"])
        evidence = Evidence(logits, mentions, texts, vectors, labels, is_inner, asked, recipe)
        if adapter := self._adapter_for(taxonomy, settings):
            token_ids = [passage.ids for passage in passages]
            return replace(evidence, logits=adapter(evidence, token_ids, self._splitter().weights))
        return evidence

    def blank_penalty(self, evidence: Evidence, runtime: Runtime, nearest: torch.Tensor | None = None) -> torch.Tensor:
        """Return for each text the logits by which one that says nothing resembles every short label.

        A text that is more like an example of some label, as `nearest` tells, does say something.
        """
        recipe = self.recipe

        def centroid() -> torch.Tensor:
            blanks = self.sentence_encoder.encode(recipe.blanks, "text", runtime)
            return nn.functional.normalize(blanks.sum(dim=0, keepdim=True))

        similarity = evidence.similarities(self.cache.get("blank", (recipe.blanks, runtime.dtype), centroid))[:, 0]
        floor = recipe.blank_floor if nearest is None else nearest[:, :NO_LABEL].amax(dim=1).clamp(recipe.blank_floor)
        return (similarity - floor).clamp(min=0) * recipe.blank_penalty / recipe.temperature


def _is_inner(taxonomy: Taxonomy) -> torch.Tensor:
    """Mark the labels that mean "nothing more specific fits": those with children, and catch-alls."""
    return torch.from_numpy(~taxonomy.is_leaf | np.array([is_catch_all(name) for name in taxonomy.names]))
