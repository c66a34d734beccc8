"""The stages of one run of `train_model`: a trial that is measured, and the model that is saved."""

import copy
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from transformers import EarlyStoppingCallback

from ..classifier import Classifier
from ..models import Matcher
from ..store.card import record_results, record_stage
from ..taxonomy import Taxonomy
from . import holdout
from .checkpoints import last_checkpoint
from .estimate import TimeEstimate
from .finishing import compared, fit_trained, is_behind, keep_share_of_training, measured
from .flat import HierarchyTrainer
from .holdout import Division, Texts
from .options import FEW_ROWS, RecipeOptions, data_defaults, stage_config
from .rlhr import RLHRTrainer
from .split import Row
from .stage import StageTrainer

VALIDATION_SHARE, TRIAL_SHARE = 0.1, 0.2


@dataclass
class Job:
    """`options` are those that the user set, and `given` has the others too. `source` has every training row."""

    matcher: Matcher
    taxonomy: Taxonomy
    unseen: np.ndarray
    given: RecipeOptions
    options: dict[str, Any]
    checkpoints: Path
    source: dict[int, Row]
    num_model_labeled: int

    def plan(self, rows: Texts, validation: Texts | None) -> None:
        """Decide which rows are learned, with which settings, and which rows measure the trial."""
        given, taxonomy = self.given, self.taxonomy
        seen = holdout.without(rows, self.unseen, taxonomy)
        if not seen:
            raise ValueError("Every training row has an unseen label. Give some rows of the other labels.")
        trains_softmax = self.matcher.can_learn and self.options.get("objective", "softmax") == "softmax"
        self.prepares_fit = trains_softmax and bool(given.fit)
        if "kept_share" in self.options and not self.prepares_fit:
            raise ValueError("--kept-share is for an embedding model's softmax stage, with fit after it. Leave it out.")
        if trains_softmax:
            self.options = data_defaults([text for text, _ in seen]) | self.options
        # Early stopping needs rows that the run does not learn.
        may_train_twice = self.prepares_fit and len(seen) <= FEW_ROWS and given.eval_strategy == "no"

        division = Division(rows, rows, validation or [])
        if validation is None and given.validation_share != 0:
            share = given.validation_share or (TRIAL_SHARE if may_train_twice else VALIDATION_SHARE)
            division = holdout.set_aside(rows, share, given.seed)
        if not division.validation and given.eval_strategy != "no":
            raise ValueError("--patience and --eval-strategy need validation data. Give --validation.")
        self.trains_twice = may_train_twice and validation is None and bool(division.validation)
        self.compares = self.matcher.can_learn and given.compare and bool(division.validation)
        expects_new = bool(self.unseen.any()) or holdout.has_new_labels(seen, taxonomy)
        self.has_new_labels = trains_softmax and (expects_new if given.new_labels is None else given.new_labels)

        self.rows = rows
        self.baseline_rows = holdout.without(division.trial, self.unseen, taxonomy)
        self.division = replace(division, train=seen, trial=self.baseline_rows)
        if self.has_new_labels and given.fit and division.validation and self.baseline_rows:
            self.division = holdout.with_stand_ins(self.division, taxonomy, given.seed)
        # The saved model learns the stand-ins, so the trial is not measured on their texts.
        self.measured_rows = holdout.without(division.validation, self.division.hidden, taxonomy)
        self.trial_rows = holdout.without(division.trial, self.division.hidden, taxonomy)

    def run(self) -> tuple[StageTrainer, dict[str, float]] | None:
        """Return, on the first process, a trainer that holds the finished model, and the held-out metrics."""
        if self.prepares_fit and self.matcher.forget_fitting():
            warnings.warn(
                "What this model learned by fitting rests on its encoder's present vectors, so it is learned anew from "
                "the training rows. Include its earlier examples in them.",
                stacklevel=3,
            )
        # A stage may change the link, and `fit` alone would not.
        untrained = copy.deepcopy(self.matcher) if self.compares and not self.prepares_fit else None
        folder = "trial" if self.trains_twice else "flat"
        trainer = trial = self._trainer(HierarchyTrainer, self.matcher, self.trial_rows, folder)
        if self.prepares_fit:
            untrained = copy.deepcopy(self.matcher)  # with the link and the settings that training starts from
        if self.division.stand_ins and trainer.is_world_process_zero():
            print(
                "Leaves that have no text are kept within reach, at some cost to the others. If you expect no texts "
                "for them, give --new-labels false."
            )
        estimate = TimeEstimate(self._later_stages(trainer))
        self._train(trainer, estimate)
        estimate.later_stages = 0  # a resumed run may take its first steps in the second stage
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Dropped")  # the first stage has said what it left out
            if self.given.method == "rlhr":
                trainer = trial = self._trainer(RLHRTrainer, self.matcher, self.trial_rows, "rlhr")
            elif self.trains_twice and untrained is not None:
                trainer = self._trainer(HierarchyTrainer, copy.deepcopy(untrained), self.rows, "flat")
        if self.given.method == "rlhr" or self.trains_twice:
            self._train(trainer, estimate)

        metrics: dict[str, float] = {}
        if self.division.validation and not self.given.fit and self.given.tune_thresholds:
            metrics = trainer.tune_thresholds()
        trainer.accelerator.wait_for_everyone()  # others may still be reading the best checkpoint
        if not trainer.is_world_process_zero():
            return None
        baseline = None if untrained is None else self._classifier(untrained.to(trainer.args.device))
        if self.given.fit:
            trainer.model, metrics = self._fitted(trial.model, trainer.model, baseline)
        elif self.measured_rows and (baseline is not None or not metrics):
            metrics, by_text = measured(self._classifier(trainer.model), self.measured_rows, self.unseen)
            metrics |= {} if baseline is None else compared(by_text, self._fit_alone(baseline)[2])
        if metrics:
            record_results(
                trainer.model.saved_form(),
                metrics,
                num_texts=len(self.measured_rows),
                tuned=self.given.fit or self.given.tune_thresholds,
                of_trial=bool(self.given.fit) and len(self.division.trial) < len(self.division.train),
            )
        return trainer, metrics

    def _trainer(self, stage: type[StageTrainer], matcher: Matcher, rows: Texts, folder: str) -> StageTrainer:
        taxonomy, unseen = self.taxonomy, self.unseen
        hidden = holdout.without_examples(self.division, taxonomy) if rows is self.trial_rows else False
        rows = rows + holdout.label_examples(taxonomy, ~(unseen | hidden))
        counts = holdout.label_counts(holdout.without(rows, unseen, taxonomy), taxonomy)
        if self.has_new_labels and counts.any():
            unseen = counts == 0  # as negatives they would only learn never to be chosen
        return stage(
            matcher,
            stage_config(stage, self.options, str(self.checkpoints / folder)),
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

    def _later_stages(self, first: StageTrainer) -> float:
        """Return how many steps follow the first stage, as a multiple of its own."""
        if self.given.method == "rlhr":
            return (self.given.rlhr_num_train_epochs or 1) / (first.args.num_train_epochs or 1)
        return len(self.rows) / len(self.trial_rows) if self.trains_twice else 0.0

    def _classifier(self, matcher: Matcher, untrained: Classifier | None = None) -> Classifier:
        """Return a classifier that encodes each text once. Its weights first move back toward any `untrained` ones."""
        if untrained is not None:
            keep_share_of_training(matcher, untrained.matcher, self.given.kept_share)
        return Classifier.load(matcher, taxonomy=self.taxonomy, device=matcher.device).keeping_vectors({})

    def _fit(self, classifier: Classifier, untrained: Classifier | None, train: Texts, validation: Texts) -> Classifier:
        train = holdout.in_their_places(train, self.source)
        fitted = fit_trained(classifier, untrained, train, validation, self.given.confidence)
        if self.division.stand_ins:  # the validation rows are then no random sample
            fitted = fitted.with_settings(coverage=())
        return fitted if self.given.tune_thresholds else fitted.with_settings(threshold=None, rollback_thresholds=None)

    def _fit_alone(self, baseline: Classifier) -> tuple[Classifier, dict[str, float], np.ndarray]:
        fitted = self._fit(baseline, None, self.baseline_rows, self.division.validation)
        return fitted, *measured(fitted, self.measured_rows, self.unseen)

    def _fitted(self, trial: Matcher, final: Matcher, baseline: Classifier | None) -> tuple[Matcher, dict[str, float]]:
        """Return the model to save, and the metrics of the trial model that it is made like."""
        division, rows = self.division, self.measured_rows
        untrained = baseline if self.prepares_fit else None
        start = self._classifier(trial, untrained)
        fitted = self._fit(start, untrained, division.trial, holdout.calibration_rows(division, self.taxonomy))
        metrics, by_text = measured(fitted, rows, self.unseen) if rows else ({}, np.zeros(0))
        stage: dict[str, Any] = {"stage": "fit", "texts": len(division.train)}
        if self.prepares_fit:
            stage["kept_share"] = self.given.kept_share
        if division.stand_ins:
            stage["labels_that_stood_in_for_new_ones"] = int(division.hidden.sum())

        if self.compares and baseline is not None and rows:
            alone, metrics_alone, by_text_alone = self._fit_alone(baseline)
            # Without their texts, held-out rows cannot show what training does for new labels.
            can_judge = not self.has_new_labels or holdout.validates_new_labels(division, self.taxonomy)
            if self.prepares_fit and can_judge and is_behind(by_text, by_text_alone):
                start, untrained, final, fitted, metrics = baseline, None, trial, alone, metrics_alone
                stage["kept_share"] = 0.0
                if self.num_model_labeled:  # the card no longer has the stage that counted them
                    stage["model-labelled rows"] = self.num_model_labeled
            metrics |= compared(by_text, by_text_alone)
            metrics |= {"kept_share": stage["kept_share"]} if self.prepares_fit else {}

        matcher = fitted.as_matcher()
        if len(division.trial) < len(division.train):
            # The saved model learns all the rows, and takes the calibration of the trial, which had some to spare.
            start = start if final is trial else self._classifier(final, untrained)
            matcher = self._fit(start, untrained, division.train, []).as_matcher()
            matcher.copy_calibration(fitted.as_matcher())
        record_stage(matcher.config, stage)
        return matcher, metrics
