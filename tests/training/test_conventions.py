"""What users of Transformers' Trainer expect to carry over."""

import copy

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, pipeline

from hf_hierzs import Classifier, Taxonomy, fit
from hf_hierzs.encoders.profiles import MULTILINGUAL_ENCODER
from hf_hierzs.models import load_matcher
from hf_hierzs.training import HierarchyConfig, HierarchyTrainer

TASK = "zero-shot-hierarchical-classification"


def test_no_kernel_is_asked_for(build, tiny_embedding, monkeypatch):
    asked = []
    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", lambda self, wanted, *_, **__: asked.append(wanted))
    build("flat", tiny_embedding, max_steps=1).train()
    assert asked and not any(asked)


def test_training_goes_on_when_a_checkpoint_cannot_be_uploaded(build, tiny_embedding, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(HierarchyTrainer, "init_hf_repo", lambda self, **_: setattr(self, "hub_model_id", "a/b"))
    monkeypatch.setattr("hf_hierzs.store.hub.push", offline)
    trainer = build("flat", tiny_embedding, push_to_hub=True, save_strategy="steps", save_steps=2)
    with pytest.warns(UserWarning, match="Could not upload .* no route"):
        assert trainer.train().global_step == 3


def test_a_half_precision_object_keeps_its_weights_under_a_new_head_and_trains_in_float32(shops, texts, tiny_encoder):
    model = AutoModel.from_pretrained(tiny_encoder, dtype=torch.bfloat16)
    model.get_input_embeddings().weight.data.fill_(0.25)
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
    matcher = HierarchyTrainer(model, taxonomy=shops, train_dataset=texts, processing_class=tokenizer).model
    assert matcher.kind == "cross-encoder"
    assert (matcher.get_input_embeddings().weight == 0.25).all()
    assert {parameter.dtype for parameter in matcher.parameters()} == {torch.float32}


def test_a_pipelines_template_and_new_names_are_honoured(build, tiny_embedding, texts):
    rows = [(row["text"], ["Books" if "novel" in row["text"] else "Food"]) for row in texts]
    fitted = fit(pipeline(TASK, model=tiny_embedding, taxonomy=["Food", "Books"]), train=rows).model
    renamed = Taxonomy.load(["Museums", "Food"])
    arguments = {"taxonomy": renamed, "rename": {"Books": "Museums"}, "hypothesis_template": "about {}"}
    classify = pipeline(TASK, model=fitted, **arguments)
    before = classify.classifier.with_settings(calibration=None)("a good novel", return_all_scores=True)["all_scores"]
    trainer = build("flat", classify, taxonomy=None, train_dataset=[("wine", ["Food"])])
    assert trainer.model.settings.hypothesis_template == "about {}"
    assert trainer.predict(["a good novel"]).predictions[0] == pytest.approx(list(before.values()), abs=0.02)
    assert classify("a good novel", return_all_scores=True)["all_scores"] == pytest.approx(before, abs=1e-4)


def test_a_classifier_is_copied_and_stays_as_it_is(build, tiny_embedding, shops):
    classifier = Classifier.load(tiny_embedding, taxonomy=shops, hypothesis_template="about {}")
    before, trainer = classifier.fingerprint, build("flat", classifier, taxonomy=None, max_steps=1)
    trainer.train()
    assert trainer.model.settings.hypothesis_template == "about {}"
    assert classifier.fingerprint == before and not classifier.matcher.is_trained


@pytest.mark.parametrize("variable", ["ACCELERATE_USE_FSDP", "ACCELERATE_USE_DEEPSPEED"])
def test_sharding_by_the_launcher_is_refused(monkeypatch, variable):
    monkeypatch.setenv(variable, "true")
    with pytest.raises(ValueError, match="Sharded training"):
        HierarchyConfig()


def test_texts_without_labels_are_scored_in_their_places(build, tiny_embedding, texts):
    trainer = build("flat", tiny_embedding)
    output = trainer.predict({"text": [texts[0]["text"], "", texts[1]["text"]]})
    assert output.label_ids is None
    assert output.predictions[[0, 2]] == pytest.approx(trainer.predict(texts[:2]).predictions)
    assert np.isnan(output.predictions[1]).all()


def test_a_blank_label_is_left_out_and_an_empty_list_is_learned(build, tiny_embedding):
    with pytest.warns(UserWarning, match="Left out 1 training rows whose label is blank"):
        trainer = build("flat", tiny_embedding, train_dataset=[("wine", ["Food"]), ("good", None), ("this", [])])
    assert [row["text"] for row in trainer.train_dataset] == ["wine", "this"]


def test_with_no_model_named_the_encoder_suits_the_language(build, tiny_embedding, tmp_path, monkeypatch, capsys):
    english, multilingual = load_matcher(tiny_embedding), load_matcher(tiny_embedding)
    english.update(languages=("en",))
    monkeypatch.setattr("hf_hierzs.classifier.load_matcher", lambda model, **_: model or copy.deepcopy(english))
    monkeypatch.setattr("hf_hierzs.scoring.languages.load_matcher", lambda *_, **__: multilingual)
    rows = [("Quiero comprar pan recién hecho para el desayuno de mañana", ["Bakeries"])]
    trainer = build("flat", None, train_dataset=rows)
    assert capsys.readouterr().err.count(MULTILINGUAL_ENCODER) == 1
    assert trainer.model.tokenizer is multilingual.tokenizer
    trainer.save_model(tmp_path / "model")
    settings = load_matcher(str(tmp_path / "model")).settings
    assert (settings.base_model, settings.routes_languages) == (MULTILINGUAL_ENCODER, False)
    assert build("flat", None).model.settings.languages == ("en",)


def test_a_trainer_remembers_its_fields_and_finds_them_in_other_data(build, tiny_embedding, texts):
    rows = [({"title": row["text"], "note": "this"}, row["labels"]) for row in texts]
    others = [{"id": "7", "Note": "this", "Title": "wine", "labels": ["Wineries"]}]
    trainer = build("flat", tiny_embedding, train_dataset=rows, eval_dataset=others, max_steps=1)
    trainer.train()
    assert trainer.model.settings.fields == ("title", "note")
    assert sorted(trainer.eval_dataset[0]["text"].fields.values()) == ["this", "wine"]


def test_model_init_starts_each_run_afresh(build, tiny_embedding):
    plain = build("flat", tiny_embedding, objective="sigmoid")
    plain.train()
    trainer = build("flat", None, model_init=lambda: tiny_embedding, objective="sigmoid")
    for _ in range(2):
        trainer.train()
        assert all(map(torch.equal, trainer.model.parameters(), plain.model.parameters()))
    with pytest.raises(ValueError, match="Leave out `model`"):
        build("flat", tiny_embedding, model_init=lambda: tiny_embedding)


def test_a_hyperparameter_search_finds_the_rate_that_learns(build, tiny_embedding, texts):
    optuna = pytest.importorskip("optuna")
    options = {"eval_dataset": texts, "num_train_epochs": 6, "negatives": "all", "head_learning_rate": 0.0}
    trainer = build("flat", None, model_init=lambda trial: load_matcher(tiny_embedding), **options)
    best = trainer.hyperparameter_search(
        lambda trial: {"learning_rate": trial.suggest_categorical("learning_rate", [0.0, 3e-3])},
        n_trials=2,
        sampler=optuna.samplers.BruteForceSampler(),
    )
    assert best.hyperparameters == {"learning_rate": 3e-3}
    assert 0.5 < best.objective <= 1
