"""What is saved with a model besides its weights, and what a call may override."""

from dataclasses import dataclass, field, replace
from typing import Any

from ..links import Link


@dataclass(frozen=True)
class Settings:
    """Every field is written out on saving, so a saved model keeps its scores when these defaults change."""

    link: Link = field(default_factory=Link)
    threshold: float | str | None = None
    rollback_thresholds: tuple[float, ...] | None = None
    decoding: str = "rollback"
    multi_label: bool = True
    hypothesis_template: str = "{}"
    max_length: int | None = None
    within: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    rename: tuple[tuple[str, str], ...] = ()
    shortlist: int = 8
    reranker_weight: float = 0.15
    target_precision: float | None = None
    base_model: str | None = None

    def updated(self, **fields: Any) -> "Settings":
        """Return a copy with `fields` changed. They may come as JSON has them, and a link as just its kind."""
        link = fields.get("link", self.link)
        if isinstance(link, str):
            fields["link"] = self.link if link == self.link.kind else Link(kind=link)  # type: ignore[arg-type]
        elif isinstance(link, dict):
            fields["link"] = Link(**link)
        return replace(self, **{name: _frozen(value) for name, value in fields.items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
