"""The classifier of Yao et al. (2019): an extractor, a feature layer, and one vector of weights for each label."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import nn

from ...encoders.runtime import Runtime
from ...store.saved_settings import Settings
from ...taxonomy import Taxonomy
from ...taxonomy.changes import follow, successors
from ...taxonomy.messages import some
from ..matcher import Logits, Matcher, PairScorer, Wanted, select
from .cooccurrence import init_from_cooccurrence

# The paper has a feature for each label, which would make the output layer grow with the square of the labels.
MAX_FEATURES = 1024
UNTAUGHT_LOGIT = -30.0  # for a label that no training text had


class ClassEmbeddingMatcher(Matcher):
    """Scores only the labels it was trained on. A kind calls `add_head`, and implements `extract`.

    Its `options` hold `cooccurrence` and `features` and, once it has met its labels, their number (`labels`) and the
    indices of those that no training text had (`untaught`).
    """

    has_fixed_labels = True

    def add_head(self, size: int) -> None:
        """Add the two layers on top of an extractor that gives `size` numbers a text."""
        self.features = nn.Linear(size, self.options["features"] or 1)
        self.classifier = nn.Linear(self.features.out_features, self.options.get("labels", 1))

    def extract(self, texts: Sequence[str], settings: Settings, runtime: Runtime | None) -> torch.Tensor:
        """Return `[texts, size]` in float32. Training gives no `runtime`, and gets a gradient."""
        raise NotImplementedError

    def prepare_for_training(self, taxonomy: Taxonomy, label_sets: Sequence[Sequence[int]], link: str) -> None:
        """Make the head. One that exists keeps its weights: it only gains rows for new labels and loses old ones."""
        source = np.full(len(taxonomy), -1)
        if self.learned is not None:
            source = follow(self.learned, taxonomy, self.settings.rename)
        super().prepare_for_training(taxonomy, label_sets, link)  # only now, since it forgets `rename`
        known = (source >= 0) & ~np.isin(source, self.options.get("untaught", []))
        counts = np.bincount([label for labels in label_sets for label in labels], minlength=len(taxonomy))
        old, device = self.classifier, self.device
        self.options["features"] = self.options["features"] or min(len(taxonomy), MAX_FEATURES)
        if self.learned is None:
            self.features = nn.Linear(self.features.in_features, self.options["features"]).to(device)
        new = nn.Linear(self.options["features"], len(taxonomy))
        if self.options["cooccurrence"] and not known.any():
            init_from_cooccurrence(new, label_sets)
        with torch.no_grad():
            # Starting at each label's log odds spares the first steps from learning that most labels are wrong.
            new.bias.copy_(torch.from_numpy(np.log((counts + 0.5) / (len(label_sets) - counts + 0.5))))
            if known.any():
                new.weight[known], new.bias[known] = old.weight[source[known]].cpu(), old.bias[source[known]].cpu()
        self.classifier, self.learned = new.to(device), taxonomy
        self.options.update(labels=len(taxonomy), untaught=np.flatnonzero(~known & (counts == 0)).tolist())

    def logits(
        self, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings, runtime: Runtime, wanted: Wanted = None
    ) -> Logits:
        return Logits.of_texts(self._classify(self.extract(texts, settings, runtime), taxonomy, settings))

    def training_scorer(self, texts: Sequence[str], taxonomy: Taxonomy) -> PairScorer:
        return partial(select, self._classify(self.extract(texts, self.settings, None), taxonomy, self.settings))

    def _classify(self, extracted: torch.Tensor, taxonomy: Taxonomy, settings: Settings) -> torch.Tensor:
        """Return `[texts, labels]` logits in the order of `taxonomy`, with NaN for a label that has no weights."""
        if self.learned is None:
            raise ValueError("This model has no labels yet. Train it first, with `hierzs train` or a trainer.")
        logits = self.classifier(self.features(extracted)).float()
        logits = logits.index_fill(1, logits.new_tensor(self.options["untaught"], dtype=torch.int64), UNTAUGHT_LOGIT)
        pairs = [
            (old, new) for old, own in enumerate(successors(self.learned, taxonomy, settings.rename)) for new in own
        ]
        old, new = logits.new_tensor(pairs, dtype=torch.int64).reshape(-1, 2).T
        # Merged labels give their best logit.
        unscored = logits.new_full((len(logits), len(taxonomy)), torch.nan)
        return unscored.scatter_reduce(1, new.expand(len(logits), -1), logits[:, old], "amax", include_self=False)

    def check_labels(self, changes: Mapping[str, list[str]]) -> None:
        own = self.learned.ids if self.learned is not None else ()
        if not changes["kept"]:
            raise ValueError(
                f"This {self.kind} model has a fixed set of labels, and none of {some(changes['added'])} is in it. Use "
                f"its own ({some(own)}), train it again, or choose a zero-shot model."
            )
        dropped = set(changes["dropped"])
        untaught = [own[i] for i in self.options["untaught"] if own[i] not in dropped]
        if lacking := changes["added"] + untaught:
            warnings.warn(
                f"This {self.kind} model has a fixed set of labels and was not trained on {some(lacking)}, which it "
                "will never choose. Train it again on texts that have them, or choose a zero-shot model.",
                stacklevel=4,
            )
