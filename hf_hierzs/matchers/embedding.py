"""The default matcher: one pass over the text, compared with cached label vectors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from ..links import Link
from ..taxonomy import Taxonomy
from ..taxonomy.words import is_catch_all
from . import adapting, topics
from .adapter import Adapter, Evidence, hashed_counts
from .base import Lesson, Scorer, select
from .checkpoint import Checkpoint
from .label_texts import weighted_texts
from .mentions import mentions_of
from .passages import Passage, Splitter
from .pooling import read_modules
from .probes import BLANKS, PROBES, cosine_scale
from .runtime import Runtime
from .sentence_encoder import SentenceEncoder
from .settings import Settings

SOFTMAX = Link("softmax", draws=1.3)
# Judged alone, a label needs a far higher similarity than the best of many does.
SIGMOID_BIAS = -4.0
# Where the examples show that texts have one path, passages must differ far more to be read apart.
ONE_SUBJECT, FEWEST_FOR_ONE_SUBJECT = {"topic_margin": 0.25, "topic_floor": 0.23, "filler_margin": 0.35}, 30


@dataclass(frozen=True)
class Recipe:
    """What zero-shot scoring rests on, saved with the model. All numbers but the first three are similarities."""

    cosine_factor: float = 1.0
    cosine_offset: float = 0.0
    path_weight: float = 2.5
    mention_bonus: float = 0.18
    inner_penalty: float = 0.03
    origin: float = 0.25
    temperature: float = 0.05
    subject_shift: float = 0.16
    topic_margin: float = 0.07
    topic_floor: float = 0.19
    filler_margin: float = 0.2
    key_sentence_floor: float = 0.35
    blank_floor: float = 0.25
    blank_penalty: float = 0.5
    blanks: Sequence[str] = BLANKS


class EmbeddingMatcher(SentenceEncoder):
    """The logit is `(similarity + mention bonus - inner penalty - origin) / temperature`, then any fitted adapter."""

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

    def __init__(
        self, config: Any, tokenizer: Any, options: Mapping[str, Any], backbone: PreTrainedModel | None = None
    ) -> None:
        super().__init__(config, tokenizer, options, backbone)
        self.logit_head = nn.ParameterDict({"log_gain": torch.zeros(()), "bias": torch.zeros(())})
        self.adapter = Adapter(*self.options["adapter"]) if self.options.get("adapter") else None

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:  # type: ignore[override]
        options, weights = read_modules(checkpoint)
        backbone = checkpoint.encoder(cls.auto_class)
        if backbone.config.is_encoder_decoder:
            raise ValueError(f"The model {checkpoint.name!r} is an encoder-decoder. Choose an encoder.")
        matcher = cls(backbone.config, checkpoint.tokenizer, options, backbone)
        matcher.sentence_pooling.load_state_dict(weights)
        matcher.to(backbone.device).update(link=SOFTMAX)
        with torch.no_grad():
            probes = matcher.encode(list(PROBES.values()), "text", None), matcher.encode(list(PROBES), "label", None)
        matcher.options["recipe"] = asdict(Recipe(*cosine_scale(*probes)))
        return matcher

    @property
    def recipe(self) -> Recipe:
        return Recipe(**self.options["recipe"])

    def adapt(self, adapter: Adapter, taxonomy: Taxonomy) -> None:
        """Take on what was learned about the labels of `taxonomy`."""
        self.adapter, self.learned = adapter, taxonomy
        self.options["adapter"] = list(adapter.offsets.shape)

    def learn(self, lesson: Lesson, settings: Settings, runtime: Runtime) -> bool:
        if not lesson.train.texts and not lesson.unlabeled:
            return False
        taxonomy, size = lesson.taxonomy, self.sentence_pooling.size
        adapter = self._adapter_for(taxonomy, settings) or Adapter(len(taxonomy), size).to(self.device)
        features = size + adapting.buckets(taxonomy) if lesson.train.texts and len(adapter.center) == size else 0

        def read(texts: Sequence[str]) -> list[Evidence]:
            chunks = (texts[start : start + 1024] for start in range(0, len(texts), 1024))
            return [self.evidence(chunk, taxonomy, settings, runtime, features) for chunk in chunks]

        self.adapt(adapting.learn(adapter, lesson, read, self.recipe.temperature), taxonomy)
        if len(lesson.train.texts) >= FEWEST_FOR_ONE_SUBJECT:
            has_one = adapting.path_ends(lesson.train.gold, taxonomy).sum(axis=1).mean() < 1.05
            margins = {name: value if has_one else getattr(Recipe, name) for name, value in ONE_SUBJECT.items()}
            self.options["recipe"] = self.options["recipe"] | margins
        return bool(lesson.train.texts)

    def head_parameters(self) -> Iterator[nn.Parameter]:
        return self.logit_head.parameters()

    def prepare_for_training(self, taxonomy: Taxonomy, label_sets: Sequence[Sequence[int]], link: str) -> None:
        if adapter := self._adapter_for(taxonomy, self.settings):
            self.adapt(adapter, taxonomy)
        if link != self.settings.link.kind:
            with torch.no_grad():
                self.logit_head["bias"] += SIGMOID_BIAS if link == "sigmoid" else -SIGMOID_BIAS
        super().prepare_for_training(taxonomy, label_sets, link)

    def scorer(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings | None = None, runtime: Runtime | None = None
    ) -> Scorer:
        settings = settings or self.settings
        if runtime is not None:
            logits = self._logits(self.evidence(texts, taxonomy, settings, runtime), taxonomy, settings)
            return lambda pairs: select(logits, pairs)
        token_ids = self.tokens.ids(self.spelled(texts, "text"), min(self.limit(settings), self.room("text")))
        vectors = self.encode_ids(token_ids, "text", None)
        passages = [Passage(ids, text) for ids, text in zip(token_ids, texts, strict=True)]
        known: dict[int, torch.Tensor] = {}

        def score(pairs: torch.Tensor | None) -> torch.Tensor:
            if pairs is None:
                return score_labels(torch.arange(len(taxonomy)))
            labels, columns = pairs[:, 1].cpu().unique(return_inverse=True)
            return select(score_labels(labels), torch.stack([pairs[:, 0].cpu(), columns], dim=1))

        def score_labels(labels: torch.Tensor) -> torch.Tensor:
            if new := [label for label in labels.tolist() if label not in known]:
                known.update(zip(new, self._label_vectors(taxonomy, new, settings, None), strict=True))
            label_vectors = torch.stack([known[i] for i in labels.tolist()]) if len(labels) else vectors[:0]
            # In half precision a cosine divided by the temperature would be off by a tenth.
            with torch.autocast(self.device.type, enabled=False):
                evidence = self._evidence(vectors, passages, label_vectors, taxonomy, labels)
                return self._logits(evidence, taxonomy, settings, labels)

        return score

    def topics(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime
    ) -> tuple[np.ndarray, np.ndarray]:
        recipe, label_vectors = self.recipe, self._all_label_vectors(taxonomy, settings, runtime)
        passages, vectors, spans = self._read(texts, settings, runtime)
        several = [i for span in spans if len(span) > 1 for i in span]
        similarities = self._similarities(vectors[several], label_vectors).cpu().numpy()
        groups: list[list[int]] = []
        owners, start = [], 0
        for i, span in enumerate(spans):
            found = [list(span)]
            if len(span) > 1:
                own, start = similarities[start : start + len(span)], start + len(span)
                grouped = topics.group(own, recipe.topic_margin, recipe.topic_floor, recipe.filler_margin)
                found = [[span[p] for p in some] for some in grouped]
                is_long = sum(len(passages[p].ids) for p in span) > 2 * self.room("text")
                if is_long and own.max() < recipe.key_sentence_floor:
                    for sentence, vector in self._key_sentence(texts[i], label_vectors, settings, runtime):
                        found = [[len(passages)]]
                        passages.append(sentence)
                        vectors = torch.cat([vectors, vector[None]])
            groups += found
            owners += [i] * len(found)
        vectors, passages = _pooled(vectors, passages, groups)
        logits = self._logits(self._evidence(vectors, passages, label_vectors, taxonomy), taxonomy, settings)
        if settings.link.kind == "softmax":
            logits = logits - self._blankness(vectors, runtime)
        return logits.cpu().numpy(), np.array(owners)

    def _blankness(self, vectors: torch.Tensor, runtime: Runtime) -> torch.Tensor:
        """Return the `[topics, 1]` logits by which a text that says nothing resembles every short label."""
        recipe = self.recipe

        def centroid() -> torch.Tensor:
            return nn.functional.normalize(self.encode(recipe.blanks, "text", runtime).sum(dim=0, keepdim=True))

        blank = self.cache.get("blank", (runtime.dtype, runtime.backend), centroid)
        excess = (self._similarities(vectors, blank) - recipe.blank_floor).clamp(min=0)
        return excess * recipe.blank_penalty / recipe.temperature

    def evidence(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime, features: int = 0
    ) -> Evidence:
        """Return what is known about each whole text and every label, with at least so many `features`."""
        passages, vectors, spans = self._read(texts, settings, runtime)
        label_vectors = self._all_label_vectors(taxonomy, settings, runtime)
        return self._evidence(*_pooled(vectors, passages, spans), label_vectors, taxonomy, features=features)

    def _read(
        self, texts: Sequence[str], settings: Settings, runtime: Runtime
    ) -> tuple[list[Passage], torch.Tensor, list[range]]:
        """Return all the passages, their vectors, and which of them each text has."""
        sizes = self.limit(settings), self.room("text")
        split = self._splitter().split(self.spelled(texts, "text"), *sizes, self.recipe.subject_shift)
        passages = [passage for own in split for passage in own]
        ends = np.cumsum([len(own) for own in split]).tolist()
        spans = [range(end - len(own), end) for own, end in zip(split, ends, strict=True)]
        return passages, self.encode_ids([passage.ids for passage in passages], "text", runtime), spans

    def _key_sentence(
        self, text: str, label_vectors: torch.Tensor, settings: Settings, runtime: Runtime
    ) -> Iterator[tuple[Passage, torch.Tensor]]:
        """Yield the sentence, if there is one, that clearly has a label although no window of the text does."""
        sizes = self.limit(settings), self.room("text")
        if sentences := self._splitter().sentences(self.spelled([text], "text")[0], *sizes):
            vectors = self.encode_ids([sentence.ids for sentence in sentences], "text", runtime)
            best, index = self._similarities(vectors, label_vectors).amax(dim=1).max(dim=0)
            if best >= self.recipe.key_sentence_floor:
                yield sentences[index], vectors[index]

    def _splitter(self) -> Splitter:
        return self.cache.get("splitter", None, lambda: Splitter(self.tokens, self.get_input_embeddings().weight))

    def _all_label_vectors(self, taxonomy: Taxonomy, settings: Settings, runtime: Runtime) -> torch.Tensor:
        key = (taxonomy, settings.hypothesis_template, runtime.dtype, runtime.backend)
        labels = range(len(taxonomy))
        return self.cache.get("labels", key, lambda: self._label_vectors(taxonomy, labels, settings, runtime))

    def _label_vectors(
        self, taxonomy: Taxonomy, labels: Sequence[int], settings: Settings, runtime: Runtime | None
    ) -> torch.Tensor:
        path_weight, phrases = self.recipe.path_weight, dict[str, int]()
        rows, columns, weights = [], [], []
        for row, label in enumerate(labels):
            for text, weight in weighted_texts(taxonomy, label, path_weight):
                rows.append(row)
                columns.append(phrases.setdefault(settings.hypothesis_template.format(text), len(phrases)))
                weights.append(weight)
        texts = list(phrases)
        vectors = self.encode(texts, "label", None) if runtime is None else self.encode_phrases(texts, runtime)
        parts = vectors[columns] * vectors.new_tensor(weights)[:, None]
        sums = parts.new_zeros(len(labels), parts.shape[1]).index_add(0, torch.tensor(rows, device=parts.device), parts)
        return nn.functional.normalize(sums, dim=1)

    def _similarities(self, vectors: torch.Tensor, label_vectors: torch.Tensor) -> torch.Tensor:
        recipe = self.recipe
        return (vectors * recipe.cosine_factor) @ label_vectors.T + recipe.cosine_offset

    def _evidence(
        self,
        vectors: torch.Tensor,
        passages: Sequence[Passage],
        label_vectors: torch.Tensor,
        taxonomy: Taxonomy,
        labels: torch.Tensor | slice = slice(None),
        features: int = 0,
    ) -> Evidence:
        recipe, device = self.recipe, vectors.device
        mentions = torch.from_numpy(mentions_of(taxonomy)([passage.text for passage in passages]))[:, labels].to(device)
        is_inner = self.cache.get("inner", taxonomy, lambda: _is_inner(taxonomy))[labels].to(device)
        similarities = self._similarities(vectors, label_vectors).add(mentions, alpha=recipe.mention_bonus)
        gain = self.logit_head["log_gain"].exp() / recipe.temperature
        logits = (similarities - (recipe.inner_penalty * is_inner + recipe.origin)) * gain + self.logit_head["bias"]
        if (hashed := max(features, len(self.adapter.center) if self.adapter else 0) - vectors.shape[1]) > 0:
            counts = hashed_counts([passage.ids for passage in passages], self._splitter().weights, hashed)
            vectors = torch.cat([vectors, counts.to(device)], dim=1)
        return Evidence(logits, mentions, vectors, label_vectors, is_inner)

    def _logits(
        self, evidence: Evidence, taxonomy: Taxonomy, settings: Settings, labels: torch.Tensor | slice = slice(None)
    ) -> torch.Tensor:
        adapter = self._adapter_for(taxonomy, settings)
        return evidence.logits if adapter is None else adapter(evidence, labels)

    def _adapter_for(self, taxonomy: Taxonomy, settings: Settings) -> Adapter | None:
        adapter, learned = self.adapter, self.learned
        if adapter is None or learned is None:
            return None
        key = (adapter, taxonomy, settings.rename, self.device)
        return self.cache.get("adapters", key, lambda: adapter.moved(learned, taxonomy, settings.rename))


def _is_inner(taxonomy: Taxonomy) -> torch.Tensor:
    """Mark the labels that mean "nothing more specific fits": those with children, and catch-alls."""
    return torch.from_numpy(~taxonomy.is_leaf | np.array([is_catch_all(name) for name in taxonomy.names]))


def _pooled(
    vectors: torch.Tensor, passages: Sequence[Passage], groups: Sequence[Sequence[int]]
) -> tuple[torch.Tensor, list[Passage]]:
    """Merge each group of passages into one vector and one passage."""
    members = [i for group in groups for i in group]
    rows = torch.tensor([row for row, group in enumerate(groups) for _ in group], device=vectors.device)
    parts = vectors[members] * vectors.new_tensor([passages[i].weight for i in members])[:, None]
    sums = parts.new_zeros(len(groups), parts.shape[1]).index_add(0, rows, parts)
    merged = [
        Passage([token for i in group for token in passages[i].ids], " ".join(passages[i].text for i in group))
        for group in groups
    ]
    return nn.functional.normalize(sums, dim=1), merged
