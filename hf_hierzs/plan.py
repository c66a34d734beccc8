"""What one call of the pipeline needs: the saved settings, under the pipeline's arguments, under the call's."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

import numpy as np

from .decoding import decode
from .matchers import Matcher, Runtime, Settings
from .taxonomy import Taxonomy


@dataclass(frozen=True)
class Plan:
    """Everything that one call needs. Calls share nothing that changes, so threads cannot disturb each other."""

    taxonomy: Taxonomy | None
    settings: Settings
    runtime: Runtime
    reranker: Matcher | None
    return_all_scores: bool = False

    @property
    def labels(self) -> Taxonomy:
        """The part of the taxonomy that `within` and `exclude` leave."""
        if self.taxonomy is None:
            raise ValueError(
                'There is no taxonomy to classify into. Pass one, as in taxonomy={"Billing": ["Refund", "Invoice"]}, '
                "to pipeline(...) or to the call."
            )
        return _restricted(self.taxonomy, self.settings.within, self.settings.exclude)

    def overridden(self, arguments: Mapping[str, Any]) -> "Plan":
        """Return this plan with checked pipeline arguments laid over it."""
        settings = self.settings
        if self.taxonomy is not None and arguments.get("taxonomy", self.taxonomy) != self.taxonomy:
            # These name labels of the taxonomy that is being replaced.
            settings = settings.updated(within=(), exclude=())
        return replace(
            self,
            **_fields_of(Plan, arguments),
            settings=settings.updated(**_fields_of(Settings, arguments)),
            runtime=replace(self.runtime, **_fields_of(Runtime, arguments)),
        )

    def decode(self, scores: np.ndarray) -> np.ndarray:
        settings = self.settings
        return decode(
            scores,
            self.labels,
            threshold="auto" if settings.threshold is None else settings.threshold,
            decoding=settings.decoding,
            rollback_thresholds=settings.rollback_thresholds,
            multi_label=settings.multi_label,
        )


def _fields_of(kind: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: arguments[field.name] for field in fields(kind) if field.name in arguments}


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
