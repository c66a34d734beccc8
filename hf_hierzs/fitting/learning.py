"""Teaching the default model, block by block, so that memory does not grow with the number of texts."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from ..models import Link, Matcher, Runtime, Settings
from ..models.embedding import EmbeddingMatcher
from ..models.embedding.answers import text_keys
from ..models.embedding.features import Evidence
from ..models.embedding.fields import split_fields
from ..models.embedding.head import INDEX_SCORE, Head
from ..models.embedding.label_mapping import NO_LABEL
from ..models.embedding.ngrams import common_ngrams
from ..models.embedding.recipe import Recipe
from ..models.matcher import STUDENT_DROPPED
from ..scoring.link import noise_level
from ..taxonomy import Taxonomy
from . import fields
from .answers import IMAGINED_AGREEMENTS, answers_with_scores
from .examples import closer_without_self, count_ngrams, label_matrix, learn_examples
from .gains import Prior, choices_among_best, most_probable_gains
from .rows import Labeled, evenly_spaced
from .unlabeled import UnlabeledLearner, centroid_weights

MAX_BLOCK_TEXTS = 3072
MAX_BLOCK_SCORES = 8_000_000

# The share of the texts that may get no label, so that those which belong nowhere get none.
UNLABELED_LOSS = 0.02
EXAMPLE_LOSS = 0.04
# More may, if that is what it takes to turn away this share of the examples of "no label".
MAX_EXAMPLE_LOSS = 0.08
NONE_RECALL = 0.95
# The highest logit that a text may need. Examples that are much alike must not shut out other ways to say the same.
MAX_LEVEL = 4.0
MAX_UNLABELED_LEVEL = 2.5
# With so many texts the margin moves half way to what they call for.
HALF_WAY_TEXTS = 50
FEWEST_TO_ADMIT = 5

FEWEST_UNSEEN = 10
# The gains are chosen as if some labels had no examples, which leaves the others' probabilities a little too flat.
SCALE_AFTER_EXAMPLES = 1.15

# Where the examples show that texts have one path, passages must differ far more to be read apart.
ONE_SUBJECT = {"topic_margin": 0.25, "topic_floor": 0.23, "filler_margin": 0.35}
FEWEST_FOR_ONE_SUBJECT = 30

Progress = Callable[[int], object]
"""Is told how many more texts are done."""


def learn(
    matcher: Matcher,
    taxonomy: Taxonomy,
    settings: Settings,
    runtime: Runtime,
    examples: Labeled,
    unlabeled: Sequence[str] = (),
    validation: Labeled | None = None,
    progress: Progress = lambda count: None,
) -> Matcher:
    """Return a matcher that has learned from prepared texts, with the `settings` that suit it. `matcher` is unchanged.

    The two share their encoder, so call `with_own_weights` on one that is to be kept. A kind that cannot learn comes
    back as it is. `validation` only says how likely the labels without examples are.
    """
    view = matcher.viewed_with(settings, None, None)
    if not isinstance(view, EmbeddingMatcher) or not (examples or unlabeled):
        return view
    if view.student is not None:
        warnings.warn(STUDENT_DROPPED, stacklevel=2)
        view = view.with_student(None)
    # The fitted weights must be float32 and trainable, whatever mode the caller is in.
    with torch.inference_mode(False), torch.no_grad(), torch.autocast(view.device.type, enabled=False):
        learner = Learner(view, taxonomy, settings, runtime, progress)
        new = learner.remember(examples) if examples else examples
        learner.weigh_fields(new)
        if unlabeled:
            learner.learn_unlabeled(unlabeled)
        if new:
            learner.learn_examples(new)
        if examples and validation:
            learner.weigh_unseen_labels(validation)
        fitted = learner.fitted()
    fitted.update(link=learner.link(), rename=())
    return fitted


class Learner:
    """Learns for a copy of `matcher`, which itself stays as it is."""

    def __init__(
        self,
        matcher: EmbeddingMatcher,
        taxonomy: Taxonomy,
        settings: Settings,
        runtime: Runtime,
        progress: Progress,
    ) -> None:
        matcher.cache.refresh(matcher)
        self.matcher = matcher
        self.taxonomy = taxonomy
        self.settings = settings
        self.runtime = runtime
        self.progress = progress
        # The logit that a text needs in order to get a label
        self.level = noise_level(settings.link, len(taxonomy)) - settings.link.shift
        before = matcher.head_for(taxonomy, settings) or Head(matcher.sentence_pooling.size, len(taxonomy))
        self.head = copy.deepcopy(before.without_rare_ngrams()).to(matcher.device)
        self.num_earlier = float(before.num_documents + (before.tokens.num_examples if before.tokens else 0))
        self.earlier_path_counts = before.answers.path_counts()

    def remember(self, examples: Labeled) -> Labeled:
        """Remember each text's answer, and return one row for each answer that the model had not been given."""
        answers, scores = answers_with_scores(examples)
        keys = text_keys(answers.texts)
        known = {text: sorted(answer.paths) for text, answer in self.head.answers.find(keys).items()}
        new = [i for i, ends in enumerate(answers.ends) if known.get(i) != [(label,) for label in ends]]
        self.progress(len(examples) - len(new))
        if new:
            self.head.answers.add(keys[new], [answers.ends[i] or (NO_LABEL,) for i in new], scores[new])
            self._score_index(examples)
        return answers.select(new)

    def weigh_fields(self, examples: Labeled) -> None:
        """Earlier examples were read with the earlier weights, so these change only if the new examples are more."""
        if not self.num_earlier and not self.head.unlabeled_counts.any():
            self.matcher = self.matcher.with_recipe(reads_fields=True)
        labelled = examples.select([i for i, ends in enumerate(examples.ends) if ends])
        sample = labelled.select(evenly_spaced(len(labelled), fields.MAX_ROWS))
        found = split_fields(sample.texts, self.matcher.recipe)
        if len(set(found.names)) < 2 or len(labelled) <= self.num_earlier:
            return
        if self.runtime.encoded is None and len(examples) <= MAX_BLOCK_TEXTS:
            self.runtime = replace(self.runtime, encoded={})
        evidence = self.matcher.whole_evidence(found.values, self.taxonomy, self.settings, self.runtime)
        weights = fields.field_weights(found, evidence, sample.ends, common_ngrams(sample.texts, evidence.recipe))
        self.matcher = self.matcher.with_recipe(field_weights=weights)

    def learn_unlabeled(self, texts: Sequence[str]) -> None:
        learner = UnlabeledLearner(self.head)
        relevances = []
        for _, evidence in self._blocks(texts):
            shares = learner.learn(evidence)
            relevances.append(self._held_out_relevance(evidence, shares * centroid_weights(self.head.unlabeled_counts)))
        # Any share of these texts may belong nowhere, so they can raise the margin but not lower it.
        if not self.head.num_documents:
            needed = float(np.quantile(np.concatenate(relevances), UNLABELED_LOSS))
            self._move_margin(min(max(needed, 0), MAX_UNLABELED_LEVEL - self.level), len(texts))

    def learn_examples(self, examples: Labeled) -> None:
        """Learn the examples that `remember` returned."""
        self._choose_topic_margins()
        common = count_ngrams(self.head, examples.texts, self.matcher.recipe) if any(examples.ends) else np.zeros(0)
        relevances = []
        is_none: list[bool] = []
        for rows, evidence in self._blocks(examples.texts):
            block = examples.select(rows)
            label_sets = [ends or (NO_LABEL,) for ends in block.ends]
            learn_examples(self.head, evidence, label_sets, block.rows, common, self.num_earlier + len(is_none))
            relevances.append(self._held_out_relevance(evidence, self._gold(block)))
            is_none += [not ends for ends in block.ends]
        self._choose_margin(np.concatenate(relevances), np.array(is_none))

    def weigh_unseen_labels(self, validation: Labeled) -> None:
        """Let validation texts say how likely the labels without examples are, which the examples can only guess."""
        is_unseen = (self.head.example_counts == 0).cpu().numpy()
        num_unseen = sum(is_unseen[list(ends)].any() for ends in validation.ends)
        if not self.head.num_documents or num_unseen < FEWEST_UNSEEN:
            return
        logits = self.head(self.matcher.whole_evidence(validation.texts, self.taxonomy, self.settings, self.runtime))
        gold = self._gold(validation)
        # With few texts of the other labels, little would hold the gain back.
        spread = 1.0 if len(validation) - num_unseen >= FEWEST_UNSEEN else len(validation) ** -0.5
        priors = [Prior(0.0, spread, -math.inf)]
        targets = gold / gold.sum(dim=1, keepdim=True).clamp(min=1)
        choices = choices_among_best([logits.new_tensor(is_unseen)], logits, targets, priors)
        self.head.gains["unseen"] += most_probable_gains([choices], priors)[0]

    def fitted(self) -> EmbeddingMatcher:
        """Return a copy of the matcher that has what was learned."""
        return self.matcher.with_head(self.head, self.taxonomy)

    def link(self) -> Link:
        """Return the link for the new logits, which expects as many paths a text as the examples have."""
        link = self.settings.link
        path_counts, earlier = self.head.answers.path_counts(), self.earlier_path_counts
        # The link already stands for the earlier examples, and for ten imagined ones.
        added = float(path_counts.sum() - earlier.sum())
        draws = (added + (len(earlier) + 10) * link.draws) / (len(path_counts) + 10)
        scale = SCALE_AFTER_EXAMPLES if len(path_counts) else 1.0
        return replace(link, scale=link.scale if self.head.tokens else scale, draws=draws)

    def _gold(self, examples: Labeled) -> torch.Tensor:
        return label_matrix(examples.ends, len(self.taxonomy), self.matcher.device)

    def _score_index(self, examples: Labeled) -> None:
        """Find how often the examples that are phrases of the coding index have the phrase's label."""
        found = self.matcher.without_examples().recall(examples.texts, self.taxonomy, self.settings)
        agree = [not set(answer.paths[0]).isdisjoint(examples.ends[row]) for row, answer in found.items()]
        if agree and len(examples) > self.num_earlier:
            self.head.index_score.fill_(
                (sum(agree) + IMAGINED_AGREEMENTS * INDEX_SCORE) / (len(agree) + IMAGINED_AGREEMENTS)
            )

    def _choose_topic_margins(self) -> None:
        path_counts = self.head.answers.path_counts()
        if len(path_counts) >= FEWEST_FOR_ONE_SUBJECT:
            defaults = {name: getattr(Recipe, name) for name in ONE_SUBJECT}
            self.matcher = self.matcher.with_recipe(**ONE_SUBJECT if path_counts.mean() < 1.05 else defaults)

    def _blocks(self, texts: Sequence[str]) -> Iterator[tuple[list[int], Evidence]]:
        """Yield blocks of about equal size. The texts' hashes order them, so each block is a random sample."""
        limit = max(1, min(MAX_BLOCK_TEXTS, MAX_BLOCK_SCORES // len(self.taxonomy)))
        for block in np.array_split(np.argsort(text_keys(texts), kind="stable"), math.ceil(len(texts) / limit)):
            rows = block.tolist()
            some = [texts[row] for row in rows]
            yield rows, self.matcher.whole_evidence(some, self.taxonomy, self.settings, self.runtime, self.progress)

    def _held_out_relevance(self, evidence: Evidence, own_weights: torch.Tensor) -> np.ndarray:
        """Return by how many logits each text would clear the level of "no label" if it had not been learned."""
        head = self.head
        closer = closer_without_self(evidence, head.centroids(evidence) + head.unlabeled_centroids, own_weights)
        nearest = head.nearest(evidence, leave_one_out=True)
        logits = head.best_logit(evidence, closer, nearest) - self.matcher.blank_penalty(
            evidence, self.runtime, nearest
        )
        return logits.cpu().numpy() - self.level

    def _choose_margin(self, relevances: np.ndarray, is_none: np.ndarray) -> None:
        labelled = relevances[~is_none]
        if not len(labelled):
            return
        needed, most = np.quantile(labelled, [EXAMPLE_LOSS, MAX_EXAMPLE_LOSS])
        needed = min(needed, MAX_LEVEL - self.level)
        if is_none.any():
            needed = np.clip(np.quantile(relevances[is_none], NONE_RECALL), needed, most)
        num_earlier = max(float(self.head.num_documents) - len(relevances), 0)
        self._move_margin(float(needed), len(labelled), num_earlier)
        # Where the names say little, most examples may fall short, and a cautious step would not admit them.
        # A shortfall is then made up three times over, as new texts fall shorter still.
        if len(labelled) >= max(FEWEST_TO_ADMIT, num_earlier):
            ceiling = float(np.quantile(labelled, MAX_EXAMPLE_LOSS + 1 / len(labelled)))
            self.head.relevance_margin.clamp_(max=min(ceiling, 3 * ceiling))

    def _move_margin(self, needed: float, num_texts: int, num_earlier: float = 0) -> None:
        weight = num_texts / (num_texts + num_earlier + HALF_WAY_TEXTS)
        margin = self.head.relevance_margin
        margin += weight * (needed - margin)
