"""Reading labelled rows on every process at once, and measuring the result."""

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object
from tqdm.auto import tqdm

from ..fitting.held_out import HeldOut
from ..metrics import compute_metrics
from ..models import Matcher, Runtime, Settings
from ..scoring.decoding import decode_as
from ..scoring.route import Scores, prepared, read_texts
from ..taxonomy import Taxonomy
from .split import Example, gold_matrix


def read_together(
    matcher: Matcher, rows: list[Example], taxonomy: Taxonomy, accelerator: Accelerator, quiet: bool
) -> HeldOut:
    """Return on every process what the matcher makes of the rows. Each row is read by exactly one of them."""
    own = np.array_split(np.arange(len(rows)), accelerator.num_processes)[accelerator.process_index]
    texts = prepared([rows[i]["text"] for i in own], matcher.settings)
    hidden = quiet or not accelerator.is_main_process
    with tqdm(total=len(texts), desc="Evaluating", unit=" texts", leave=False, disable=hidden) as bar:
        reading = read_texts(matcher.eval(), texts, taxonomy, matcher.settings, Runtime(), progress=bar.update)
    return HeldOut(gather_object([reading]), gold_matrix(rows, taxonomy))


def measure(
    scores: Scores, gold: np.ndarray, taxonomy: Taxonomy, unseen: np.ndarray, settings: Settings
) -> dict[str, float]:
    """Decode as a pipeline with the matcher's `settings` would, and return the metrics and the mean log loss."""
    predicted = decode_as(settings, scores.deciding(settings), taxonomy)
    held_out = [taxonomy.ids[i] for i in np.flatnonzero(unseen)] or None
    metrics = compute_metrics(predicted, gold, taxonomy, held_out)
    if (zero_shot := (gold & unseen).any(axis=1)).any():
        metrics["unseen_example_f1"] = compute_metrics(predicted[zero_shot], gold[zero_shot], taxonomy)["example_f1"]
    probabilities = np.nan_to_num(scores.probabilities)  # a label that the model cannot score is never chosen
    likelihood = np.where(gold, probabilities, 1 - probabilities).clip(1e-7)
    return metrics | {"loss": float(-np.log(likelihood).mean())}


def check_metric(name: str, gold: np.ndarray, taxonomy: Taxonomy, unseen: np.ndarray) -> None:
    """Raise now if `measure` will not give the metric that the best model is chosen by."""
    perfect = gold.astype(np.float32)
    keys = measure(Scores(perfect, perfect, perfect, {}, [], []), gold, taxonomy, unseen, Settings(threshold=0.5))
    if name.removeprefix("eval_") not in keys:
        hint = " The unseen_ metrics need unseen labels, and validation texts that have them." * ("unseen" in name)
        raise ValueError(f"metric_for_best_model is {name!r}. Choose one of {', '.join(keys)}.{hint}")
