"""One text's result laid out on the tree, with what decoding did to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..taxonomy import Taxonomy
from ..taxonomy.rewording import before_rewording

# A large taxonomy is cut down to its chosen labels and this many of the best others.
MAX_LINES = 60
RUNNERS_UP = 15
MAX_CHOSEN = 300


@dataclass(frozen=True)
class Line:
    """A label on the tree. `status` is "chosen", "added", "dropped", "set aside" or ""; `score` is None if unscored."""

    name: str
    status: str
    score: float | None
    change: float
    children: list["Line"]


@dataclass(frozen=True)
class Explanation:
    """`statuses` has the labels that were chosen or reached the threshold, by index."""

    taxonomy: Taxonomy
    text: str
    decoding: str
    result: dict[str, Any]
    statuses: dict[int, str]

    def named(self, status: str) -> list[str]:
        return [self.taxonomy.names[i] for i, found in self.statuses.items() if found == status]

    def scores(self) -> list[float | None]:
        return [self.result["all_scores"].get(label) for label in self.taxonomy.ids]

    def tree(self, previous: "Explanation | None" = None) -> tuple[list[Line], int]:
        """Return the top level's lines and how many labels are left out. `change` is since a `previous` wording."""
        taxonomy, scores = self.taxonomy, self.scores()
        changes = self._changes(previous)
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
                found.append(
                    Line(taxonomy.names[i], self.statuses.get(i, ""), scores[i], changes.get(i, 0), lines(below))
                )
            return found

        return lines(taxonomy.top.tolist()), len(taxonomy) - len(shown)

    def _changes(self, previous: "Explanation | None") -> dict[int, float]:
        if previous is None or previous.text != self.text:
            return {}
        before = [*previous.scores(), None]  # an added label has the index -1
        pairs = zip(self.scores(), before_rewording(previous.taxonomy, self.taxonomy), strict=True)
        return {i: now - was for i, (now, j) in enumerate(pairs) if now is not None and (was := before[j]) is not None}


def explain(classify: Any, text: str, arguments: Mapping[str, Any]) -> Explanation:
    """Classify `text`, and compare the result with what the threshold alone would choose."""
    taxonomy = arguments["taxonomy"]
    result = classify(text, **arguments, return_all_scores=True)

    def labels(**changed: Any) -> set[str]:
        same = all(arguments[name] == value for name, value in changed.items())
        return set((result if same else classify(text, **{**arguments, **changed}))["labels"])

    chosen, decoded, flat = labels(), labels(multi_label=True), labels(multi_label=True, decoding="flat")
    statuses = {
        "chosen": chosen & flat,
        "added": chosen - flat,
        "dropped": flat - decoded,
        "set aside": decoded - chosen,
    }
    by_index = {taxonomy.index[label]: status for status, ids in statuses.items() for label in ids}
    return Explanation(taxonomy, text, arguments["decoding"], result, dict(sorted(by_index.items())))
