"""What a saved model holds of users' texts, and the form of it that may be published."""

from dataclasses import replace

from .saved_model import HEAD, RECORD, SavedModel

# An n-gram that fewer distinct texts have leaves no trace, and a public model has no vector made of fewer texts.
FEWEST_TEXTS = 3
LEFT_OUT = (
    "A public model leaves out the hashes of the labelled texts and the vectors of single examples. It remembers no "
    "answers, is less accurate for labels with fewer than three examples, and keeps no target precision. Its taxonomy "
    "and any coding index are published as they are."
)
TOKEN_WEIGHTS_KEPT = (
    " Its weights of hashed tokens, which an early release fitted, are published too, and can give away the words of "
    "a label's only example. Fit the base model again to be rid of them."
)
# The tensors of a head that have an entry for each example
OF_SINGLE_EXAMPLES = tuple(
    f"{HEAD}.{part}" for part in ("answers.", "example_vectors", "example_labels", "example_rows")
)
# For each tensor of a head that has a vector for each label: the axis of the labels, and what counts their texts
OF_LABELS = {
    "example_sums": (0, "example_counts"),
    "vector_weights": (0, "example_counts"),
    "ngram_weights": (1, "example_counts"),
    "unlabeled_centroids": (0, "unlabeled_counts"),
    "unlabeled_weights": (0, "unlabeled_counts"),
    "unlabeled_bias": (0, "unlabeled_counts"),
}


def holds_user_texts(model: SavedModel) -> bool:
    """Say whether the model or its reranker learned from texts, or has a coding index."""
    record = getattr(model.config, RECORD, {})
    has_learned = record.get("trained") or record.get("stages") or model.learned is not None
    if has_learned or model.settings.index or "student" in model.options:
        return True
    return model.reranker is not None and holds_user_texts(model.reranker)


def public_notice(model: SavedModel) -> str:
    """Return what a user must know who publishes this model."""
    parts = [model] if model.reranker is None else [model, model.reranker]
    has_token_weights = any(part.options.get(HEAD, {}).get("tokens") for part in parts)
    return LEFT_OUT + (TOKEN_WEIGHTS_KEPT if has_token_weights else "")


def public_form(model: SavedModel) -> SavedModel:
    """Return the model without what `LEFT_OUT` names."""
    model = replace(model, reranker=model.reranker and public_form(model.reranker))
    if HEAD in model.options:
        model = _without_single_examples(model)
    elif model.reranker is None or HEAD not in model.reranker.options:
        return model
    # The scores are no longer those on which a precision was shown, and on which its threshold was chosen.
    threshold = model.settings.threshold if model.settings.target_precision is None else None
    return replace(model, settings=model.settings.updated(threshold=threshold, target_precision=None, coverage=()))


def _without_single_examples(model: SavedModel) -> SavedModel:
    weights = {
        name: tensor[:0] if name.startswith(OF_SINGLE_EXAMPLES) else tensor for name, tensor in model.weights.items()
    }
    for name, (axis, counts) in OF_LABELS.items():
        with_few_texts = (weights[f"{HEAD}.{counts}"] < FEWEST_TEXTS).nonzero()[:, 0]
        weights[f"{HEAD}.{name}"] = weights[f"{HEAD}.{name}"].index_fill(axis, with_few_texts, 0)
    options = model.options | {HEAD: model.options[HEAD] | {"examples": 0, "answers": 0}}
    return replace(model, weights=weights, options=options)
