import math

import datasets
import pytest
import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DistilBertConfig,
    DistilBertForMaskedLM,
    EarlyStoppingCallback,
    TrainerCallback,
    TrainingArguments,
    pipeline,
)

from hf_hierzs import fit
from hf_hierzs.encoders.runtime import fastest_dtype
from hf_hierzs.models import load_matcher
from hf_hierzs.scoring.link import Link
from hf_hierzs.training import HierarchyConfig, HierarchyTrainer, RLHRConfig

TASK = "zero-shot-hierarchical-classification"
TRAINERS_DTYPE = fastest_dtype(torch.device("cpu"))  # they never evaluate in int8
BY_F1 = {"reward": "f1", "baseline": "leave-one-out", "num_rollouts": 4}
STAGES = [
    ("flat", {"objective": "sigmoid", "negatives": "siblings", "num_negatives": 3}),
    ("flat", {"objective": "sigmoid", "negatives": "hard", "num_negatives": 3}),
    ("flat", {"objective": "softmax", "negatives": "uniform", "num_negatives": 1}),
    ("rlhr", {"sampling": "coins"}),
    ("rlhr", {"sampling": "draw", "baseline": "leave-one-out", "num_rollouts": 2}),
    ("rlhr", BY_F1 | {"drift_penalty": 0.1}),
]
every_stage = pytest.mark.parametrize(("stage", "options"), STAGES, ids=str)
pytestmark = pytest.mark.filterwarnings("ignore:Dropped")


