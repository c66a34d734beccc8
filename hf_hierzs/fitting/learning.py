"""Teaching the default model, block by block, so that memory does not grow with the number of texts."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace

import numpy as np
import torch

from ..models import Link, Runtime, Settings
from ..models.embedding import EmbeddingMatcher
from ..models.embedding.answers import text_keys
from ..models.embedding.correction import Correction, Signals
from ..models.embedding.evidence import Evidence
from ..models.embedding.moves import NO_LABEL
from ..models.embedding.recipe import Recipe
from ..scoring.link import noise_level
from ..taxonomy import Taxonomy
from .examples import closer_without_self, label_matrix, learn_examples, nearest_other
from .gains import Prior, choices_among_best, most_probable_gains
from .rows import Labeled
from .unlabeled import UnlabeledLearner, pile_weights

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
        # A recipe of format 1 lacks the numbers that a correction needs, and must be saved with them from now on.
        self.matcher = matcher.with_recipe(asdict(matcher.recipe))
        self.taxonomy = taxonomy
        self.settings = settings
        self.runtime = runtime
        self.progress = progress
        # The logit that a text needs in order to get a label
        self.level = noise_level(settings.link, len(taxonomy)) - settings.link.shift
        self.seen_in_format_1 = matcher.adapter.estimated_examples() if matcher.adapter else 0
        before = matcher.correction_for(taxonomy, settings)
        self.correction = copy.deepcopy(before) or Correction(len(taxonomy), matcher.sentence_pooling.size)
        self.correction.to(matcher.device)

    def learn_unlabeled(self, texts: list[str]) -> None:
        correction = self.correction
        learner = UnlabeledLearner(correction)
        relevances = []
        for _, evidence in self._blocks(texts):
            shares = learner.learn(evidence)
            own_weights = shares * pile_weights(correction.pile_counts)
            relevances.append(self._held_out_relevance(evidence, own_weights))
        # Any share of these texts may belong nowhere, so they can raise the margin but not lower it.
        if not correction.num_documents:
            needed = float(np.quantile(np.concatenate(relevances), UNLABELED_LOSS))
            self._move_margin(min(max(needed, 0), MAX_UNLABELED_LEVEL - self.level), len(texts))

    def learn_examples(self, examples: Labeled) -> None:
        """Learn those of `examples` that the model has not been given before. No text may be there twice."""
        correction = self.correction
        keys = text_keys(examples.texts)
        label_sets = [ends or (NO_LABEL,) for ends in examples.ends]
        known = correction.answers.find(keys)
        new = [i for i, labels in enumerate(label_sets) if set(known.get(i, ())) != set(labels)]
        self.progress(len(keys) - len(new))
        if not new:
            return
        correction.answers.add(keys, label_sets)
        self._choose_topic_margins()
        relevances, is_none = [], []
        for rows, evidence in self._blocks([examples.texts[i] for i in new]):
            own_labels = [label_sets[new[row]] for row in rows]
            learn_examples(correction, evidence, own_labels, self.seen_in_format_1 + float(correction.num_documents))
            relevances.append(self._held_out_relevance(evidence, label_matrix(own_labels, evidence)))
            is_none += [labels == (NO_LABEL,) for labels in own_labels]
        self._choose_margin(np.concatenate(relevances), np.array(is_none))

    def weigh_unseen_labels(self, checks: Labeled) -> None:
        """Let validation texts say how likely the labels without examples are, which the examples can only guess."""
        correction = self.correction
        is_unseen = (correction.example_counts == 0).cpu().numpy()
        num_unseen = sum(is_unseen[list(ends)].any() for ends in checks.ends)
        if not correction.num_documents or num_unseen < FEWEST_UNSEEN:
            return
        evidence = self.matcher.whole_evidence(checks.texts, self.taxonomy, self.settings, self.runtime, lambda _: None)
        logits = correction(evidence, correction.nearest(evidence.similarities(correction.example_vectors)))
        gold = label_matrix(checks.ends, evidence)
        # With few texts of the other labels, little would hold the gain back.
        priors = [Prior(0.0, 1.0 if len(checks) - num_unseen >= FEWEST_UNSEEN else len(checks) ** -0.5, -math.inf)]
        targets = gold / gold.sum(dim=1, keepdim=True).clamp(min=1)
        choices = choices_among_best([logits.new_tensor(is_unseen)], logits, targets, priors)
        correction.gains[Signals._fields.index("unseen")] += most_probable_gains([choices], priors)[0]

    def fitted(self) -> EmbeddingMatcher:
        """Return a copy of the matcher that has what was learned."""
        return self.matcher.corrected(self.correction, self.taxonomy, self.settings)

    def link(self) -> Link:
        """Return the link for the new logits, which expects as many paths a text as the examples have."""
        link = self.settings.link
        path_counts = self.correction.answers.path_counts()
        draws = (float(path_counts.sum()) + 10 * link.draws) / (len(path_counts) + 10)
        scale = SCALE_AFTER_EXAMPLES if len(path_counts) else 1.0
        return replace(link, scale=link.scale if self.seen_in_format_1 else scale, draws=draws)

    def _choose_topic_margins(self) -> None:
        path_counts = self.correction.answers.path_counts()
        if len(path_counts) >= FEWEST_FOR_ONE_SUBJECT:
            has_one = path_counts.float().mean() < 1.05
            margins = ONE_SUBJECT if has_one else {name: getattr(Recipe, name) for name in ONE_SUBJECT}
            self.matcher = self.matcher.with_recipe(self.matcher.options["recipe"] | margins)

    def _blocks(self, texts: Sequence[str]) -> Iterator[tuple[list[int], Evidence]]:
        """Yield blocks of about equal size. The texts' hashes order them, so each block is a random sample."""
        limit = max(1, min(MAX_BLOCK_TEXTS, MAX_BLOCK_SCORES // len(self.taxonomy)))
        for block in np.array_split(np.argsort(text_keys(texts), kind="stable"), math.ceil(len(texts) / limit)):
            rows = block.tolist()
            some = [texts[row] for row in rows]
            yield rows, self.matcher.whole_evidence(some, self.taxonomy, self.settings, self.runtime, self.progress)

    def _held_out_relevance(self, evidence: Evidence, own_weights: torch.Tensor) -> np.ndarray:
        """Return by how many logits each text would clear the level of "no label" if it had not been learned."""
        correction = self.correction
        centroids = correction.centroids(evidence) + correction.pile_centroids
        closer = closer_without_self(evidence, centroids, own_weights)
        nearest = nearest_other(correction, evidence)
        logits = correction.best_logit(evidence, closer, nearest)
        logits -= self.matcher.blank_penalty(evidence, self.runtime, nearest)
        return logits.cpu().numpy() - self.level

    def _choose_margin(self, relevances: np.ndarray, is_none: np.ndarray) -> None:
        labelled = relevances[~is_none]
        if not len(labelled):
            return
        needed, most = np.quantile(labelled, [EXAMPLE_LOSS, MAX_EXAMPLE_LOSS])
        needed = min(needed, MAX_LEVEL - self.level)
        if is_none.any():
            needed = np.clip(np.quantile(relevances[is_none], NONE_RECALL), needed, most)
        num_earlier = max(float(self.correction.num_documents) - len(relevances), 0)
        self._move_margin(float(needed), len(labelled), num_earlier)
        # Where the names say little, most examples may fall short, and a cautious step would not admit them.
        # A shortfall is then made up three times over, as new texts fall shorter still.
        if len(labelled) >= max(FEWEST_TO_ADMIT, num_earlier):
            ceiling = float(np.quantile(labelled, MAX_EXAMPLE_LOSS + 1 / len(labelled)))
            self.correction.relevance_margin.clamp_(max=min(ceiling, 3 * ceiling))

    def _move_margin(self, needed: float, num_texts: int, num_earlier: float = 0) -> None:
        weight = num_texts / (num_texts + num_earlier + HALF_WAY_TEXTS)
        margin = self.correction.relevance_margin
        margin += weight * (needed - margin)
