"""The values of a classifier's arguments. A call's override the classifier's, which override the saved ones."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

import numpy as np

from .data.choosers import chooser_fingerprint
from .data.correspondence import read_correspondence
from .data.index import read_index
from .data.texts import is_missing
from .encoders.cache import hash_tensors
from .models import Matcher, Runtime, Settings
from .settings import check_depth, checked_arguments
from .store.hashing import stable_repr
from .taxonomy import Taxonomy
from .taxonomy.changes import Renames, successors

# The arguments that a model is not saved with, and that a fitted pipeline therefore takes over from its source.
UNSAVED_ARGUMENTS = ("return_all_scores", "explain", "dtype", "batch_size", "judge", "judge_below")
CERTIFIED_ARGUMENTS = ("taxonomy", "threshold", "depth", "defer", "index", "reranker", "hypothesis_template")


@dataclass(frozen=True)
class Plan:
    """Everything that one call needs. Calls share nothing that changes, so threads cannot disturb each other."""

    taxonomy: Taxonomy | None
    settings: Settings
    runtime: Runtime
    reranker: Matcher | None
    return_all_scores: bool = False
    dtype: str = "auto"
    """As it was asked for. `runtime` has what is used."""
    explain: bool = False
    judge: Any = None
    judge_below: float = 0.5

    @classmethod
    def of(cls, matcher: Matcher) -> "Plan":
        """Return the plan that a model was saved with."""
        return cls(matcher.taxonomy, matcher.settings, Runtime(stores_labels=True), matcher.reranker)

    @property
    def unsaved_arguments(self) -> dict[str, Any]:
        return {name: value for name in UNSAVED_ARGUMENTS if (value := self.value_of(name)) is not None}

    @property
    def restricted_taxonomy(self) -> Taxonomy:
        """The part of the taxonomy that `within` and `exclude` leave."""
        if self.taxonomy is None:
            raise ValueError(
                'There is no taxonomy to classify into. Pass one, as in taxonomy={"Billing": ["Refund", "Invoice"]}, '
                "to pipeline(...) or to the call."
            )
        return _restricted(self.taxonomy, self.settings.within, self.settings.exclude)

    def overridden(self, arguments: Mapping[str, Any]) -> "Plan":
        """Return this plan with checked pipeline arguments in place of its own values."""
        settings = self.settings
        changes = _fields_of(Settings, arguments)
        taxonomy = arguments.get("taxonomy", self.taxonomy)
        if "rename" in changes:
            old = None if taxonomy == self.taxonomy else self.taxonomy
            changes["rename"] = read_correspondence(changes["rename"], old, taxonomy)
        if "index" in changes:
            changes["index"] = _read_index(changes["index"], taxonomy)
        names_labels = settings.within or settings.exclude or settings.rename or settings.index
        if names_labels and self.taxonomy is not None and taxonomy != self.taxonomy:
            settings = _carried_over(settings, self.taxonomy, taxonomy, changes.pop("rename", ()))
        return replace(
            self,
            **_fields_of(Plan, arguments),
            settings=settings.updated(**changes),
            runtime=replace(self.runtime, **_fields_of(Runtime, arguments)),
        )

    def with_precision_for(self, matcher: Matcher) -> "Plan":
        """Return this plan with int8 in place of "auto" where the model allows it and runs in it."""
        if matcher.student is not None and self.settings.defer == 0:
            return self  # the encoder never runs, so it is not even tried
        if self.dtype == "int8" or (self.dtype == "auto" and self.settings.allows_int8):
            if matcher.runs_in_int8():
                return replace(self, runtime=replace(self.runtime, dtype="int8"))
            if self.dtype == "int8":
                raise ValueError(
                    "int8 needs a CPU with VNNI or AMX, and a BERT or RoBERTa encoder whose vectors stay accurate in "
                    'it. Use dtype="auto".'
                )
        return self

    def for_each_text(self, within: Iterable[Any], count: int | None) -> list["Plan"]:
        """Return a plan for each entry of a `within` that has one for each text. Equal entries share their plan."""
        shared: dict[tuple[Any, ...], Plan] = {(): self}
        plans = []
        for position, entry in enumerate(within):
            labels = () if is_missing(entry) else checked_arguments({"within": entry})["within"]
            if labels not in shared:
                shared[labels] = self.overridden({"within": labels})
                try:
                    shared[labels].check()
                except ValueError as error:
                    raise ValueError(f"In within[{position}]: {error}") from None
            plans.append(shared[labels])
        if count not in (None, len(plans)):
            raise ValueError(
                f"within has {len(plans):,} lists for {count:,} texts. Give one list for all, or one for each."
            )
        return plans

    def check(self) -> None:
        """Raise a ValueError if the arguments do not fit the taxonomy."""
        if self.taxonomy is not None:
            check_depth(self.settings.depth, self.taxonomy)
            _restricted(self.taxonomy, self.settings.within, self.settings.exclude)

    def voiding_changes(self, other: "Plan") -> list[str]:
        """Return the arguments in which `other` departs from what this plan's target precision was shown for."""
        if self.settings.target_precision is None:
            return []
        return [name for name in CERTIFIED_ARGUMENTS if self.value_of(name) != other.value_of(name)]

    def value_of(self, argument: str) -> Any:
        """Return the value that a pipeline argument has in this plan."""
        holder = next(part for part in (self.settings, self, self.runtime) if hasattr(part, argument))
        return getattr(holder, argument)

    def fingerprint(self, matcher: Matcher) -> str:
        """Hash all that decides a result."""
        taxonomy = self.taxonomy and self.taxonomy.fingerprint
        digest = hashlib.sha256(f"({taxonomy!r}, {stable_repr(self.settings)})".encode())
        digest.update(repr((self.dtype, self.explain, self.return_all_scores)).encode())
        if self.judge is not None:
            digest.update(repr((chooser_fingerprint(self.judge), self.judge_below)).encode())
        for model in filter(None, (matcher, self.reranker)):
            digest.update(f"({model.options!r}, {stable_repr(model.settings)})".encode())
            hash_tensors(digest, model.state_dict().values())
        return digest.hexdigest()


