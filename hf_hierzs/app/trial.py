"""One text's result laid out on the tree, with what decoding did to it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ..classifier import Classifier
from ..taxonomy import Taxonomy
from ..taxonomy.display import code_of
from ..taxonomy.rewording import Pairing

# A large taxonomy is cut down to its chosen labels and this many of the best others.
MAX_LINES = 60
RUNNERS_UP = 15
MAX_CHOSEN = 300


@dataclass(frozen=True)
class Line:
    """A label on the tree. `status` is "chosen", "added", "dropped", "set aside" or ""; `score` is None if unscored.

    `change` is None for a label that cannot be compared with an earlier wording; `was` is a former name.
    """

    name: str
    code: str
    status: str
    score: float | None
    change: float | None
    was: str
    children: list["Line"]


@dataclass(frozen=True)
class Trial:
    """`statuses` has the labels that were chosen or reached the threshold, by index.

    `before` is the same text's result under the taxonomy's last different wording.
    """

    taxonomy: Taxonomy
    text: str
    decoding: str
    result: dict[str, Any]
    statuses: dict[int, str]
    before: "Trial | None" = None

    def named(self, status: str) -> list[str]:
        return [self.taxonomy.names[i] for i, found in self.statuses.items() if found == status]

    def scores(self) -> list[float | None]:
        return [self.result["all_scores"].get(label) for label in self.taxonomy.ids]

    def tree(self) -> tuple[list[Line], int]:
        """Return the top level's lines and how many labels are left out."""
        taxonomy, scores = self.taxonomy, self.scores()
        changes = self._changes()
        ranked = sorted(range(len(taxonomy)), key=lambda i: -(scores[i] or 0))
        marked = [i for i in ranked if i in self.statuses][:MAX_CHOSEN]
        others = [i for i in ranked if i not in self.statuses][: None if len(taxonomy) <= MAX_LINES else RUNNERS_UP]
        shown = set(marked).union(*map(taxonomy.chain, marked + others))
        opened: set[int] = set()

        def lines(members: Iterable[int]) -> list[Line]:
            found = []
            # A label with several parents shows its children once, under the parent that scores best.
            for i in sorted(shown.intersection(members), key=lambda i: (-(scores[i] or 0), i)):
                below = () if i in opened else taxonomy.children[i]
                opened.add(i)
                status = self.statuses.get(i, "")
                found.append(
                    Line(taxonomy.names[i], code_of(taxonomy, i), status, scores[i], *changes[i], lines(below))
                )
            return found

        return lines(taxonomy.top.tolist()), len(taxonomy) - len(shown)

    def _changes(self) -> list[tuple[float | None, str]]:
        """Return each label's `change` and `was`."""
        if self.before is None:
            return [(0.0, "")] * len(self.taxonomy)
        pairing, earlier_scores = Pairing(self.before.taxonomy, self.taxonomy), self.before.scores()
        guessed = set(pairing.guessed)
        changes: list[tuple[float | None, str]] = []
        for i, (score, source) in enumerate(zip(self.scores(), pairing.source, strict=True)):
            if source < 0 or i in guessed:
                changes.append((None, ""))
                continue
            earlier_score, earlier_name = earlier_scores[source], pairing.old.names[source]
            change = 0.0 if score is None or earlier_score is None else score - earlier_score
            changes.append((change, "" if earlier_name == self.taxonomy.names[i] else earlier_name))
        return changes


def run_trial(classifier: Classifier, text: str, previous: Trial | None = None) -> Trial:
    """Classify `text`, and compare the result with what the threshold alone would choose, and with `previous`."""
    # The tree shows the model's own scores, so no judge is asked.
    classifier = classifier.with_arguments(judge=False, explain=False).keeping_vectors({})
    # A text that gets no label is explained by its first suggestion.
    result = classifier(text, return_all_scores=True, explain=True, top_k=1)
    taxonomy = classifier.restricted_taxonomy
    chosen = set(result["labels"])
    decoded = chosen if classifier.settings.multi_label else set(classifier(text, multi_label=True)["labels"])
    flat = set(classifier(text, multi_label=True, decoding="flat")["labels"])
    statuses = {
        "chosen": chosen & flat,
        "added": chosen - flat,
        "dropped": flat - decoded,
        "set aside": decoded - chosen,
    }
    by_index = {taxonomy.index[label]: status for status, ids in statuses.items() for label in ids}
    before = _before(previous, text, taxonomy)
    return Trial(taxonomy, text, classifier.settings.decoding, result, dict(sorted(by_index.items())), before)


def _before(previous: Trial | None, text: str, taxonomy: Taxonomy) -> Trial | None:
    if previous is None or previous.text.split() != text.split():
        return None
    if previous.taxonomy == taxonomy:
        return previous.before
    is_an_edit = not set(previous.taxonomy.names).isdisjoint(taxonomy.names)
    return replace(previous, before=None) if is_an_edit else None
