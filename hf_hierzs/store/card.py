"""The model card, and the record of training and results that it is written from."""

import hashlib
import json
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment

from ..encoders.cache import hash_tensors
from .hashing import stable_repr
from .privacy import holds_user_texts
from .saved_model import HEAD, RECORD, SavedModel
from .saved_settings import UNREACHABLE_THRESHOLD, Settings

TASK = "zero-shot-hierarchical-classification"
CARD = "README.md"
METADATA_KEYS = ("tags", "license", "language", "datasets")
HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
MARKUP = re.compile(r"[\\`*\[\]<>|&#~!$]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\.")
TOP_LABELS_SHOWN = 12
# The card lists these settings only where they differ from their defaults.
NARROWING_SETTINGS = ("multi_label", "depth", "within", "exclude", "target_precision", "fields")


def record_stage(config: Any, stage: Mapping[str, Any]) -> None:
    """Add a finished stage of training to what the card of the model with this `config` will say."""
    stages = [*_record(config).get("stages", []), dict(stage)]
    setattr(config, RECORD, {"stages": stages, "trained": was_trained(config)})


def record_training(config: Any) -> None:
    """Note that a trainer changes the weights. A checkpoint or an interrupted run has no finished stage to show it."""
    setattr(config, RECORD, _record(config) | {"trained": True})


def was_trained(config: Any) -> bool:
    """Say whether a trainer has changed the weights, which `fit` never does."""
    record = _record(config)
    return record.get("trained") or any(stage.get("stage") != "fit" for stage in record.get("stages", []))


def record_results(
    model: SavedModel, metrics: Mapping[str, float], *, num_texts: int, tuned: bool, of_trial: bool = False
) -> None:
    """Note validation figures. Cards show them for as long as weights, taxonomy and settings stay as they are."""
    results = {"metrics": dict(metrics), "num_texts": num_texts, "tuned": tuned, "of_trial": of_trial}
    setattr(model.config, RECORD, _record(model.config) | {"results": results, "measured_on": _state_hash(model)})


def keep_results(model: SavedModel) -> None:
    """Tie the results that an earlier release recorded to the migrated model."""
    results = _record(model.config)["results"] | {"before_migration": True}
    setattr(model.config, RECORD, _record(model.config) | {"results": results, "measured_on": _state_hash(model)})


def is_our_card(readme: Path) -> bool:
    """Say whether the file starts with front matter that has the task among its tags."""
    parts = readme.read_bytes().split(b"---", 2)
    return len(parts) == 3 and not parts[0] and TASK.encode() in parts[1]


def card_text(model: SavedModel, *, repo_id: str | None = None, tags: Any = None, **metadata: Any) -> str:
    """Return the card, from the model's settings and what it recorded of its training.

    `tags` and `metadata` go into the front matter.
    """
    record = _record(model.config)
    results_hold = "results" in record and record["measured_on"] == _state_hash(model)
    base_model = model.settings.base_model
    given_tags = [tags] if isinstance(tags, str) else list(tags or ())
    return render_card(
        repo_id=repo_id,
        base_model=base_model if HUB_ID.fullmatch(base_model or "") else None,
        saved=_saved_facts(model),
        fixed_labels=model.has_fixed_labels,
        stages=record.get("stages", []),
        is_trained=was_trained(model.config),
        has_taught_reranker=model.reranker is not None and holds_user_texts(model.reranker),
        head=model.options.get(HEAD),
        student=model.options.get("student"),
        results=record["results"] if results_hold else {},
        metadata=metadata | {"tags": [*model.tags, *given_tags]},
    )


def render_card(metadata: Mapping[str, Any] | None = None, **facts: Any) -> str:
    """Fill the template with `repo_id`, `base_model`, `saved`, `fixed_labels`, `stages` and `results`."""
    given = dict(metadata or {})
    tags = ["hf_hierzs", TASK, "hierarchical-classification", *given.pop("tags", ())]
    front_matter = {
        "library_name": "transformers",
        "pipeline_tag": "text-classification" if facts["fixed_labels"] else "zero-shot-classification",
        "tags": list(dict.fromkeys(tags)),
        "inference": False,  # the Hub's widget would run a stock pipeline, which knows no taxonomy
        "base_model": facts["base_model"],
        **given,
    }
    front_matter = {key: value for key, value in front_matter.items() if value is not None}
    environment = Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["text"] = _text
    template = environment.from_string(files(__package__).joinpath("card.jinja").read_text(encoding="utf-8"))
    return template.render(metadata=yaml.safe_dump(front_matter, sort_keys=False), **facts)


def _saved_facts(model: SavedModel) -> dict[str, Any]:
    """Return the rows of the table "What is saved with it"."""
    settings, taxonomy = model.settings, model.taxonomy
    facts: dict[str, Any] = {"matcher": model.kind, "link": settings.link.kind}
    if taxonomy is not None:
        top = [taxonomy.names[i] for i in taxonomy.top]
        if len(top) > TOP_LABELS_SHOWN:
            top = [*top[:TOP_LABELS_SHOWN], "..."]
        facts |= {"labels": len(taxonomy), "levels": taxonomy.depth, "top level": top}
    in_words = {None: "auto", UNREACHABLE_THRESHOLD: "none reaches the target precision, so every text needs review"}
    facts |= {
        "threshold": in_words.get(settings.threshold, settings.threshold),  # type: ignore[arg-type]
        "decoding": settings.decoding,
        "rollback_thresholds": settings.rollback_thresholds or "default",
        "hypothesis_template": settings.hypothesis_template,
        "max_length": settings.max_length,
    }
    for name in NARROWING_SETTINGS:
        if getattr(settings, name) != getattr(Settings, name):
            facts[name] = getattr(settings, name)
    if model.learned is not None:
        facts["labels with weights of their own"] = len(model.learned)
    if settings.index:
        facts["phrases of a coding index, saved as they are"] = len(settings.index)
    if model.reranker is not None:
        facts["reranker"] = model.reranker.settings.base_model or model.reranker.kind
    return facts


def _text(value: Any) -> str:
    """Show a value in one table cell, as plain text whatever Markdown or HTML it holds."""
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    return MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(str(value).split()))


def _record(config: Any) -> dict[str, Any]:
    return getattr(config, RECORD, {})


def _state_hash(model: SavedModel) -> str:
    """Hash what recorded figures depend on. Saving and loading leave it as it is."""
    settings = model.settings.updated(threshold=None) if model.settings.threshold == "auto" else model.settings
    state = [stable_repr(settings), model.taxonomy and model.taxonomy.fingerprint, model.reranker is None]
    digest = hashlib.sha256(json.dumps(state, sort_keys=True).encode())
    hash_tensors(digest, (model.weights[name] for name in sorted(model.weights)))
    return digest.hexdigest()
