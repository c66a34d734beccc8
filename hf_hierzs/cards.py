"""The model card, and the record of training and results that it is written from."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
import yaml
from jinja2 import Environment

from .matchers import Matcher, Settings
from .matchers.class_embedding import ClassEmbeddingMatcher

RECORD = "hierzs_record"  # the key in config.json, so that the figures travel with the model
HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
MARKUP = re.compile(r"[\\`*\[\]<>|&#~!$]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\.")
TOP_LABELS_SHOWN = 12


def record_stage(matcher: Matcher, stage: Mapping[str, Any]) -> None:
    """Add a finished stage of training to what the model's card will say."""
    setattr(matcher.config, RECORD, {"stages": [*_record(matcher).get("stages", []), dict(stage)]})


def record_results(matcher: Matcher, metrics: Mapping[str, float], *, num_texts: int, tuned: bool) -> None:
    """Note validation figures. Cards show them for as long as weights, taxonomy and settings stay as they are."""
    results = {"metrics": dict(metrics), "num_texts": num_texts, "tuned": tuned}
    setattr(matcher.config, RECORD, _record(matcher) | {"results": results, "measured_on": _fingerprint(matcher)})


def write_model_card(folder: Any, matcher: Matcher, *, repo_id: str | None = None) -> None:
    """Write `folder/README.md` from the model's settings and what it recorded of its training."""
    record, settings, taxonomy = _record(matcher), matcher.settings, matcher.taxonomy
    still_true = "results" in record and record["measured_on"] == _fingerprint(matcher)
    saved: dict[str, Any] = {"matcher": matcher.kind, "link": settings.link.kind}
    if taxonomy is not None:
        top = [taxonomy.names[i] for i in taxonomy.top]
        shown = top[:TOP_LABELS_SHOWN] + ["..."] * (len(top) > TOP_LABELS_SHOWN)
        saved |= {"labels": len(taxonomy), "levels": taxonomy.depth, "top level": shown}
    saved |= {
        "threshold": "auto" if settings.threshold is None else settings.threshold,
        "decoding": settings.decoding,
        "rollback_thresholds": settings.rollback_thresholds or "default",
        "hypothesis_template": settings.hypothesis_template,
        "max_length": matcher.max_length,
    }
    narrowing = ("multi_label", "within", "exclude", "target_precision")
    saved |= {name: value for name in narrowing if (value := getattr(settings, name)) != getattr(Settings, name)}
    if matcher.learned is not None:
        saved["labels with weights of their own"] = len(matcher.learned)
    if matcher.reranker is not None:
        saved["reranker"] = matcher.reranker.settings.base_model or matcher.reranker.kind
    card = render_card(
        repo_id=repo_id,
        base_model=settings.base_model if HUB_ID.fullmatch(settings.base_model or "") else None,
        saved=saved,
        fixed_labels=isinstance(matcher, ClassEmbeddingMatcher),
        stages=record.get("stages", []),
        results=record["results"] if still_true else {},
    )
    Path(folder, "README.md").write_text(card, encoding="utf-8")


def render_card(**facts: Any) -> str:
    """Fill the template with `repo_id`, `base_model`, `saved`, `fixed_labels`, `stages` and `results`."""
    fixed = facts["fixed_labels"]
    metadata = {
        "library_name": "transformers",
        "pipeline_tag": "text-classification" if fixed else "zero-shot-classification",
        "tags": ["hf_hierzs", "zero-shot-hierarchical-classification", "hierarchical-classification"],
        "inference": False,  # the Hub's widget would run a stock pipeline, which knows no taxonomy
    } | ({"base_model": facts["base_model"]} if facts["base_model"] else {})
    environment = Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["text"] = _text
    template = environment.from_string(files(__package__).joinpath("model_card.jinja").read_text(encoding="utf-8"))
    return template.render(metadata=yaml.safe_dump(metadata, sort_keys=False), **facts)


def _text(value: Any) -> str:
    """Show a value in one table cell, as plain text whatever Markdown or HTML it holds."""
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:.4g}"
    return MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(str(value).split()))


def _record(matcher: Matcher) -> dict[str, Any]:
    return getattr(matcher.config, RECORD, {})


def _fingerprint(matcher: Matcher) -> str:
    threshold = "auto" if matcher.settings.threshold is None else matcher.settings.threshold
    settings = matcher.settings.updated(max_length=matcher.max_length, threshold=threshold)
    companions = [asdict(settings), matcher.taxonomy and matcher.taxonomy.fingerprint, matcher.reranker is None]
    digest = hashlib.sha256(json.dumps(companions, sort_keys=True).encode())
    for _, tensor in sorted(matcher.state_dict().items()):
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()
