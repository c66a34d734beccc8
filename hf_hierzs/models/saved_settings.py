"""What is saved with a model besides its weights, and what a call may override.

A field's default is what a model does that was saved before the field existed, so it never changes. A better value for
new models is set when they are built from a checkpoint.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

# No probability reaches this threshold. It is saved when validation data cannot meet a target precision.
UNREACHABLE_THRESHOLD = 2.0
# What a zero-shot model takes on when it is built from a checkpoint, and a model of format 1 does not.
NEW_MODEL_SETTINGS = {
    "clean": True,
    "rejects_unreadable": True,
    "merges_repeated_labels": True,
    "min_leaf_ratio": 0.4,
    "allows_int8": True,
}


@dataclass(frozen=True)
class Link:
    """The numbers with which `scoring.link` turns logits into probabilities."""

    kind: Literal["sigmoid", "softmax"] = "sigmoid"
    scale: float = 1.0
    shift: float = 0.0
    draws: float = 1.0
    # Logits of labels that have nothing to do with the text, and how sharply the best one is told from them.
    noise_mean: float = -6.2
    noise_spread: float = 2.0
    sharpness: float = 4.0
    min_noise_labels: int = 100
    max_noise_labels: int = 1000
    # How much higher a logit must be where there is no other label to take the texts that are merely related.
    lone_label_margin: float = 0.0


@dataclass(frozen=True)
class Settings:
    """Those fields that are also arguments of the pipeline are described in `hf_hierzs.settings`."""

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
    depth: str | int = "auto"
    top_k: int | None = None
    clean: bool = False
    rejects_unreadable: bool = False
    """Whether a text that is mostly unknown to the tokenizer goes unscored."""
    merges_repeated_labels: bool = False
    """Whether a label and an only child of the same name are scored as one."""
    min_leaf_ratio: float = 0.0
    """A branch leads the answer only if one of its leaves scores at least this share of the best leaf's score."""
    allows_int8: bool = False
    """Whether `dtype="auto"` may be int8."""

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
