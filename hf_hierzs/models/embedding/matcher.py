"""The default matcher: an encoder reads a text once, `features` compare it with the labels, and a head weighs them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.sentence_modules import read_modules
from ...encoders.probes import cosine_scale
from ...encoders.profiles import find_profile
from ...encoders.runtime import Runtime
from ...encoders.sentence_encoder import SentenceEncoder
from ...store.saved_model import HEAD, SavedModel
from ...store.saved_settings import FROM_NAMES, Link, Settings
from ...taxonomy import Taxonomy
from ...taxonomy.words import loose
from ...text.document import map_fields
from ...text.wording import TypoCorrector, join_spaced_letters, lowercase_if_all_caps
from ..backbone import BackboneMatcher
from ..matcher import Logits, PairScorer, Reasons, Wanted, scorer_by_labels
from ..recalled import Recalled
from .answers import text_keys
from .coding_index import labels_by_phrase
from .features import Evidence, Feature, Labels, build_features
from .fields import has_fields, read_fields, split_fields
from .head import INDEX_SCORE, Head
from .label_mapping import LabelMapping
from .label_vectors import label_vectors, weighted_sums
from .passages import Passage, Splitter
from .reasons import reasons_for
from .recipe import Recipe
from .short_texts import level_shift, without_shortness
from .topics import TopicReader, Topics

SOFTMAX = Link("softmax", draws=1.3, lone_label_margin=2.4)
# Judged alone, a label needs a far higher similarity than the best of many does.
SIGMOID_BIAS = -4.0
TEXTS_BETWEEN_REPORTS = 512


class EmbeddingMatcher(BackboneMatcher):
    """Holds a sentence encoder, the `Recipe` that makes zero-shot logits of its features, and any fitted `Head`."""

    kind = "embedding"
    has_softmax = can_learn = True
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
        "sigmoid": {"negatives": "uniform", "num_negatives": 10},
    }

    def __init__(self, config: Any, tokenizer: Any, options: Mapping[str, Any], backbone: PreTrainedModel) -> None:
        super().__init__(config, tokenizer, options, backbone)
        self.sentence_encoder = SentenceEncoder(self.token_encoder, self.options)
        self.sentence_pooling = self.sentence_encoder.pooling  # so that its weights are saved, moved and trained
        self.logit_head = nn.ParameterDict({"log_gain": torch.zeros(()), "bias": torch.zeros(())})
        self.fitted_head = Head(self.sentence_pooling.size, **self.options[HEAD]) if HEAD in self.options else None

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, options: dict[str, Any]) -> Self:
        backbone = checkpoint.encoder(cls.auto_class)
        if backbone.config.is_encoder_decoder:
            raise ValueError(f"The model {checkpoint.name!r} is an encoder-decoder. Choose an encoder.")
        profile = find_profile(checkpoint, backbone)
        prompts = profile.prompts if checkpoint.prompts is None else checkpoint.prompts
        options, weights = read_modules(checkpoint.module_files, checkpoint.name, prompts)
        matcher = cls(backbone.config, checkpoint.tokenizer, options, backbone)
        matcher.sentence_pooling.load_state_dict(weights)
        matcher.to(backbone.device).update(link=SOFTMAX, calibration=FROM_NAMES, languages=profile.languages)
        factor, offset = profile.scale or cosine_scale(matcher.sentence_encoder)
        matcher.options["recipe"] = asdict(Recipe(factor, offset, **profile.recipe))
        return matcher

    @property
    def recipe(self) -> Recipe:
        return Recipe.from_saved(self.options["recipe"])

    def logits(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime, wanted: Wanted = None
    ) -> Logits:
        labels, features = self._labels(taxonomy, settings, runtime)
        topics = self._read(texts, labels, settings, runtime)
        head = self.head_for(taxonomy, settings)
        evidence = self._evidence(topics, labels, features, head)
        labels_compete = settings.link.kind == "softmax"
        logits = evidence.logits
        if head is not None:
            nearest = head.nearest(evidence)
            logits = self._regrouped(head(evidence, nearest), evidence, settings, runtime)
            if labels_compete:
                # The link reads the best logit as whether any label fits, and the differences as which one does.
                relevance = head.relevance(evidence, nearest) - self.blank_penalty(evidence, runtime, nearest)
                logits = logits + (relevance - logits.amax(dim=1))[:, None]
        elif labels_compete:
            logits = without_shortness(evidence, self._blank(labels.recipe, runtime))
            logits -= self.blank_penalty(evidence, runtime)[:, None]
        return Logits(logits.cpu().numpy(), topics.owners)

    def _regrouped(
        self, logits: torch.Tensor, evidence: Evidence, settings: Settings, runtime: Runtime
    ) -> torch.Tensor:
        """Score merged and split labels as the model learned them, since their new wording would draw other texts."""
        mapping, head = self._mapping(evidence.labels.taxonomy, settings), self.fitted_head
        if mapping is None or head is None or not mapping.regrouped:
            return logits
        old = self.cache.get(
            "old settings", (mapping, settings), lambda: settings.updated(index=mapping.back(settings.index))
        )
        before = self._evidence(evidence.topics, *self._labels(mapping.old, old, runtime), head)
        return mapping.regrouped_logits(logits, head(before), evidence.logits)

    def whole_evidence(
        self,
        texts: Sequence[str],
        taxonomy: Taxonomy,
        settings: Settings,
        runtime: Runtime,
        progress: Callable[[int], object] = lambda count: None,
    ) -> Evidence:
        """Read texts as `logits` does, but join the topics of each, since an example's labels are for all of it."""
        labels, features = self._labels(taxonomy, settings, runtime)
        vectors, passages = [], []
        for start in range(0, len(texts), TEXTS_BETWEEN_REPORTS):
            topics = self._read(texts[start : start + TEXTS_BETWEEN_REPORTS], labels, settings, runtime).joined()
            vectors.append(topics.vectors)
            passages += topics.passages
            progress(len(topics.passages))
        topics = Topics(torch.cat(vectors), passages, np.arange(len(texts)))
        return self._evidence(topics, labels, features, self.head_for(taxonomy, settings))

    def blank_penalty(self, evidence: Evidence, runtime: Runtime, nearest: torch.Tensor | None = None) -> torch.Tensor:
        """Return the logits that each text loses, for every label, by how little it says."""
        return level_shift(evidence, self._blank(evidence.recipe, runtime), nearest)

    def _blank(self, recipe: Recipe, runtime: Runtime) -> torch.Tensor:
        def centroid() -> torch.Tensor:
            blanks = self.sentence_encoder.encode(recipe.blanks, "text", runtime)
            return nn.functional.normalize(blanks.sum(dim=0, keepdim=True))

        return self.cache.get("blank", (recipe.blanks, runtime.dtype), centroid)

    def recall(self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings) -> dict[int, Recalled]:
        head = self.head_for(taxonomy, settings)
        recalled = {}
        if settings.index:
            known, score = labels_by_phrase(settings.index, taxonomy), float(head.index_score) if head else INDEX_SCORE
            for i, text in enumerate(texts):
                if found := known.get(loose(text)):
                    phrase, labels = found
                    recalled[i] = Recalled((tuple(labels),), score / len(labels), phrase)
        if head is not None and len(head.answers.keys):
            recalled |= head.answers.find(text_keys(texts))
        return recalled

    def has_answer_for(self, text: str) -> bool:
        return self.fitted_head is not None and bool(self.fitted_head.answers.find(text_keys([text])))

    @torch.no_grad()
    def reasons(
        self, texts: Sequence[str], labels: Sequence[int], taxonomy: Taxonomy, settings: Settings, runtime: Runtime
    ) -> list[Reasons]:
        if not texts:
            return []
        evidence = self.whole_evidence(texts, taxonomy, settings, runtime)
        head, recalled = self.head_for(taxonomy, settings), self.recall(texts, taxonomy, settings)
        return [reasons_for(evidence, text, label, head, recalled.get(text)) for text, label in enumerate(labels)]

    def text_vectors(self, texts: Sequence[str], settings: Settings, runtime: Runtime) -> torch.Tensor:
        """Pool the passages that scoring reads, so that `runtime.encoded` has their vectors already."""
        encoder, fields = self.sentence_encoder, split_fields(texts, self.recipe)
        spelled = encoder.spelled(fields.values)
        split = self._splitter().split(spelled, self.limit(settings), encoder.capacity("text"), self.recipe)
        passages = [passage for own in split for passage in own]
        vectors = encoder.encode_tokenised([part.text for part in passages], [part.ids for part in passages], runtime)
        owners = [owner for owner, own in enumerate(split) for _ in own]
        vectors = weighted_sums(vectors, [passage.weight for passage in passages], owners)
        return weighted_sums(vectors, fields.vector_weights(self.recipe).tolist(), fields.owners.tolist())

    def training_scorer(self, texts: Sequence[str], taxonomy: Taxonomy) -> PairScorer:
        """Training reads the first window of a text as one topic, and encodes only the labels that are asked for."""
        encoder, recipe = self.sentence_encoder, self.recipe
        texts = [str(text) for text in self._corrected(texts, taxonomy)]
        token_ids = encoder.token_ids(texts, "text", self.max_length)
        passages = [Passage(ids, text) for ids, text in zip(token_ids, texts, strict=True)]
        topics = Topics(encoder.encode_ids_for_training(token_ids, "text"), passages, np.arange(len(texts)))
        head = self.head_for(taxonomy, self.settings)
        known: dict[int, torch.Tensor] = {}

        def encode(phrases: list[str]) -> torch.Tensor:
            return encoder.encode_ids_for_training(encoder.token_ids(phrases, "label"), "label")

        def score_labels(asked: torch.Tensor) -> torch.Tensor:
            if new := [label for label in asked.tolist() if label not in known]:
                encoded = label_vectors(taxonomy, new, recipe, self.settings.hypothesis_template, encode)
                known.update(zip(new, encoded, strict=True))
            vectors = topics.vectors.new_zeros(len(taxonomy), topics.vectors.shape[1])
            if known:
                vectors[list(known)] = torch.stack(list(known.values()))
            labels = Labels(taxonomy, vectors, (), encode, recipe)
            with torch.no_grad():
                features = build_features(labels)
            # In half precision a cosine divided by the temperature would be off by a tenth.
            with torch.autocast(self.device.type, enabled=False):
                evidence = self._evidence(topics, labels, features, head)
                return (head(evidence) if head else evidence.logits)[:, asked]

        return scorer_by_labels(score_labels)

    def head_parameters(self) -> Iterator[nn.Parameter]:
        return self.logit_head.parameters()

    def prepare_for_training(self, taxonomy: Taxonomy, label_sets: Sequence[Sequence[int]], link: str) -> None:
        if head := self.head_for(taxonomy, self.settings):
            self._set_head(head, taxonomy)
        if link != self.settings.link.kind:
            with torch.no_grad():
                self.logit_head["bias"] += SIGMOID_BIAS if link == "sigmoid" else -SIGMOID_BIAS
        super().prepare_for_training(taxonomy, label_sets, link)

    def forget_fitting(self) -> bool:
        was_fitted = self.fitted_head is not None
        if was_fitted and self.settings.link.kind == "softmax":
            self.update(link=SOFTMAX, calibration=FROM_NAMES)
        self.fitted_head = self.learned = None
        self.options = {name: value for name, value in self.options.items() if name != HEAD}
        self.options["recipe"] = self.options["recipe"] | {"field_weights": {}}
        return was_fitted

    def copy_calibration(self, other: Self) -> None:
        super().copy_calibration(other)
        self._copy_from_head(other, "gains")

    def copy_gains_and_ngrams(self, other: Self) -> None:
        self._copy_from_head(other, "gains", "ngram_weights", "document_counts")
        self.options["recipe"] = self.options["recipe"] | {"field_weights": other.recipe.field_weights}

    def _copy_from_head(self, other: Self, *names: str) -> None:
        if self.fitted_head is not None and other.fitted_head is not None:
            head = self.fitted_head.copy()
            for name in names:
                setattr(head, name, getattr(other.fitted_head, name))
            self._set_head(head, self.learned)

    def with_head(self, head: Head, taxonomy: Taxonomy) -> Self:
        """Return a copy that shares the encoder, and has `head` for the labels of `taxonomy`."""
        other = self._shallow_copy()
        other._set_head(head, taxonomy)
        return other

    def with_recipe(self, **numbers: Any) -> Self:
        """Return a copy that shares the weights, and has these numbers of the recipe changed."""
        other = self._shallow_copy()
        other.options["recipe"] = asdict(replace(self.recipe, **numbers))
        return other

    def with_own_weights(self) -> Self:
        other = super().with_own_weights()
        other.cache.refresh(other)
        for group in ("phrases", "blank"):
            other.cache.share(group, self.cache)
        return other

    def saved_form(self) -> SavedModel:
        saved = super().saved_form()
        if self.fitted_head is None:
            return saved
        head = self.fitted_head.without_rare_ngrams().state_dict(prefix=f"{HEAD}.")
        return replace(saved, weights=saved.weights | head)

    def head_for(self, taxonomy: Taxonomy, settings: Settings) -> Head | None:
        """Return the head, if there is one, with its labels followed into `taxonomy`."""
        head = self.fitted_head
        if head is None or (mapping := self._mapping(taxonomy, settings)) is None:
            return head
        return self.cache.get("moved heads", (head, mapping, self.device), lambda: head.moved(mapping))

    def _mapping(self, taxonomy: Taxonomy, settings: Settings) -> LabelMapping | None:
        if self.learned is None or (self.learned == taxonomy and not settings.rename):
            return None
        key = (self.learned, taxonomy, settings.rename)
        return self.cache.get("mappings", key, lambda: LabelMapping(*key))

    def _set_head(self, head: Head, taxonomy: Taxonomy | None) -> None:
        self.fitted_head, self.learned = head, taxonomy
        self.options[HEAD] = head.options

    def _splitter(self) -> Splitter:
        return self.cache.get("splitter", None, lambda: Splitter(self.tokens, self.get_input_embeddings().weight))

    def _labels(self, taxonomy: Taxonomy, settings: Settings, runtime: Runtime) -> tuple[Labels, dict[str, Feature]]:
        recipe, template = self.recipe, settings.hypothesis_template
        encode = partial(self.sentence_encoder.encode_phrases, runtime=replace(runtime, encoded=None))

        def make() -> tuple[Labels, dict[str, Feature]]:
            vectors = label_vectors(taxonomy, range(len(taxonomy)), recipe, template, encode)
            labels = Labels(taxonomy, vectors, settings.index, encode, recipe)
            return labels, build_features(labels)

        return self.cache.get("labels", (taxonomy, template, settings.index, recipe, runtime.dtype), make)

    def _corrected(self, texts: Sequence[str], taxonomy: Taxonomy) -> list[str]:
        typos = self.cache.get("typos", taxonomy, lambda: TypoCorrector(taxonomy, self.tokens.vocabulary))

        def corrected(text: str) -> str:
            return typos.corrected(lowercase_if_all_caps(join_spaced_letters(text)))

        if not self.recipe.reads_fields:
            return [corrected(str(text)) for text in texts]
        return [map_fields(corrected, text) for text in texts]

    def _read(self, texts: Sequence[str], labels: Labels, settings: Settings, runtime: Runtime) -> Topics:
        texts, recipe = self._corrected(texts, labels.taxonomy), labels.recipe
        limit = self.limit(settings)
        reader = TopicReader(self.sentence_encoder, self._splitter(), labels.vectors, recipe, limit, runtime)
        return read_fields(reader, texts) if has_fields(texts, recipe) else reader.read(texts)

    def _evidence(self, topics: Topics, labels: Labels, features: dict[str, Feature], head: Head | None) -> Evidence:
        recipe = labels.recipe
        values = {name: feature(topics) for name, feature in features.items()}
        # In place, since with thousands of labels a new array costs more than the arithmetic.
        total = torch.full_like(values["similarity"], -recipe.origin)
        for name, value in values.items():
            total.add_(value, alpha=recipe.weights[name])
        gain = self.logit_head["log_gain"].exp() / recipe.temperature
        evidence = Evidence(topics, labels, values, total.mul_(gain).add_(self.logit_head["bias"]))
        if head is not None and head.tokens is not None:
            return replace(evidence, logits=head.tokens(evidence, self._splitter().weights))
        return evidence
