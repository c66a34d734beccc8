"""What the flat and the RLHR trainer share: data, the training step's frame, and evaluation."""

import inspect
from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn
from transformers import EvalPrediction, set_seed
from transformers.trainer_utils import EvalLoopOutput, PredictionOutput, TrainOutput

from ..data.texts import fields_of
from ..fitting.held_out import HeldOut
from ..fitting.thresholds import tune_thresholds
from ..fitting.validation import calibrate
from ..integrations.pipeline import ZeroShotHierarchicalPipeline
from ..models import Matcher
from ..scoring.route import prepared
from ..store.card import record_results, record_stage
from ..taxonomy import Taxonomy
from .checkpoints import (
    ROWS_DIGEST,
    check_resumable,
    last_checkpoint,
    restore_recipe,
    rows_digest,
    warn_if_rows_changed,
)
from .config import StageConfig
from .evaluation import check_metric, measure, read_together
from .preparing import adjusted, shortened, training_matcher, with_one_encoder
from .publishing import PublishingTrainer
from .split import Example, as_rows, gold_matrix, read_split, seen_rows, unseen_mask

Batch = dict[str, Any]  # "rows", and whatever a stage adds


def collate(rows: list[Example]) -> Batch:
    """Matchers tokenize for themselves, once the pairs are known."""
    return {"rows": rows}


