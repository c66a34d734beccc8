"""Scoring labelled rows on every process at once, and measuring the result."""

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object
from tqdm.auto import tqdm

from ..fitting.calibration import example_f1
from ..metrics import compute_metrics
from ..models import Matcher, Settings
from ..scoring import probabilities
from ..scoring.decoding import decode_as
from ..taxonomy import Taxonomy
from .split import Example


def shared_scores(
    matcher: Matcher, rows: list[Example], taxonomy: Taxonomy, accelerator: Accelerator, *, quiet: bool
) -> np.ndarray:
    """Return `[rows, labels]` probabilities on every process. Each row is scored by exactly one of them."""
    stride = accelerator.num_processes
    texts = [row["text"] for row in rows[accelerator.process_index :: stride]]
    scores = np.empty((len(rows), len(taxonomy)), dtype=np.float32)
    matcher.eval()
    hidden = quiet or not accelerator.is_main_process
    with tqdm(total=len(texts), desc="Evaluating", unit=" texts", leave=False, disable=hidden) as bar:
        own = probabilities(matcher, texts, taxonomy, progress=bar.update)
    for rank, part in enumerate(gather_object([own])):
        scores[rank::stride] = part
    return scores


def measure(
    scores: np.ndarray, gold: np.ndarray, taxonomy: Taxonomy, unseen: np.ndarray, settings: Settings
) -> dict[str, float]:
    """Decode as a pipeline with the matcher's `settings` would, and return the metrics and the mean log loss."""
    predicted = decode_as(settings, scores, taxonomy)
    held_out = [taxonomy.ids[i] for i in np.flatnonzero(unseen)] or None
    metrics = compute_metrics(predicted, gold, taxonomy, held_out)
    if (zero_shot := (gold & unseen).any(axis=1)).any():
        metrics["unseen_example_f1"] = compute_metrics(predicted[zero_shot], gold[zero_shot], taxonomy)["example_f1"]
    scores = np.nan_to_num(scores)  # a label that the model cannot score is never chosen
    likelihood = np.where(gold, scores, 1 - scores).clip(1e-7)
    return metrics | {"loss": float(-np.log(likelihood).mean())}


def judged(
    scores: np.ndarray, gold: np.ndarray, taxonomy: Taxonomy, unseen: np.ndarray, settings: Settings
) -> tuple[dict[str, float], np.ndarray]:
    """Return what `measure` does, and each text's Example-F1."""
    return measure(scores, gold, taxonomy, unseen, settings), example_f1(decode_as(settings, scores, taxonomy), gold)


def check_metric(name: str, gold: np.ndarray, taxonomy: Taxonomy, unseen: np.ndarray) -> None:
    """Raise now if `measure` will not give the metric that the best model is chosen by."""
    keys = measure(gold.astype(np.float32), gold, taxonomy, unseen, Settings(threshold=0.5))
    if name.removeprefix("eval_") not in keys:
        hint = " The unseen_ metrics need unseen labels, and validation texts that have them." * ("unseen" in name)
        raise ValueError(f"metric_for_best_model is {name!r}. Choose one of {', '.join(keys)}.{hint}")
