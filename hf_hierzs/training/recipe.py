"""From labelled texts to a saved model in one call: the job behind `hierzs train`."""

from pathlib import Path
from typing import Any

from accelerate import PartialState

from ..classifier import Classifier
from ..data.bundle import dataset_taxonomy, dataset_unseen, hub_errors, is_dataset, split_names
from ..data.texts import fields_of
from ..files.outputs import set_aside
from ..fitting import fit
from ..store import hub
from ..store.card import record_results
from ..store.saving import check_free
from ..tables import answering
from ..taxonomy import Taxonomy
from . import holdout
from .checkpoints import last_checkpoint, remove_checkpoints, saved_entry
from .finishing import measured
from .job import Job
from .options import RecipeOptions, choose_methods, precision_defaults, with_run_defaults
from .preparing import training_matcher, with_one_encoder
from .split import read_split, unseen_mask

STAGE_FOLDERS = ("trial", "flat", "rlhr")


def train_model(
    output: str,
    train: Any,
    validation: Any = None,
    *,
    model: str | None = None,
    taxonomy: Taxonomy | None = None,
    index: str | None = None,
    unseen: Any = None,
    resume: bool = False,
    read_options: dict[str, Any] | None = None,
    **options: Any,
) -> tuple[Classifier, dict[str, float]] | None:
    """Train, calibrate and save a model, and return it with its held-out metrics (None on all processes but the first).

    `taxonomy` and `unseen` default to those that a dataset brings, and `options` are fields of `RecipeOptions`.
    Checkpoints go to `output/checkpoints`, where `resume` finds them; they are removed on success unless an option
    asked for them.
    """
    first = train[0] if isinstance(train, list) else train
    if is_dataset(first):
        taxonomy = taxonomy or dataset_taxonomy(first)
        unseen = dataset_unseen(first) if unseen is None else unseen
        validation = first if validation is None and "validation" in split_names(first) else validation
    if taxonomy is None and model is None:
        raise ValueError("Training needs labels. Give --taxonomy FILE, or a dataset or --model that brings its own.")
    check_free(output, taxonomy)
    keeps_checkpoints = options.get("save_strategy", "no") != "no" or "save_steps" in options
    options = with_run_defaults(options, output)
    given = RecipeOptions(output_dir=output, **options)
    options = precision_defaults(given) | options
    checkpoints = Path(output, "checkpoints")
    stages = [checkpoints / name for name in STAGE_FOLDERS]
    earlier = next(filter(None, map(last_checkpoint, stages)), None)
    if earlier and resume and model is None:  # the encoder that was chosen then
        model = saved_entry(earlier)["settings"]["base_model"]
    matcher = training_matcher(model, given)
    if (taxonomy := taxonomy or matcher.taxonomy) is None:
        raise ValueError(f"The model {model} was saved without a taxonomy. Give --taxonomy FILE.")
    choose_methods(given, options, matcher)

    reading = (read_options or {}) | {"fields": matcher.settings.fields}
    examples = read_split(train, taxonomy, "train", **reading)
    source = holdout.labeled_rows(examples, "train")
    rows, held_out = list(source.values()), None
    if validation is not None:
        reading["fields"] = fields_of(examples.texts)
        checks = read_split(validation, taxonomy, "validation", **reading)
        held_out = list(holdout.labeled_rows(checks, "validation").values())
    matcher = with_one_encoder(matcher, taxonomy, [text for text, _ in rows + (held_out or [])], index)
    proof: holdout.Texts = []
    if given.target_precision is not None:
        rows, proof = holdout.for_guarantee(rows, held_out, given.target_precision, given.confidence, given.seed)
        held_out = None

    is_unseen = unseen_mask(unseen, taxonomy)
    job = Job(matcher, taxonomy, is_unseen, given, options, checkpoints, source, examples.num_model_labeled)
    job.plan(rows, held_out)
    PartialState().wait_for_everyone()  # all have looked for an earlier run
    with given.main_process_first(local=False):
        if given.process_index == 0:
            if given.push_to_hub:
                with hub_errors(f"create {given.hub_model_id} on the Hub"):  # now, rather than after hours of training
                    private = given.hub_private_repo is not False
                    hub.open_repository(given.hub_model_id, private=private, token=given.hub_token)
            if earlier and not resume:
                set_aside(checkpoints)
                print("Training starts afresh. To continue that run, give its folder the old name and add --resume.")

    if (finished := job.run()) is None:
        return None
    trainer, metrics = finished
    classifier = Classifier.load(trainer.model, device=trainer.model.device)
    if proof:
        start = classifier.keeping_vectors({})
        classifier = fit(start, validation=proof, target_precision=given.target_precision, confidence=given.confidence)
        scored = answering(classifier)
        metrics |= measured(scored, proof, is_unseen)[0] | ({} if scored is classifier else {"coverage": 0.0})
        trainer.model = classifier.as_matcher()
        record_results(trainer.model.saved_form(), metrics, num_texts=len(proof), tuned=True)
    trainer.save_model(output)
    if not keeps_checkpoints:
        remove_checkpoints(stages)
    if given.push_to_hub:
        with hub_errors(f"upload the model, which is saved in {output}"):
            trainer.push_to_hub()
    return classifier, metrics