@pytest.fixture(scope="module")
def tiny_distilbert(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("distilbert")
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder, model_input_names=["input_ids", "attention_mask"])
    tokenizer.save_pretrained(folder)
    sizes = {"dim": 32, "hidden_dim": 64, "n_heads": 2, "n_layers": 2, "initializer_range": 0.2}
    torch.manual_seed(0)
    DistilBertForMaskedLM(DistilBertConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    return str(folder)


def weights(matcher):
    return torch.cat([value.detach().flatten().float() for value in matcher.state_dict().values()])


def trained(trainer, **options):
    trainer.train(**options)
    return weights(trainer.model)


class AfterStep(TrainerCallback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_step_end(self, args, state, control, model, **kwargs):
        if state.global_step == self.step:
            self.action(model)


def kill(model):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("model", "objective", "epochs"),
    [
        ("tiny_embedding", "softmax", 20),
        ("tiny_encoder", "sigmoid", 80),
    ],
)
def test_a_toy_task_is_learned_and_saved_with_its_thresholds(
    build, request, texts, shops, tmp_path, model, objective, epochs
):
    options = {"objective": objective, "negatives": "all", "num_train_epochs": epochs, "learning_rate": 3e-3}
    trainer = build("flat", request.getfixturevalue(model), eval_dataset=texts, disable_dropout=True, **options)
    assert trainer.evaluate()["eval_example_f1"] < 0.7
    trainer.train()
    assert trainer.evaluate()["eval_example_f1"] > 0.9
    trainer.save_model(tmp_path / "model")
    classify = pipeline(TASK, model=str(tmp_path / "model"), dtype=TRAINERS_DTYPE)
    assert classify.model.settings == trainer.model.settings.updated(max_length=trainer.model.max_length)
    assert classify.model.settings.rollback_thresholds
    results = classify([row["text"] for row in texts], return_all_scores=True)
    scores = [[result["all_scores"][label] for label in shops] for result in results]
    assert trainer.predict(texts).predictions == pytest.approx(torch.tensor(scores).numpy(), abs=1e-4)
    assert set(classify("wine", taxonomy=["cake", "rice"], return_all_scores=True)["all_scores"]) == {"cake", "rice"}
    assert not list((tmp_path / "model").glob("*.bin"))


def test_rlhr_raises_the_reward_and_logs_its_paths(build, sigmoid_embedding):
    options = {"num_train_epochs": 20, "learning_rate": 2e-3, "logging_steps": 15, "frozen_layers": 0}
    trainer = build("rlhr", sigmoid_embedding, **options)
    trainer.train()
    first, *_, last = [entry for entry in trainer.state.log_history if "reward" in entry]
    assert last["right_paths"] > first["right_paths"] + 0.1
    assert last["reward"] == pytest.approx(5 * last["right_paths"] - (1 - last["right_paths"]))
    assert 1 < last["path_length"] < 3


def test_the_f1_reward_rises_and_the_drift_penalty_holds_the_scores_back(build, sigmoid_embedding, texts):
    options = BY_F1 | {"num_train_epochs": 8, "learning_rate": 3e-3, "head_learning_rate": 0.1, "logging_steps": 6}
    free, held = (build("rlhr", sigmoid_embedding, drift_penalty=penalty, **options) for penalty in (0.0, 10.0))
    start = free.predict(texts).predictions
    free.train()
    held.train()
    first, *_, last = [entry["reward"] for entry in free.state.log_history if "reward" in entry]
    assert first + 0.05 < last <= 1
    assert abs(held.predict(texts).predictions - start).mean() < abs(free.predict(texts).predictions - start).mean() / 2


@pytest.mark.parametrize("fitted", [False, True], ids=["plain", "fitted"])
def test_rlhr_calibrates_a_softmax_model_so_that_it_samples_paths(build, tiny_embedding, shops, texts, fitted):
    classify = pipeline(TASK, model=tiny_embedding, taxonomy=shops)
    classify = fit(classify, train=texts) if fitted else classify
    classify.model.logit_head["bias"].data.fill_(-8)  # which a softmax does not notice
    with pytest.warns(UserWarning, match="labels compete in a softmax"):
        trainer = build("rlhr", classify, taxonomy=None)
    assert trainer.model is classify.model
    assert trainer.train().metrics["paths_per_text"] > 0.3


@pytest.mark.parametrize("stage", ["flat", "rlhr"])
def test_training_sees_the_calibrated_scores_that_the_pipeline_gives(build, tiny_nli, texts, stage):
    matcher = load_matcher(tiny_nli)
    matcher.update(link=Link(scale=0.5, shift=2.0))
    trainer, pairs = build(stage, matcher), torch.tensor([[0, 1], [1, 4]])
    expected = trainer.predict(texts[:2]).predictions[[0, 1], [1, 4]]
    rows = trainer.train_dataset[:2]
    assert trainer.sampler(rows)(pairs.numpy()) == pytest.approx(expected, abs=0.02)
    assert trainer.logits(matcher, rows, pairs).sigmoid().tolist() == pytest.approx(expected, abs=0.02)


def test_rlhr_warns_when_it_samples_no_path(build, sigmoid_embedding):
    trainer = build("rlhr", sigmoid_embedding)
    trainer.model.logit_head["bias"].data.fill_(-50)
    before = weights(trainer.model)
    with pytest.warns(UserWarning, match="RLHR sampled no path"):
        assert torch.equal(trained(trainer), before)


@pytest.mark.parametrize("model", ["tiny_nli", "tiny_encoder", "tiny_distilbert"])
def test_a_trained_cross_encoder_is_a_plain_transformers_model(build, request, tmp_path, model):
    trainer = build("rlhr", request.getfixturevalue(model))
    before = weights(trainer.model)
    assert not torch.equal(trained(trainer), before)
    trainer.save_model(tmp_path / "model")
    plain, report = AutoModelForSequenceClassification.from_pretrained(tmp_path / "model", output_loading_info=True)
    assert not report["missing_keys"]
    assert any(torch.equal(plain.classifier.weight, own) for own in trainer.model.parameters())


@every_stage
def test_an_unseen_label_is_never_scored_in_training(build, sigmoid_embedding, shops, monkeypatch, stage, options):
    with pytest.warns(UserWarning, match="Dropped 6 of 18 training rows"):
        trainer = build(stage, sigmoid_embedding, unseen=["Restaurants"], num_train_epochs=3, **options)
    asked, scorer = set(), trainer.model.training_scorer

    def spy(texts, taxonomy):
        assert not any("fish" in text or "cheese" in text for text in texts)
        score = scorer(texts, taxonomy)
        return lambda pairs: (asked.update(pairs[:, 1].tolist()), score(pairs))[1]

    monkeypatch.setattr(trainer.model, "training_scorer", spy)
    assert trainer.train().metrics["train_dropped_rows"] == 6
    assert {shops.ids[label] for label in asked} == set(shops) - {"Restaurants", "Pizza", "Sushi"}


@every_stage
def test_accumulated_batches_match_one_large_batch(build, sigmoid_embedding, stage, options):
    # Plain SGD without clipping shows a wrong scale, which Adam would hide. 18 rows leave a short last batch.
    options = options | {"optim": "sgd", "max_grad_norm": 0, "disable_dropout": True}
    large = build(stage, sigmoid_embedding, per_device_train_batch_size=12, **options)
    before = weights(large.model)
    moved = trained(large) - before
    small = build(stage, sigmoid_embedding, per_device_train_batch_size=4, gradient_accumulation_steps=3, **options)
    assert (trained(small) - before - moved).norm() < 0.01 * moved.norm()


@pytest.mark.parametrize("stage", ["flat", "rlhr"])
def test_the_seed_decides_the_result(build, tiny_encoder, stage):
    first, again, other = (trained(build(stage, tiny_encoder, seed=seed)) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("stage", ["flat", "rlhr"])
def test_mixed_precision_trains_every_layer_and_keeps_float32_weights(build, tiny_nli, stage):
    trainer = build(stage, tiny_nli, bf16=True)
    layer = next(part for name, part in trainer.model.named_modules() if name.endswith("intermediate.dense"))
    before, computed = layer.weight.detach().clone(), set()
    layer.register_forward_hook(lambda module, inputs, output: computed.add(output.dtype))
    trainer.train()
    assert computed == {torch.bfloat16}
    assert layer.weight.dtype == torch.float32
    assert not torch.equal(layer.weight, before)
    computed.clear()
    build(stage, trainer.model).train()
    assert computed == {torch.float32}


@pytest.mark.parametrize(
    ("stage", "options", "checkpoint"),
    [
        ("flat", {}, 4),
        ("rlhr", {"baseline": "last-epoch"}, 3),  # between two epochs
        ("rlhr", {"baseline": "last-epoch", "drift_penalty": 1.0}, 4),
    ],
    ids=str,
)
def test_a_killed_run_resumes_to_the_same_end(build, tiny_nli, tmp_path, stage, options, checkpoint):
    options = options | {"num_train_epochs": 3, "disable_dropout": False}
    unbroken = build(stage, tiny_nli, **options)
    expected = trained(unbroken)
    options |= {"save_strategy": "steps", "save_steps": checkpoint}
    with pytest.raises(KeyboardInterrupt):
        build(stage, tiny_nli, callbacks=[AfterStep(checkpoint + 2, kill)], **options).train()
    (tmp_path / "run" / "checkpoint-5").mkdir()  # as if the kill had come while saving
    resumed = build(stage, tiny_nli, **options)
    assert torch.equal(trained(resumed, resume_from_checkpoint=True), expected)
    if stage == "rlhr":
        assert resumed.baseline == unbroken.baseline != 0


def test_resuming_a_finished_run_takes_no_further_step(build, tiny_nli):
    options = {"max_steps": 2, "save_strategy": "steps", "lr_scheduler_type": "constant"}
    expected = trained(build("flat", tiny_nli, **options))
    assert torch.equal(trained(build("flat", tiny_nli, **options), resume_from_checkpoint=True), expected)


def test_resuming_with_other_rows_is_pointed_out(build, tiny_nli, texts, recwarn):
    build("flat", tiny_nli, max_steps=1, save_strategy="steps").train()
    build("flat", tiny_nli, max_steps=2).train(True)
    assert not [warning for warning in recwarn if "rows differ" in str(warning.message)]
    with pytest.warns(UserWarning, match="training rows differ"):
        build("flat", tiny_nli, max_steps=2, train_dataset=texts[::-1]).train(True)


def test_evaluation_shows_its_progress_and_scores_each_part(build, tiny_nli, texts, capsys, monkeypatch):
    whole = build("flat", tiny_nli).predict(texts).predictions
    assert "Evaluating" not in capsys.readouterr().err
    monkeypatch.setattr("hf_hierzs.scoring.route.REPORTED_PAIRS", 50)
    in_parts = build("flat", tiny_nli, disable_tqdm=False).predict(texts).predictions
    assert "Evaluating" in capsys.readouterr().err
    assert in_parts == pytest.approx(whole, abs=0.05)


def test_only_a_whole_checkpoint_of_the_same_run_is_resumed(build, tiny_nli, tiny_encoder, shops, tmp_path):
    build("flat", tiny_nli, max_steps=1, save_strategy="steps").train()
    with pytest.raises(ValueError, match="a run with another model"):
        build("flat", tiny_encoder).train(True)
    with pytest.raises(ValueError, match="a run with another taxonomy"):
        build("flat", tiny_nli, taxonomy=list(shops)).train(True)
    state = tmp_path / "run" / "checkpoint-1" / "trainer_state.json"
    state.write_text(state.read_text()[:-2])
    with pytest.raises(ValueError, match="holds no whole checkpoint"):
        build("flat", tiny_nli).train(True)
    with pytest.raises(ValueError, match="is not a whole checkpoint"):
        build("flat", tiny_nli).train(str(state.parent))


def test_each_role_takes_its_own_split_of_a_dataset(build, tiny_embedding, texts, tmp_path):
    sizes = {"train": 18, "validation": 5, "test": 3}
    data = datasets.DatasetDict({split: datasets.Dataset.from_list(texts[:size]) for split, size in sizes.items()})
    data.save_to_disk(tmp_path / "data")
    for source in (data, tmp_path / "data"):
        trainer = build("flat", tiny_embedding, train_dataset=source, eval_dataset=source)
        assert (len(trainer.train_dataset), len(trainer.eval_dataset)) == (18, 5)
        assert len(trainer.predict(source).predictions) == 3
    data["test"].save_to_disk(tmp_path / "unsplit")
    assert len(build("flat", tiny_embedding, eval_dataset=tmp_path / "unsplit").eval_dataset) == 3


def test_figures_reach_the_card_only_if_the_saved_model_would_get_them(build, tiny_embedding, shops, texts, tmp_path):
    for exclude, shown in [((), True), (("Books",), False)]:
        matcher = load_matcher(tiny_embedding)
        matcher.taxonomy = shops
        matcher.update(exclude=exclude)
        trainer = build("flat", matcher, train_dataset=None, eval_dataset=texts)
        trainer.tune_thresholds()
        trainer.save_model()
        assert ("| example_f1 |" in (tmp_path / "run" / "README.md").read_text()) == shown


def test_an_untrained_head_is_not_evaluated(build, tiny_encoder):
    with pytest.raises(ValueError, match="no head that was trained"):
        build("flat", tiny_encoder, train_dataset=None)


def test_the_baseline_is_the_mean_reward_of_the_last_epoch(build, tiny_nli):
    trainer = build("rlhr", tiny_nli, baseline="last-epoch", num_train_epochs=3, logging_strategy="epoch")
    trainer.train()
    logs = [entry for entry in trainer.state.log_history if "reward" in entry]
    assert [entry["baseline"] for entry in logs] == pytest.approx([0, logs[0]["reward"], logs[1]["reward"]])


@pytest.mark.parametrize(("stage", "step"), [("flat", 2), ("flat", 3), ("rlhr", 3)])  # before a save, or a loss
def test_a_broken_model_stops_the_run_and_spares_the_last_checkpoint(build, tiny_nli, tmp_path, stage, step):
    def poison(model):
        next(model.parameters()).data.fill_(math.nan)

    saving = {"save_strategy": "steps", "save_steps": 2, "save_total_limit": 1, "num_train_epochs": 3}
    trainer = build(stage, tiny_nli, callbacks=[AfterStep(step + 2, poison)], **saving)
    with pytest.raises(FloatingPointError, match="weights are not finite" if step == 2 else "loss is not finite"):
        trainer.train()
    [checkpoint] = (tmp_path / "run").glob("checkpoint-*")
    assert weights(load_matcher(str(checkpoint))).isfinite().all()


def test_early_stopping_and_the_best_model_follow_a_zero_shot_figure(build, tiny_embedding, texts, tmp_path):
    trainer = build(
        "flat",
        tiny_embedding,
        unseen=["Sushi"],
        eval_dataset=datasets.Dataset.from_list(texts),
        callbacks=[EarlyStoppingCallback(2)],
        compute_metrics=lambda output: {"rows": len(output.predictions)},
        num_train_epochs=30,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
        metric_for_best_model="unseen_example_f1",
        tune_thresholds=False,
    )
    final = trained(trainer)
    logs = [entry for entry in trainer.state.log_history if "eval_unseen_macro_f1" in entry]
    assert 3 <= len(logs) < 30
    assert logs[0]["eval_rows"] == 18
    assert trainer.evaluate()["eval_unseen_example_f1"] == max(entry["eval_unseen_example_f1"] for entry in logs)
    assert torch.equal(final, weights(load_matcher(trainer.state.best_model_checkpoint)))
    trainer.save_model()
    assert (tmp_path / "run" / "checkpoint-3" / "trainer_state.json").is_file()


def test_frozen_layers_and_short_inputs_last_for_one_run(build, tiny_nli):
    trainer = build("flat", tiny_nli, frozen_layers=1, train_max_length=12, hypothesis_template="{}")
    before = {name: value.detach().clone() for name, value in trainer.model.named_parameters()}
    limit, lengths = trainer.model.settings.max_length, []
    embedding = next(part for part in trainer.model.modules() if isinstance(part, torch.nn.Embedding))
    embedding.register_forward_hook(lambda module, inputs, output: lengths.append(output.shape[1]))
    trainer.train_dataset[0]["text"] = "good bread " * 20
    trainer.train()
    moved = {name for name, value in trainer.model.named_parameters() if not torch.equal(value, before[name])}
    assert moved and not any("embeddings" in name or "layer.0" in name for name in moved)
    assert max(lengths) == 12 + 4  # the label's one token, and three special ones
    assert trainer.model.settings.max_length == limit
    assert all(parameter.requires_grad for parameter in trainer.model.parameters())


def test_activation_checkpointing_changes_no_weight(build, tiny_nli):
    plain, lean = (build("flat", tiny_nli, activation_checkpointing=on, optim="sgd") for on in (False, True))
    passes = []
    layer = next(part for name, part in lean.model.named_modules() if name.endswith("intermediate.dense"))
    layer.register_forward_pre_hook(lambda *_: passes.append(1))
    before = weights(plain.model)
    assert torch.allclose(trained(plain) - before, trained(lean) - before, atol=1e-7)
    assert len(passes) == 2 * lean.state.global_step


def test_the_head_has_its_own_learning_rate(build, tiny_embedding):
    trainer = build("flat", tiny_embedding, objective="sigmoid", learning_rate=0, head_learning_rate=0.1)
    before = {parameter: parameter.detach().clone() for parameter in trainer.model.parameters()}
    trainer.train()
    moved = {parameter for parameter, old in before.items() if not torch.equal(parameter, old)}
    assert moved and moved <= set(trainer.model.head_parameters())


def test_unset_fields_take_the_matchers_defaults():
    defaults = {"learning_rate": 1e-4, "negatives": "hard", "rlhr": {"num_train_epochs": 2}}
    flat = HierarchyConfig(negatives="all")
    filled, rlhr = flat.with_defaults(defaults), RLHRConfig().with_defaults(defaults)
    assert (filled.learning_rate, filled.negatives, filled.num_negatives, flat.learning_rate) == (1e-4, "all", 10, None)
    assert (rlhr.learning_rate, rlhr.num_train_epochs) == (pytest.approx(1e-5), 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train_dataset": [("wine", ["Wineries"]), ("fish", ["Suchi"])]}, r"(?i)row \d.*'Suchi'.*'Sushi'"),
        ({"train_dataset": []}, "training set: There are no rows"),
        ({"train_dataset": {"text": ["wine"]}}, "label"),
        ({"train_dataset": [("fish", ["Sushi"])], "unseen": ["Restaurants"]}, "All 1 training rows have an unseen"),
        ({"unseen": ["Food", "Arts", "Books"]}, "Every label is unseen"),
        ({"unseen": ["Musems"]}, "Did you mean 'Museums'"),
        ({"taxonomy": None}, "Pass `taxonomy=`"),
        ({"negatives": "easy"}, "negatives is 'easy'. Choose one of uniform"),
        ({"num_negatives": 0}, "num_negatives is 0"),
        ({"max_steps": 0}, "max_steps is 0"),
        ({"hypothesis_template": "About {label}"}, "must have one {} where the label goes"),
        ({"label_smoothing_factor": 0.1}, "no label smoothing"),
        ({"eval_dataset": [("wine", ["Food"])], "metric_for_best_model": "f1"}, "is 'f1'. Choose one of example_f1"),
        ({"eval_dataset": [("wine", ["Food"])], "metric_for_best_model": "unseen_micro_f1"}, "need unseen labels"),
    ],
)
def test_mistakes_stop_the_run_before_it_starts(build, tiny_embedding, options, message):
    with pytest.raises(ValueError, match=message):
        build("flat", tiny_embedding, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward": "f1"}, "Give it the baseline leave-one-out"),
        (BY_F1 | {"sampling": "draw"}, "and the sampling coins"),
        ({"baseline": "leave-one-out", "num_rollouts": 1}, "num_rollouts of 2 or more"),
        ({"drift_penalty": -1}, "drift_penalty is -1"),
    ],
)
def test_rlhr_settings_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        RLHRConfig(**options)


def test_plain_training_arguments_are_refused_by_name(tiny_embedding, shops, tmp_path):
    with pytest.raises(TypeError, match="Give it a HierarchyConfig"):
        HierarchyTrainer(tiny_embedding, TrainingArguments(str(tmp_path)), taxonomy=shops)
