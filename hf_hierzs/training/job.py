"""The stages of one run of `train_model`: a trial that is measured, and the model that is saved."""

import copy
import json
import statistics
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from transformers import EarlyStoppingCallback

from ..fitting.calibration import tune_thresholds
from ..models import Matcher
from ..models.card import record_results, record_stage
from ..taxonomy import Taxonomy
from . import holdout
from .checkpoints import last_checkpoint
from .estimate import TimeEstimate, seconds_to_score
from .evaluation import judged
from .finishing import Finisher, compared, is_behind, keep_share_of_training
from .flat import HierarchyTrainer
from .holdout import Division, Texts
from .options import FEW_ROWS, RecipeOptions, sized_defaults, stage_config
from .rlhr import RLHRTrainer
from .stage import StageTrainer

STAGE_FOLDERS = ("trial", "flat", "rlhr")
# The settings that were chosen from the data. A run whose checkpoints lack this file began before there were any.
CHOSEN_SETTINGS = "defaults.json"
VALIDATION_SHARE, TRIAL_SHARE = 0.1, 0.2


@dataclass
class Job:
    """`options` are those that were given, and `given` has the defaults of the others too."""

    matcher: Matcher
    taxonomy: Taxonomy
    unseen: np.ndarray
    given: RecipeOptions
    options: dict[str, Any]
    checkpoints: Path
    with_rlhr: bool
    with_fit: bool
    num_model_labeled: int
    is_earlier_run: bool
    """Whether the run began before settings were chosen from the data, and so goes on without them."""

    def plan(self, rows: Texts, validation: Texts | None) -> None:
        """Divide the rows, and choose the settings that suit them."""
        given, taxonomy = self.given, self.taxonomy
        seen = self._learnable(rows)
        can_learn = self.matcher.training_defaults.get("fit", False)
        objective = self.options.get("objective") or self.matcher.training_defaults.get("objective")
        is_sized = can_learn and objective == "softmax" and not self.is_earlier_run
        num_words = statistics.median([len(text.split()) for text, _ in seen] or [0])
        self.defaults = sized_defaults(len(seen), num_words) if is_sized else {}
        self.prepares_fit = is_sized and self.with_fit
        # Without label examples the trainer refuses these rows itself.
        if self.with_fit and not seen and holdout.label_examples(taxonomy, ~self.unseen):
            raise ValueError("Every training row is blank or has an unseen label. Give some rows of the other labels.")
        if "kept_share" in self.options and not self.prepares_fit:
            raise ValueError("--kept-share is for an embedding model's softmax stage, with fit after it. Leave it out.")
        # Early stopping needs rows that the run does not learn.
        may_train_twice = self.prepares_fit and len(seen) <= FEW_ROWS and given.eval_strategy == "no"

        if validation is not None or given.validation_share == 0:
            division = Division(rows, rows, validation or [])
        else:
            share = given.validation_share or (TRIAL_SHARE if may_train_twice else VALIDATION_SHARE)
            division = holdout.set_aside(rows, share, given.seed, by_text=not self.is_earlier_run)
        division = replace(division, validation=[row for row in division.validation if row[0].strip()])
        if division.validation and not any(labels for _, labels in division.validation):
            if validation is not None:
                raise ValueError("No validation row has a label. Give --validation with some rows that do.")
            warnings.warn("Too few rows have a label to spare any for tuning. Give --validation.", stacklevel=3)
            division = Division(rows, rows, [])
        if not division.validation and given.eval_strategy != "no":
            raise ValueError("--patience and --eval-strategy need validation data. Give --validation.")
        self.trains_twice = may_train_twice and validation is None and bool(division.validation)
        self.compares = can_learn and given.compare and bool(division.validation)
        expects_new = self.unseen.any() or holdout.has_new_labels(seen, taxonomy)
        self.has_new_labels = is_sized and (expects_new if given.new_labels is None else given.new_labels)

        self.rows = rows
        self.division = replace(division, train=seen, trial=self._learnable(division.trial))
        self.baseline_rows = self.division.trial
        if self.has_new_labels and self.with_fit and division.validation and self.division.trial:
            self.division = holdout.with_stand_ins(self.division, taxonomy, given.seed)
        # The saved model learns the stand-ins, so the trial is not measured on their texts.
        self.measured_rows = holdout.without(self.division.validation, self.division.hidden, taxonomy)
        self.trial_rows = holdout.without(division.trial, self.division.hidden, taxonomy)

    def run(self, report: Callable[[str], object]) -> tuple[StageTrainer, dict[str, float]] | None:
        """Return, on the first process, a trainer that holds the finished model, and the held-out metrics."""
        if self.prepares_fit and self.matcher.forget_fitting():
            warnings.warn(
                "What this model learned by fitting rests on its encoder's present vectors, so it is learned anew from "
                "the training rows. Include its earlier examples in them.",
                stacklevel=3,
            )
        # A stage may change the link, and `fit` alone would not.
        untrained = copy.deepcopy(self.matcher) if self.compares and not self.prepares_fit else None
        second_start = copy.deepcopy(self.matcher) if self.trains_twice else None

        folder = "trial" if self.trains_twice else "flat"
        trainer = trial = self._trainer(HierarchyTrainer, self.matcher, self.trial_rows, folder)
        if self.prepares_fit:
            untrained = copy.deepcopy(self.matcher)  # with the link and the settings that training starts from
        estimate = TimeEstimate(report, self._later_stages(trainer))
        if trainer.is_world_process_zero():
            self._record_defaults()
            self._report_new_labels(report)
            estimate.other_seconds = self._scoring_seconds(trainer, untrained)
        self._train(trainer, estimate)
        estimate.later_stages = 0  # a resumed run may take its first steps in the second stage
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Dropped|Left out")  # the first stage has said what it left out
            if self.with_rlhr:
                trainer = trial = self._trainer(RLHRTrainer, self.matcher, self.trial_rows, "rlhr")
            elif second_start is not None:
                trainer = self._trainer(HierarchyTrainer, second_start, self.rows, "flat")
        if self.with_rlhr or self.trains_twice:
            self._train(trainer, estimate)

        metrics, by_text = ({}, None) if self.with_fit else self._tuned(trainer)
        trainer.accelerator.wait_for_everyone()  # others may still be reading the best checkpoint
        if not trainer.is_world_process_zero():
            return None
        baseline = None if untrained is None else self._finisher(untrained.to(trainer.args.device))
        if self.with_fit:
            trainer.model, metrics = self._fitted(trial.model, trainer.model, baseline)
        elif baseline is not None and by_text is not None:
            fitted = baseline.fitted(self.baseline_rows, self.division.validation)
            metrics |= compared(by_text, baseline.measured(fitted, self.division.validation, self.unseen)[1])
        if metrics:
            record_results(
                trainer.model.saved_form(),
                metrics,
                num_texts=len(self.measured_rows),
                tuned=self.with_fit or self.given.tune_thresholds,
                of_trial=self.with_fit and len(self.division.trial) < len(self.division.train),
            )
        return trainer, metrics

    def _learnable(self, rows: Texts) -> Texts:
        return [row for row in holdout.without(rows, self.unseen, self.taxonomy) if row[0].strip()]

    def _trainer(self, stage: type[StageTrainer], matcher: Matcher, rows: Texts, folder: str) -> StageTrainer:
        taxonomy, unseen = self.taxonomy, self.unseen
        if not self.is_earlier_run:
            hidden = holdout.without_examples(self.division, taxonomy) if rows is self.trial_rows else False
            rows = rows + holdout.label_examples(taxonomy, ~(unseen | hidden))
        if self.has_new_labels and (counts := holdout.label_counts(self._learnable(rows), taxonomy)).any():
            unseen = counts == 0  # as negatives they would only learn never to be chosen
        return stage(
            matcher,
            stage_config(stage, self.defaults | self.options, str(self.checkpoints / folder)),
            taxonomy=taxonomy,
            unseen=[taxonomy.ids[label] for label in np.flatnonzero(unseen)],
            train_dataset=rows,
            eval_dataset=self.division.validation or None,
            callbacks=[EarlyStoppingCallback(self.given.patience)] if self.given.patience else [],
        )

    def _train(self, trainer: StageTrainer, estimate: TimeEstimate) -> None:
        trainer.add_callback(estimate)
        trainer.num_model_labeled = self.num_model_labeled
        trainer.train(last_checkpoint(trainer.args.output_dir))

    def _record_defaults(self) -> None:
        if not self.is_earlier_run:
            self.checkpoints.mkdir(parents=True, exist_ok=True)
            (self.checkpoints / CHOSEN_SETTINGS).write_text(json.dumps(self.defaults), encoding="utf-8")

    def _report_new_labels(self, report: Callable[[str], object]) -> None:
        if self.division.stand_ins:
            count = (holdout.label_counts(self.division.train, self.taxonomy)[self.taxonomy.is_leaf] == 0).sum()
            report(
                f"{count:,} leaves have no text, and are kept within reach at some cost to the others. If you expect "
                "no texts for them, give --new-labels false."
            )

    def _later_stages(self, first: StageTrainer) -> float:
        """Return how many steps follow the first stage, as a multiple of its own."""
        if self.with_rlhr:
            return (self.given.rlhr_num_train_epochs or 1) / first.args.num_train_epochs
        return len(self.rows) / len(self.trial_rows) if self.trains_twice else 0.0

    def _scoring_seconds(self, trainer: StageTrainer, untrained: Matcher | None) -> float:
        """Return how long it will take to read the texts for evaluating, fitting and comparing."""
        division, args = self.division, trainer.args
        evaluations = 1 + (args.num_train_epochs if args.eval_strategy == "epoch" else 0)
        fits = self.with_fit + self.trains_twice + (untrained is not None)
        num_texts = fits * len(division.train) + (evaluations + self.compares) * len(division.validation)
        # The untrained model keeps the label vectors that it encodes here for the comparison.
        matcher = trainer.model if untrained is None else untrained.to(args.device)
        texts = [text for text, _ in division.train]
        return seconds_to_score(matcher.eval(), texts, self.taxonomy, round(num_texts)) if num_texts else 0.0

    def _tuned(self, trainer: StageTrainer) -> tuple[dict[str, float], np.ndarray | None]:
        """Tune the thresholds of a model that is not fitted. Return its metrics, and each text's Example-F1."""
        if not self.division.validation:
            return {}, None
        scores, gold, _ = trainer.predict(trainer.eval_dataset)
        if self.given.tune_thresholds:
            trainer.model.update(**tune_thresholds(scores, gold, self.taxonomy, trainer.model.settings))
        return judged(scores, gold, self.taxonomy, self.unseen, trainer.model.settings)

    def _finisher(self, matcher: Matcher, untrained: Finisher | None = None) -> Finisher:
        if untrained is None or not self.prepares_fit:
            return Finisher(matcher, self.taxonomy, self.given.tune_thresholds)
        keep_share_of_training(matcher, untrained.classify.model, self.given.kept_share)
        return Finisher(matcher, self.taxonomy, self.given.tune_thresholds, untrained)

    def _fitted(self, trial: Matcher, final: Matcher, baseline: Finisher | None) -> tuple[Matcher, dict[str, float]]:
        """Return the model to save, and the metrics of the trial model that it is made like."""
        division, rows = self.division, self.measured_rows
        finisher = self._finisher(trial, baseline)
        matcher = finisher.fitted(division.trial, holdout.calibration_rows(division, self.taxonomy))
        metrics, by_text = finisher.measured(matcher, rows, self.unseen) if rows else ({}, np.zeros(0))
        stage: dict[str, Any] = {"stage": "fit", "texts": len(division.train)}
        if self.prepares_fit:
            stage["kept_share"] = self.given.kept_share
        if division.stand_ins:
            stage["labels_that_stood_in_for_new_ones"] = int(division.hidden.sum())

        if self.compares and baseline is not None and rows:
            fitted = baseline.fitted(self.baseline_rows, division.validation)
            fit_metrics, fit_by_text = baseline.measured(fitted, rows, self.unseen)
            comparison = compared(by_text, fit_by_text)
            # Without their texts, held-out rows cannot show what training does for new labels.
            can_judge = not self.has_new_labels or holdout.validates_new_labels(division, self.taxonomy)
            if self.prepares_fit and can_judge and is_behind(by_text, fit_by_text):
                finisher, matcher, metrics = baseline, fitted, fit_metrics
                stage["kept_share"] = 0.0
                if self.num_model_labeled:  # the card no longer has the stage that counted them
                    stage["model-labelled rows"] = self.num_model_labeled
            metrics |= comparison | ({"kept_share": stage["kept_share"]} if self.prepares_fit else {})

        if finisher.can_learn and len(division.trial) < len(division.train):
            if final is not trial and finisher is not baseline:
                finisher = self._finisher(final, baseline)
            matcher = finisher.fitted_like(matcher, division.train)
        record_stage(matcher.config, stage)
        return matcher, metrics
