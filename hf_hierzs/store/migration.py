"""Turning what an earlier release saved into today's form, one step a format. No other module knows of those formats.

A step gets the config's `hierzs` entry and the weights, and changes both in place. The numbers here never change.
"""

import copy
import hashlib
import json
from typing import Any

import torch

from ..encoders.cache import hash_tensors
from ..encoders.profiles import PROFILES
from ..taxonomy import Taxonomy
from .privacy import FEWEST_TEXTS
from .saved_model import FORMAT_VERSION, HEAD

Saved = dict[str, Any]
Weights = dict[str, torch.Tensor]

# What a model of format 1 did in place of the settings that format 2 added
LATER_SETTINGS = {
    "depth": "auto",
    "top_k": None,
    "clean": False,
    "rejects_unreadable": False,
    "merges_repeated_labels": False,
    "min_leaf_ratio": 0.0,
    "allows_int8": False,
}
LATER_LINK = {"min_noise_labels": 100, "max_noise_labels": 1000, "lone_label_margin": 0.0}

# The values that switch off what format 3 added to the recipe
LATER_NUMBERS = {
    "stemmed_mentions": False,
    "reads_fields": False,
    "shortest_cjk_ngram": 3,
    "none_likeness": 9.0,
    "rare_word_bonus": 0.0,
    "length_bonus": 0.0,
}
RETIRED_NUMBERS = ("mention_pair_weight", "mention_power", "mention_full_length", "exact_mention", "mends_wording")
RETIRED_LIMITS = ("max_synonyms", "max_topics")
GAINS = ("prior", "mention", "inner", "unseen", "centroid", "nearest")


def migrate(saved: Saved, weights: Weights) -> tuple[Saved, Weights]:
    """Return the config's `hierzs` entry and the weights in today's format. Without weights only the entry is right."""
    saved, weights = copy.deepcopy(saved), dict(weights)
    for step in (_from_format_1, _from_format_2)[saved["format_version"] - 1 :]:
        step(saved, weights)
    return saved | {"format_version": FORMAT_VERSION}, weights


def results_hold(record: Saved, saved: Saved, weights: Weights, taxonomy: Taxonomy | None) -> bool:
    """Say whether a model of format 1 or 2 was saved as it was when its results were measured."""
    if saved["format_version"] > 2 or "results" not in record:
        return False
    settings = _without(saved["settings"], LATER_SETTINGS) | {"link": _without(saved["settings"]["link"], LATER_LINK)}
    if settings["threshold"] is None:
        settings["threshold"] = "auto"
    state = [settings, taxonomy and taxonomy.fingerprint, not saved["has_reranker"]]
    digest = hashlib.sha256(json.dumps(state, sort_keys=True).encode())
    hash_tensors(digest, (weights[name] for name in sorted(weights)))
    return digest.hexdigest() == record["measured_on"]


def _without(values: Saved, defaults: Saved) -> Saved:
    return {name: value for name, value in values.items() if name not in defaults or value != defaults[name]}


def _from_format_1(saved: Saved, weights: Weights) -> None:
    saved["settings"] = LATER_SETTINGS | saved["settings"] | {"link": LATER_LINK | saved["settings"]["link"]}


def _from_format_2(saved: Saved, weights: Weights) -> None:
    """Format 2 may hold the recipe and the adapter of format 1, so content decides."""
    options, settings = saved["options"], saved["settings"]
    saved["has_index"] = settings["rejects_numbers"] = False
    settings["cleans_joined"] = True
    if saved["kind"] != "embedding":
        return
    options["recipe"] = _recipe(options["recipe"])
    correction, adapter = options.pop("correction", None), options.pop("adapter", None)
    has_learned = (
        correction or adapter or (weights and any(weights[f"logit_head.{name}"] for name in ("log_gain", "bias")))
    )
    if not has_learned and settings["base_model"] in PROFILES:
        settings["languages"] = PROFILES[settings["base_model"]].languages
    if weights and (correction or adapter):
        head = _head(_taken(weights, "correction."), _taken(weights, "adapter."))
        gains = dict(zip(GAINS, head.pop("gains").tolist(), strict=True)) if correction else None
        sizes = {name: size for name, size in (correction or {"labels": adapter[0]}).items() if name != "size"}
        options[HEAD] = sizes | {"tokens": adapter[1] if adapter else 0, "gains": gains}
        weights |= {f"{HEAD}.{name}": tensor for name, tensor in head.items()}


def _recipe(old: Saved) -> Saved:
    recipe = {name.replace("spelling_", "ngram_"): value for name, value in old.items()}
    weights = {"similarity": 1.0, "mention": recipe.pop("mention_bonus"), "index": 1.0}
    if "inner_penalty" in recipe:  # only the recipes of format 1 have it
        recipe |= {"code_template": "{meaning}", "min_passage_tokens": 4, "exact_mentions": False}
    weights["inner"] = -recipe.pop("inner_penalty", 0.0)
    if penalty := recipe.pop("exclusion_penalty", 0.0):
        weights["exclusion"] = -penalty
    kept = {name: value for name, value in recipe.items() if name not in RETIRED_NUMBERS + RETIRED_LIMITS}
    return kept | LATER_NUMBERS | {"weights": weights}


def _taken(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(prefix): weights.pop(name) for name in list(weights) if name.startswith(prefix)}


def _head(correction: Weights, adapter: Weights) -> Weights:
    """Return those tensors of a head that differ from those of a head that has learned nothing."""
    head = {}
    for name, tensor in correction.items():
        head[name.replace("pile_", "unlabeled_").replace("meaning_", "vector_").replace("spelling_", "ngram_")] = tensor
    if correction:
        keys, counts = head["answers.keys"], head["document_counts"]
        head["answers.paths"] = torch.arange(len(keys)) - torch.searchsorted(keys, keys)
        head["answers.scores"] = torch.ones(len(keys))
        head["example_rows"] = torch.full_like(head["example_labels"], -1)
        # Only buckets were counted. A rare n-gram's bucket also holds what falls into any bucket by chance.
        head["rare_below"] = FEWEST_TEXTS + (counts.median() if len(counts) else torch.zeros(()))
    if adapter:
        head |= {
            "tokens.gains": adapter["gains"],
            "tokens.weights": adapter["offsets"],
            "tokens.center": adapter["center"],
            "tokens.bias": adapter["bias"] - adapter["novelty"] * adapter["has_examples"],
            "tokens.added_bias": adapter["novelty"],
            "tokens.num_examples": 10.0 * adapter["has_examples"].sum(),  # it was not recorded
            "tokens.is_rare": _filled_by_one_text(adapter["offsets"], adapter["center"]),
        }
    return head


def _filled_by_one_text(weights: torch.Tensor, means: torch.Tensor) -> torch.Tensor:
    """Mark the token buckets that give away which text they are from.

    Format 1 kept no counts. But all buckets that one text alone fills have the same weights over their mean value.
    """
    filled = means.nonzero()[:, 0]
    ratios = (weights[:, filled] / means[filled]).T.double()
    distances = torch.cdist(ratios, ratios).fill_diagonal_(torch.inf)
    is_rare = torch.zeros(len(means), dtype=torch.bool)
    # With the weights of only two or three labels to compare, many buckets would be that close by chance.
    tolerance = 1e-3 if len(weights) > 3 else 1e-5
    is_rare[filled] = distances.amin(dim=1) < tolerance * ratios.norm(dim=1)
    return is_rare
