"""Every metric, from one pair of label matrices."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from ..taxonomy import Label, Taxonomy
from .chains import Chains
from .rows import LabelSet, read_pairs, to_matrix
from .suggestions import suggestion_scores, with_suggestions


def compute_metrics(
    predictions: Any,
    references: Any,
    taxonomy: Any = None,
    unseen: Iterable[Any] | None = None,
    *,
    gold_labels_only: bool = False,
    harmonic_macro_f1: bool = False,
    suggestions: Iterable[Iterable[Any]] | None = None,
) -> dict[str, float]:
    """Score predicted label sets against gold ones.

    A reference label that does not reach the root gains all its ancestors; predictions are scored as given.
    Macro averages cover the labels that occur in either. A ratio with nothing to count is 0, as in scikit-learn,
    except that a text which rightly has no label scores 1 in the example metrics.

    Args:
        predictions: Per text, a list of ids, paths or names, a single label, a pipeline result, or a row of
            booleans in the order of `taxonomy.ids`. A numeric 2-D array is read as multi-hot rows.
        references: The gold labels, in any of the same forms.
        taxonomy: Anything `Taxonomy.load` takes. Without one, labels are compared as written and the keys that
            need a hierarchy are left out.
        unseen: The labels that `unseen_micro_f1` and `unseen_macro_f1` cover.
        gold_labels_only: Leave labels with no gold text out of the micro and macro averages, as Liu et al. (2021)
            do. False positives on those labels are then free.
        harmonic_macro_f1: Take each Macro-F1 as the harmonic mean of macro precision and macro recall, as
            Yao et al. (2019) do, instead of the mean of the labels' F1.
        suggestions: Per text, its best leaves in order, for `leaf_accuracy` and `top_5_accuracy`. Left out, they are
            taken from predictions that are pipeline results with `suggestions`.
    """
    predictions, own_suggestions = with_suggestions(predictions)
    suggested = own_suggestions if suggestions is None else [list(labels) for labels in suggestions]
    predicted_rows, gold_rows = read_pairs(predictions, references)
    if not len(gold_rows):
        raise ValueError("There is nothing to score: `predictions` and `references` have no rows.")
    if isinstance(unseen, str):
        raise TypeError(f"`unseen` must be a list of labels, not the string {unseen!r}.")
    unseen = None if unseen is None else list(unseen)
    hierarchical = taxonomy is not None
    if not hierarchical:
        taxonomy = _flat_taxonomy(
            [*predicted_rows, *gold_rows, unseen or [], *([label for label in own if label] for own in suggested or ())]
        )
    taxonomy = Taxonomy.load(taxonomy)

    chains = Chains(taxonomy)
    predicted = to_matrix(predicted_rows, taxonomy, "predictions")
    gold = to_matrix(gold_rows, taxonomy, "references")
    gold = gold + chains.with_ancestors(chains.orphans(gold))

    per_label = _counts(predicted, gold, axis=0)
    _, num_predicted, num_gold = per_label
    covered = num_gold > 0 if gold_labels_only else num_gold + num_predicted > 0

    def macro(labels: np.ndarray) -> dict[str, float]:
        return _macro(per_label[:, covered & labels], harmonic_macro_f1)

    def micro(labels: np.ndarray) -> dict[str, float]:
        return _mean_scores(*per_label[:, covered & labels].sum(axis=1))

    results = _example_scores(predicted, gold) | _named("micro", micro(covered)) | _named("macro", macro(covered))
    results |= _answer_scores(chains.ends(predicted), gold)
    if suggested is not None:
        results |= suggestion_scores(suggested, gold, taxonomy)
    if hierarchical:
        results |= _hierarchy_scores(predicted, gold, chains)
        for level in range(1, taxonomy.depth + 1):
            results[f"level_{level}_macro_f1"] = macro(taxonomy.levels == level)["f1"]
        for level in range(1, taxonomy.depth + 1):
            results[f"level_{level}_accuracy"] = _level_accuracy(predicted, gold, taxonomy.levels == level)
    if unseen is not None:
        held_out = taxonomy.mask(unseen)
        results |= {"unseen_micro_f1": micro(held_out)["f1"], "unseen_macro_f1": macro(held_out)["f1"]}
    return results


def _flat_taxonomy(rows: list[LabelSet]) -> Taxonomy:
    width = max((len(row) for row in rows if isinstance(row, np.ndarray)), default=0)
    names = [str(label) for row in rows if isinstance(row, list) for label in row]
    if width and names:
        raise ValueError("Multi-hot rows cannot be matched with named labels without a taxonomy. Pass `taxonomy=`.")
    return Taxonomy(Label(name, name) for name in dict.fromkeys(names or map(str, range(width or 1))))


def _counts(predicted: sparse.csr_array, gold: sparse.csr_array, axis: int | None) -> np.ndarray:
    """Stack how many labels are right, predicted and gold: per label (axis 0), per text (1) or in all."""
    return np.array([marked.sum(axis=axis) for marked in (predicted * gold, predicted, gold)], dtype=float)


def _ratio(part: Any, whole: Any) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


def _mean(values: np.ndarray) -> float:
    return float(np.mean(values)) if np.size(values) else 0.0


def _harmonic(precision: Any, recall: Any) -> np.ndarray:
    return _ratio(2 * precision * recall, precision + recall)


def _mean_scores(right: np.ndarray, predicted: np.ndarray, gold: np.ndarray) -> dict[str, float]:
    return {
        "f1": _mean(_ratio(2 * right, predicted + gold)),
        "precision": _mean(_ratio(right, predicted)),
        "recall": _mean(_ratio(right, gold)),
    }


def _named(prefix: str, scores: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{key}": value for key, value in scores.items()}


def _macro(per_label: np.ndarray, harmonic: bool) -> dict[str, float]:
    scores = _mean_scores(*per_label)
    if harmonic:
        scores["f1"] = float(_harmonic(scores["precision"], scores["recall"]))
    return scores


def _example_scores(predicted: sparse.csr_array, gold: sparse.csr_array) -> dict[str, float]:
    right, num_predicted, num_gold = _counts(predicted, gold, axis=1)
    union = num_predicted + num_gold - right
    # A right "no label" counts as one right label.
    rightly_none = union == 0
    scores = _mean_scores(right + rightly_none, num_predicted + rightly_none, num_gold + rightly_none)
    return _named("example", scores) | {
        "example_accuracy": _mean(_ratio(right, union) + rightly_none),
        "subset_accuracy": _mean(right == union),
        "hamming_loss": _mean(union - right) / gold.shape[1],
    }


def _answer_scores(ends: sparse.csr_array, gold: sparse.csr_array) -> dict[str, float]:
    """Score the choice of whether to answer. An answer is right when all of its paths end in gold labels."""
    right, num_ends, num_gold = _counts(ends, gold, axis=1)
    says_none, is_none = num_ends == 0, num_gold == 0
    return {
        "coverage": _mean(~says_none),
        "answer_precision": _mean((right == num_ends)[~says_none]),
        "none_precision": _mean(is_none[says_none]),
        "none_recall": _mean(says_none[is_none]),
    }


def _level_accuracy(predicted: sparse.csr_array, gold: sparse.csr_array, level: np.ndarray) -> float:
    """Of the texts with a gold label at this level, return the share whose labels there are exactly the gold ones."""
    labels = np.flatnonzero(level)
    right, num_predicted, num_gold = _counts(predicted[:, labels], gold[:, labels], axis=1)
    return _mean(((right == num_predicted) & (right == num_gold))[num_gold > 0])


def _hierarchy_scores(predicted: sparse.csr_array, gold: sparse.csr_array, chains: Chains) -> dict[str, float]:
    # A path runs from the root to a label with no child in the same set. A predicted one is right when all its
    # labels are gold; a gold one is found when all its labels are predicted.
    shared = chains.count(predicted * gold)

    def share_of_paths(marked: sparse.csr_array) -> np.ndarray:
        ends = chains.ends(marked)
        return _ratio((shared * ends).sum(axis=1), (chains.count(marked) * ends).sum(axis=1))

    rightly_none = (predicted + gold).sum(axis=1) == 0
    precision = share_of_paths(predicted) + rightly_none
    recall = share_of_paths(gold) + rightly_none
    closed = _counts(chains.with_ancestors(predicted), chains.with_ancestors(gold), axis=None)
    return _named("hierarchical", _mean_scores(*closed)) | {
        "example_path_f1": _mean(_harmonic(precision, recall)),
        "example_path_precision": _mean(precision),
        "example_path_recall": _mean(recall),
        "logical_error_rate": _mean(chains.orphans(predicted).sum(axis=1)),
    }
