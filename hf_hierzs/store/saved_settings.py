"""What is saved with a model besides its weights, and what a call may override.

Where a new field's default is not what earlier models did, `migration` gives them the other value.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

# No probability reaches this threshold. It is saved when validation data cannot meet a target precision.
UNREACHABLE_THRESHOLD = 2.0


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
class Calibration:
    """The numbers with which `scoring.calibration` makes scores of a softmax link's probabilities."""

    weights: tuple[float, ...] = ()
    """Of the `signs` that say whether the best leaf is right."""
    # What held-out texts call for on top of that: the log odds of every score are scaled and shifted.
    factor: float = 1.0
    shift: float = 0.0


# Fitted by examples/benchmarks/calibration.py
FROM_NAMES = Calibration((0.35, -0.17, 0.34, -0.48, 0.33))
AFTER_EXAMPLES = Calibration((0.6, 0.02, 0.04, -0.3, 1.44))


class IndexEntries(tuple[tuple[str, str], ...]):
    """Pairs of a phrase and the id of its label. They are many, and key caches at each call, so their hash is kept."""

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return IndexEntries, (tuple(self),)  # another process hashes strings otherwise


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
    clean: bool = True
    cleans_joined: bool = False
    """Whether a document's fields are joined before they are cleaned. Remembered answers are kept under the result."""
    rejects_unreadable: bool = True
    """Whether a text that is mostly unknown to the tokenizer goes unscored."""
    rejects_numbers: bool = True
    """Whether a text of digits and signs alone gets no label, unless it is a code or was taught."""
    merges_repeated_labels: bool = True
    """Whether a label and an only child of the same name are scored as one."""
    min_leaf_ratio: float = 0.4
    """A branch leads the answer only if one of its leaves scores at least this share of the best leaf's score."""
    allows_int8: bool = True
    """Whether `dtype="auto"` may be int8."""
    languages: tuple[str, ...] | None = None
    """The only languages that the model reads, or None for any."""
    routes_languages: bool = False
    """Whether no model was named, so that a text in another language goes to the multilingual encoder."""
    fields: tuple[str, ...] = ()
    """The names of the fields that the model was fitted on, if its texts had any."""
    index: tuple[tuple[str, str], ...] = ()
    """A coding index: pairs of a phrase and the id of its label."""
    defer: float = 0.2
    calibration: Calibration | None = None
    coverage: tuple[tuple[float, float, float | None], ...] = ()
    """For each precision, the share of the texts that can be labelled at it, and the threshold that does so."""

    def updated(self, **fields: Any) -> "Settings":
        """Return a copy with `fields` changed. They may come as JSON has them, and a link as just its kind."""
        link = fields.get("link", self.link)
        if isinstance(link, str):
            fields["link"] = self.link if link == self.link.kind else Link(kind=link)  # type: ignore[arg-type]
        elif isinstance(link, dict):
            fields["link"] = Link(**link)
        if isinstance(fields.get("calibration"), dict):
            fields["calibration"] = Calibration(**{name: _frozen(v) for name, v in fields["calibration"].items()})
        fields = {name: _frozen(value) for name, value in fields.items()}
        if "index" in fields:
            fields["index"] = IndexEntries(fields["index"])
        return replace(self, **fields)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