def _fields_of(kind: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: arguments[field.name] for field in fields(kind) if field.name in arguments}


def _read_index(source: Any, taxonomy: Taxonomy | None) -> tuple[tuple[str, str], ...]:
    if isinstance(source, list | tuple) and not source:
        return ()
    if taxonomy is None:
        raise ValueError("An index names labels of a taxonomy. Give taxonomy=... together with index=....")
    return read_index(source, taxonomy)


@lru_cache(maxsize=8)
def _carried_over(settings: Settings, old: Taxonomy, new: Taxonomy, rename: Renames) -> Settings:
    """Follow the labels of `old` that `settings` name into `new`, and let go of those that are not there.

    `settings.rename` leads from the labels that a model learned to `old`; `rename` may start from either.
    """
    onward = tuple(pair for pair in rename if pair not in settings.rename and len(old.matches(pair[0])) == 1)
    for _, now in onward:
        new.resolve(now)
    following = successors(old, new, onward)

    def followed(*labels: Any) -> list[str]:
        return [new.ids[i] for label in labels for found in old.matches(label) for i in following[old.index[found]]]

    renamed = {label for _, now in settings.rename for label in old.matches(now)}
    direct = [pair for pair in rename if pair not in onward or old.resolve(pair[0]) not in renamed]
    earlier = [(was, label) for was, now in settings.rename for label in followed(now)]
    return settings.updated(
        within=followed(*settings.within),
        exclude=followed(*settings.exclude),
        rename=direct + earlier,
        index=[(phrase, label) for phrase, was in settings.index for label in followed(was)],
    )


@lru_cache(maxsize=8)
def _restricted(taxonomy: Taxonomy, within: tuple[Any, ...], exclude: tuple[Any, ...]) -> Taxonomy:
    if not within and not exclude:
        return taxonomy
    kept = np.ones(len(taxonomy), dtype=bool)
    if within:
        roots = taxonomy.mask(within)
        kept = taxonomy.with_descendants(roots) | taxonomy.with_ancestors(roots)
    kept &= ~taxonomy.with_descendants(taxonomy.mask(exclude))
    if not kept.any():
        raise ValueError("within and exclude leave no label to choose from. Exclude less.")
    return taxonomy.subset(kept)