class StageTrainer(PublishingTrainer):
    """The base of `HierarchyTrainer` and `RLHRTrainer`. A stage gives its `link` and its `summed_loss`."""

    config_class: ClassVar[type[StageConfig]]
    stage_name: ClassVar[str]
    loss_is_scaled_for_ga = True  # `compute_loss` divides by the texts of the whole step
    _rows_digest = ""  # of the rows being trained on

    def __init__(
        self,
        model: Any = None,
        args: StageConfig | None = None,
        *,
        taxonomy: Any = None,
        unseen: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        model_init: Callable[..., Any] | None = None,
        **kwargs: Any,
    ) -> None:
        args = self.config_class() if args is None else args
        self._check(args, kwargs)
        self._tokenizer = processing_class
        self.model_init = model_init
        if model_init is not None:
            if model is not None or any(kwargs.get("optimizers", ())):
                raise ValueError("`model_init` builds a new model for each run. Leave out `model` and `optimizers`.")
            model = super().call_model_init()
        matcher = training_matcher(model, args, processing_class)
        taxonomy = matcher.taxonomy if taxonomy is None else taxonomy
        if taxonomy is None:
            raise ValueError("The trainer needs labels. Pass `taxonomy=`, or a model that was saved with a taxonomy.")
        self.taxonomy = Taxonomy.load(taxonomy)
        self.unseen = unseen_mask(unseen, self.taxonomy)
        self.args = args = args.with_defaults(matcher.training_defaults)
        rows, self.num_dropped, self.num_model_labeled = None, 0, 0
        self.fields = matcher.settings.fields
        if train_dataset is not None:
            examples = read_split(train_dataset, self.taxonomy, "train", fields=self.fields)
            self.num_model_labeled, self.fields = examples.num_model_labeled, fields_of(examples.texts) or self.fields
            given = as_rows(examples, self.taxonomy, "train")
            rows = seen_rows(given, self.unseen)
            self.num_dropped = len(given) - len(rows)
        eval_rows = None if eval_dataset is None else self._rows_of(eval_dataset, "validation")
        if eval_rows and args.metric_for_best_model and not kwargs.get("compute_metrics"):
            check_metric(args.metric_for_best_model, gold_matrix(eval_rows, self.taxonomy), self.taxonomy, self.unseen)
        if rows is None:
            matcher.check_usable()
        else:
            matcher = self._prepared(matcher, model, rows)
        super().__init__(matcher, args, collate, rows, eval_rows, matcher.tokenizer, **kwargs)
        self.model_init = model_init
        self._scores_finite = True
        self._tuned_on: list[Example] | None = None

    def _prepared(self, matcher: Matcher, source: Any, rows: list[Example]) -> Matcher:
        """Get the matcher that was loaded from `source` ready to learn `rows`."""
        matcher.update(fields=self.fields)
        matcher = with_one_encoder(matcher, self.taxonomy, [row["text"] for row in rows])
        self.starting_link = matcher.settings.link.kind
        if self.args.hypothesis_template is not None:
            matcher.update(hypothesis_template=self.args.hypothesis_template)
        # What was chosen for the old weights and labels does not hold for the new ones.
        matcher.update(threshold=None, rollback_thresholds=None)
        matcher.reranker = None
        matcher.prepare_for_training(self.taxonomy, [row["labels"] for row in rows], self.link)
        matcher.taxonomy = self.taxonomy
        if isinstance(source, ZeroShotHierarchicalPipeline):
            source.forget_argument("rename")  # its model has taken the new names on
        return matcher

    def _check(self, args: StageConfig, kwargs: dict[str, Any]) -> None:
        if not isinstance(args, self.config_class):
            raise TypeError(
                f"{type(self).__name__} got a {type(args).__name__} as `args`. Give it a "
                f"{self.config_class.__name__}, which takes every field of TrainingArguments."
            )
        if refused := sorted({"data_collator", "compute_loss_func"} & kwargs.keys()):
            raise TypeError(f"{type(self).__name__} builds its own batches and loss. Leave out `{refused[0]}`.")
        if args.n_gpu > 1:
            raise ValueError(
                f"One process sees {args.n_gpu} GPUs, and DataParallel cannot split a batch of texts. Start the "
                "script with `accelerate launch --multi_gpu`, or choose one GPU with CUDA_VISIBLE_DEVICES."
            )

    @property
    def link(self) -> str:
        """The link that this stage's loss trains for."""
        return "sigmoid"

    def summed_loss(self, model: nn.Module, batch: Batch) -> torch.Tensor:
        """Return the loss summed over the batch's texts, after exactly one `self.logits` call.

        Processes that make different numbers of passes through the wrapped model would wait for each other for ever.
        """
        raise NotImplementedError

    def logits(self, model: nn.Module, rows: list[Example], pairs: np.ndarray | torch.Tensor) -> torch.Tensor:
        """Score (text, label) pairs through the wrapped model, with gradients."""
        with shortened(self.model, self.args.train_max_length):
            logits = model(texts=self._texts(rows), taxonomy=self.taxonomy, pairs=torch.as_tensor(pairs))
        return self._calibrated(logits)

    def _texts(self, rows: list[Example]) -> list[str]:
        return prepared([row["text"] for row in rows], self.model.settings)

    def _calibrated(self, logits: torch.Tensor) -> torch.Tensor:
        """Apply a sigmoid link's scale and shift, so that the scores trained are those that the pipeline gives."""
        link = self.model.settings.link
        return link.scale * logits + link.shift if link.kind == "sigmoid" else logits

    def sampler(self, rows: list[Example], matcher: Matcher | None = None) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from pairs to sigmoid scores, for choosing what to train on: no gradient, no dropout."""
        model = self.model if matcher is None else matcher
        scorer = None

        def score(pairs: np.ndarray) -> np.ndarray:
            nonlocal scorer
            training = model.training
            model.eval()
            with torch.no_grad(), self.accelerator.autocast(), shortened(model, self.args.train_max_length):
                scorer = scorer or model.training_scorer(self._texts(rows), self.taxonomy)
                logits = scorer(torch.as_tensor(pairs))
            model.train(training)
            scores = self._calibrated(logits.cpu().double()).sigmoid().numpy()  # MPS has no float64
            # A NaN score is never sampled, so without this a broken model would train on with a loss of 0.
            self._scores_finite &= bool(np.isfinite(scores).all())
            return scores

        return score

    def generators(self, rows: list[Example]) -> list[np.random.Generator]:
        """One generator for each text, so that its draws depend on neither its batch, its process nor a restart."""
        return [np.random.default_rng([self.args.seed, self.state.global_step, row["row"]]) for row in rows]

    def summed_over_processes(self, values: list[float]) -> list[float]:
        totals = torch.tensor(values, dtype=torch.float32, device=self.args.device)
        return self.accelerator.reduce(totals, "sum").tolist()

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> tuple[list, Any]:
        if self.state.global_step >= self.state.max_steps:
            return [], 0  # Trainer would take one more step from the final checkpoint of a run that ends mid-epoch
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        return batches, sum(len(batch["rows"]) for batch in batches)

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        self._scores_finite = True
        loss = self.summed_loss(model, inputs) / (num_items_in_batch or len(inputs["rows"]))
        if self.summed_over_processes([not (self._scores_finite and loss.isfinite())])[0]:
            raise FloatingPointError(
                f"The loss is not finite at step {self.state.global_step + 1}. Earlier checkpoints are intact: lower "
                "the learning rate, or use bf16 or full precision in place of fp16."
            )
        return (loss, None) if return_outputs else loss

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        """Give the matcher's head groups of its own, with `head_learning_rate`."""
        if self.optimizer is not None or self.args.head_learning_rate is None:
            return super().create_optimizer(model)
        optimizer = super().create_optimizer(model)
        head = set(self.model.head_parameters())
        for group in list(optimizer.param_groups):
            if fast := [parameter for parameter in group["params"] if parameter in head]:
                group["params"] = [parameter for parameter in group["params"] if parameter not in head]
                optimizer.add_param_group(group | {"params": fast, "lr": self.args.head_learning_rate})
        return optimizer

    def train(self, resume_from_checkpoint: Any = None, trial: Any = None, **kwargs: Any) -> TrainOutput:
        """Train, then calibrate on the evaluation data. `True` resumes from the last whole checkpoint."""
        if self.train_dataset is None:
            raise ValueError("There is nothing to train on. Give the trainer a `train_dataset`.")
        if resume_from_checkpoint is True and not (resume_from_checkpoint := last_checkpoint(self.args.output_dir)):
            raise ValueError(f"{self.args.output_dir} holds no whole checkpoint. Train without resuming.")
        if self.model_init is not None:
            self._start_afresh(trial)
        self._rows_digest = rows_digest(self.train_dataset)
        if resume_from_checkpoint:
            check_resumable(resume_from_checkpoint, self.model)
            restore_recipe(resume_from_checkpoint, self.model)
            warn_if_rows_changed(resume_from_checkpoint, self._rows_digest)
        self.begin_run()
        try:
            with adjusted(self.model, self.args):
                output = super().train(resume_from_checkpoint, trial, **kwargs)
        finally:
            # Accelerate leaves its autocast and its mark on the model, and the next stage would inherit both.
            self.model_wrapped = self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
            self.model.__dict__.pop("_is_accelerate_prepared", None)
            self.model.eval()
        self.check_weights()
        output.metrics["train_dropped_rows"] = self.num_dropped
        record_stage(self.model.config, self._summary())
        if self.eval_dataset is not None and self.args.tune_thresholds:
            self.tune_thresholds()
        return output

    def _start_afresh(self, trial: Any) -> None:
        """Build a new model. Trainer would do that too late to freeze it, and before it reads the trial's settings."""
        self._hp_search_setup(trial)
        self.args._check()
        set_seed(self.args.seed)
        source = super().call_model_init(trial)
        matcher = self._prepared(training_matcher(source, self.args, self._tokenizer), source, self.train_dataset)
        self.model = matcher.to(self.args.device)
        self.processing_class = matcher.tokenizer

    def call_model_init(self, trial: Any = None) -> Matcher:
        """Return the model that `train` has just built from `model_init`."""
        return self.model

    def hyperparameter_search(
        self,
        hp_space: Any = None,
        compute_objective: Any = None,
        n_trials: int = 20,
        direction: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """As in Trainer. Without `compute_objective` it maximises Example-F1 or, if told to minimise, the log loss."""
        if compute_objective is None:
            direction = direction or "maximize"
            compute_objective = itemgetter("eval_example_f1" if direction == "maximize" else "eval_loss")
        return super().hyperparameter_search(
            hp_space, compute_objective, n_trials, direction or "minimize", *args, **kwargs
        )

    def begin_run(self) -> None:
        """Called with the weights that the stage starts from, before those of any checkpoint are loaded."""

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        super().save_model(output_dir, _internal_call)
        if _internal_call and output_dir and self.args.should_save and self._rows_digest:  # a checkpoint
            Path(output_dir, ROWS_DIGEST).write_text(self._rows_digest, encoding="ascii")

    def tune_thresholds(self, eval_dataset: Any = None) -> dict[str, float]:
        """Calibrate the scores, set the thresholds for the best Example-F1, and return the metrics there."""
        rows = self._eval_rows(eval_dataset)
        held = self._read(rows)
        settings = calibrate(self.model.settings, held, self.taxonomy)
        scores = held.scores(settings)
        thresholds = tune_thresholds(scores.probabilities, held.gold, self.taxonomy, settings, scores.uncalibrated)
        self.model.settings = settings.updated(**thresholds, target_precision=None, coverage=())
        metrics = measure(scores, held.gold, self.taxonomy, self.unseen, self.model.settings)
        self._tuned_on = rows
        self._record(metrics, rows)
        return metrics

    def _read(self, rows: list[Example]) -> HeldOut:
        return read_together(self.model, rows, self.taxonomy, self.accelerator, self.args.disable_tqdm)

    def _record(self, metrics: dict[str, float], rows: list[Example]) -> None:
        """Keep figures for the model card, unless the saved model would classify in another way than was measured."""
        model, settings = self.model, self.model.settings
        if self.taxonomy == model.taxonomy and model.reranker is None and not (settings.within or settings.exclude):
            record_results(model.saved_form(), metrics, num_texts=len(rows), tuned=rows is self._tuned_on)

    def _rows_of(self, source: Any, split: str) -> list[Example]:
        return as_rows(read_split(source, self.taxonomy, split, fields=self.fields), self.taxonomy, split)

    def _eval_rows(self, dataset: Any, split: str = "validation") -> list[Example]:
        if dataset is None and self.eval_dataset is None:
            raise ValueError("There is nothing to evaluate on. Give the trainer, or this call, an `eval_dataset`.")
        own = dataset is None or dataset is self.eval_dataset
        return self.eval_dataset if own else self._rows_of(dataset, split)

    def evaluate(self, eval_dataset: Any = None, *args: Any, **kwargs: Any) -> dict[str, float]:
        """Return the metrics over all labels and, with `unseen`, the zero-shot ones, at the model's thresholds."""
        return super().evaluate(self._eval_rows(eval_dataset), *args, **kwargs)

    def predict(self, test_dataset: Any, *args: Any, **kwargs: Any) -> PredictionOutput:
        """Return `[texts, labels]` probabilities and, if the texts have gold labels, those and the metrics."""
        if test_dataset is not self.eval_dataset:
            examples = read_split(test_dataset, self.taxonomy, "test", labeled=None, fields=self.fields)
            if examples.labels is None:
                held = self._read([Example(text=text, labels=[], row=row) for row, text in enumerate(examples.texts)])
                return PredictionOutput(held.scores(self.model.settings).probabilities, None, {})
        return super().predict(self._eval_rows(test_dataset, "test"), *args, **kwargs)

    def evaluation_loop(
        self, dataloader: Any, description: str, *_: Any, metric_key_prefix: str = "eval", **__: Any
    ) -> EvalLoopOutput:
        rows = dataloader.dataset
        held = self._read(rows)
        scores, gold = held.scores(self.model.settings), held.gold
        metrics = measure(scores, gold, self.taxonomy, self.unseen, self.model.settings)
        if not self.is_in_train and rows is self.eval_dataset:
            self._record(metrics, rows)
        if self.compute_metrics is not None:
            metrics = metrics | self.compute_metrics(EvalPrediction(scores.probabilities, gold))
        named = {f"{metric_key_prefix}_{key}": value for key, value in metrics.items()}
        return EvalLoopOutput(scores.probabilities, gold, named, len(rows))

    def _summary(self) -> dict[str, Any]:
        """What the model card says about this run."""
        own = [name for name in inspect.get_annotations(self.config_class) if name != "hard_negative_pool"]
        names = [*own, "learning_rate", "head_learning_rate", "train_max_length", "frozen_layers", "seed"]
        facts = {
            "stage": self.stage_name,
            "texts": len(self.train_dataset),
            "model-labelled rows": self.num_model_labeled or None,
            "unseen_labels": int(self.unseen.sum()),
            "dropped_texts": self.num_dropped,
            "steps": self.state.global_step,
            "texts_per_step": self.get_total_train_batch_size(self.args),
        } | {name: getattr(self.args, name) for name in names}
        return {name: value for name, value in facts.items() if value is not None}
