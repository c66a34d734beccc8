import copy
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from hub_server import loopback_hub
from transformers import AutoModel, AutoTokenizer, DistilBertConfig, pipeline

from hf_hierzs import (
    HierarchyConfig,
    HierarchyTrainer,
    RLHRConfig,
    RLHRTrainer,
    Taxonomy,
    ZeroShotHierarchicalPipeline,
    fit,
)
from hf_hierzs.cli.main import main
from hf_hierzs.models import Runtime, load_matcher
from hf_hierzs.models.papers.cooccurrence import init_from_cooccurrence
from hf_hierzs.taxonomy import Label

TASK = "zero-shot-hierarchical-classification"
ZERO_SHOT, FIXED = ["cnn", "cnn-lwan", "zagcnn"], ["xml-cnn", "han", "transformer"]
ROWS = [
    ("bread and cake", ["Bakeries"]),
    ("wine of good grapes", ["Wineries"]),
    ("cheese pizza", ["Pizza"]),
    ("fish and rice", ["Sushi"]),
    ("the history of painting", ["Museums"]),
    ("a novel", ["Books"]),
]
TEXTS = [text for text, _ in ROWS]
QUIET = {"save_strategy": "no", "disable_tqdm": True, "logging_strategy": "no"}


def small(kind):
    return {} if kind == "transformer" else {"width": 8, "dropout": 0.1}


def prepared(checkpoint, kind, taxonomy, label_sets=None, **options):
    matcher = load_matcher(checkpoint, architecture=kind, for_training=True, **small(kind), **options)
    matcher.prepare_for_training(taxonomy, label_sets or [[i] for i in range(len(taxonomy))], "sigmoid")
    matcher.taxonomy = taxonomy
    return matcher.eval()


@pytest.fixture(scope="module", params=ZERO_SHOT + FIXED)
def trained(request, tiny_encoder, shops, tmp_path_factory):
    kind, folder = request.param, tmp_path_factory.mktemp("run")
    rates = {"learning_rate": 0.01, "head_learning_rate": 0.02, "lr_scheduler_type": "constant"}
    config = HierarchyConfig(folder, architecture=kind, matcher_options=small(kind), max_steps=70, **rates, **QUIET)
    trainer = HierarchyTrainer(tiny_encoder, config, taxonomy=shops, train_dataset=ROWS)
    trainer.train()
    return trainer.model


def test_it_learns_and_a_saved_copy_agrees(trained, shops, tmp_path):
    classify = ZeroShotHierarchicalPipeline(trained, threshold=0.5, return_all_scores=True, dtype="float32")
    results = classify(TEXTS)
    assert [set(result["labels"]) for result in results] == [set(shops.complete(labels)) for _, labels in ROWS]
    classify.save_pretrained(tmp_path)
    assert pipeline(TASK, model=str(tmp_path), dtype="float32")(TEXTS, return_all_scores=True) == results


@torch.no_grad()
def test_a_logit_depends_on_neither_batch_nor_other_pairs(trained, shops):
    texts = ["wine", "bread and cake " * 40, "\u200b", "the history of painting is about this " * 2 + "fish rice"]
    together = trained(texts=texts, taxonomy=shops)
    alone = [[trained([text], shops, torch.tensor([[0, j]])).item() for j in (7, 2)] for text in texts]
    assert together.isfinite().all()
    np.testing.assert_allclose(together[:, [7, 2]], alone, atol=1e-4)
    pairs = torch.tensor([[3, 5], [0, 1], [3, 1]])
    inferred = trained.logits(texts, shops, trained.settings, Runtime("float32")).values[*pairs.T.numpy()]
    np.testing.assert_allclose(inferred, together[pairs[:, 0], pairs[:, 1]], atol=1e-4)


def test_the_end_of_a_long_text_is_read_and_a_cut_is_flagged(trained, shops):
    start = "this is about the example " * 30
    first, second = trained(texts=[start + "fish and rice", start + "a novel"], taxonomy=shops)
    assert not torch.allclose(first, second)
    assert ZeroShotHierarchicalPipeline(trained)(start * 20)["truncated"]


def test_every_weight_has_a_gradient_even_with_no_pairs(trained, shops):
    model = copy.deepcopy(trained)
    model(texts=TEXTS, taxonomy=shops, pairs=torch.zeros((0, 2), dtype=torch.long)).sum().backward()
    assert [name for name, weight in model.named_parameters() if weight.requires_grad and weight.grad is None] == []


def test_rlhr_goes_on_from_the_saved_weights(trained, shops, tmp_path):
    trained.save_pretrained(tmp_path / "flat")
    trainer = RLHRTrainer(str(tmp_path / "flat"), RLHRConfig(tmp_path, max_steps=3, **QUIET), train_dataset=ROWS)
    before = trained(texts=TEXTS, taxonomy=shops)
    assert trainer.model.eval()(texts=TEXTS, taxonomy=shops).allclose(before, atol=1e-5)
    trainer.train()
    assert not trainer.model(texts=TEXTS, taxonomy=shops).allclose(before, atol=1e-5)


@pytest.mark.parametrize("kind", ZERO_SHOT)
def test_a_zero_shot_kind_scores_new_labels_and_only_zagcnn_heeds_their_neighbours(kind, tiny_encoder, shops):
    matcher = prepared(tiny_encoder, kind, shops)
    flat, under, over = (
        matcher(texts=TEXTS, taxonomy=Taxonomy([Label("w", "wine", wine), Label("g", "grapes", grapes)]))[:, 0]
        for wine, grapes in [((), ()), (("g",), ()), ((), ("w",))]
    )
    assert flat.isfinite().all()
    assert [flat.allclose(under), flat.allclose(over), under.allclose(over)] == [kind != "zagcnn"] * 3


@pytest.mark.parametrize("kind", FIXED)
def test_a_fixed_kind_says_which_labels_it_lacks(kind, tiny_encoder, shops):
    classify = ZeroShotHierarchicalPipeline(prepared(tiny_encoder, kind, shops), return_all_scores=True)
    own = classify("wine")["all_scores"]
    with pytest.warns(UserWarning) as caught:
        result = classify("wine", candidate_labels=["Cars", "Sushi", "Arts"], threshold=0.0)
    assert any("not trained on 'Cars'" in str(warning.message) for warning in caught)
    assert result["all_scores"] == {name: own[name] for name in ("Sushi", "Arts")} and "Cars" not in result["labels"]
    with pytest.raises(ValueError, match="fixed set of labels, and none of 'Cars', 'Boats'"):
        classify("wine", candidate_labels=["Cars", "Boats"])


def test_a_label_without_training_text_is_never_chosen_until_it_gets_some(tiny_encoder):
    taxonomy = Taxonomy.flat(["wine", "fish", "rice"])
    matcher = prepared(tiny_encoder, "han", taxonomy, [[0], [0, 2]])
    with pytest.warns(UserWarning, match="not trained on 'fish'"):
        assert ZeroShotHierarchicalPipeline(matcher, return_all_scores=True)("fish")["all_scores"]["fish"] < 1e-9
    matcher.prepare_for_training(taxonomy, [[1]], "sigmoid")
    assert matcher(texts=["fish"], taxonomy=taxonomy).min() > -10


def test_training_on_a_changed_taxonomy_keeps_the_rows_of_kept_labels(tiny_encoder, shops, tmp_path):
    matcher, changed = prepared(tiny_encoder, "xml-cnn", shops), Taxonomy.flat(["Cars", "Sushi"])
    before = matcher(texts=TEXTS, taxonomy=shops)[:, shops.index["Sushi"]]
    matcher.prepare_for_training(changed, [[0], [1]], "sigmoid")
    matcher.save_pretrained(tmp_path)
    after = load_matcher(tmp_path)(texts=TEXTS, taxonomy=changed)
    assert after.isfinite().all() and after[:, 1].allclose(before, atol=1e-5)


@pytest.mark.parametrize("kind", FIXED)
def test_the_option_decides_how_the_head_starts(kind, tiny_encoder, shops):
    label_sets = [[0, 3], [0, 4, 7], [1, 6]]
    expected = init_from_cooccurrence(torch.nn.Linear(9, 9), label_sets).weight
    heads = [prepared(tiny_encoder, kind, shops, label_sets, cooccurrence=on).classifier for on in (True, False)]
    assert [head.weight.allclose(expected) for head in heads] == [True, False]


def test_an_encoder_cut_short_stays_so(tiny_encoder, shops, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder, model_input_names=["input_ids", "attention_mask"])
    config = DistilBertConfig(vocab_size=len(tokenizer), dim=16, hidden_dim=16, n_heads=2, n_layers=3)
    encoder = AutoModel.from_config(config)
    prepared(encoder, "transformer", shops, tokenizer=tokenizer, layers=2, pooling="cls").save_pretrained(tmp_path)
    assert len(load_matcher(tmp_path).transformer.layer) == 2


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("han", {"width": 0}, "width is 0"),
        ("cnn", {"dropout": "high"}, "dropout is 'high'"),
        ("xml-cnn", {"cooccurrence": "no"}, "true or false"),
        ("cnn", {"vector_size": 33}, "have 32 dimensions"),
        ("cnn", {"cooccurrence": False}, "no option 'cooccurrence'"),
        ("transformer", {"layers": 2}, "the model has 1"),
        ("transformer", {"pooling": "max"}, "mean or cls"),
        ("zagcnn", {}, "never trained"),
        ("transformer", {}, "never trained"),
    ],
)
def test_bad_options_and_untrained_heads_are_refused(tiny_encoder, kind, options, message):
    with pytest.raises(ValueError, match=message):
        load_matcher(tiny_encoder, architecture=kind, **options)


@pytest.mark.parametrize(("kind", "method"), [("zagcnn", "rlhr"), ("han", "flat")])
def test_the_train_command_takes_the_architecture(kind, method, tiny_encoder, shops, tmp_path):
    data, labels, output = (str(tmp_path / name) for name in ("data.jsonl", "labels.json", "model"))
    (tmp_path / "data.jsonl").write_text("\n".join(json.dumps({"text": t, "labels": gold}) for t, gold in ROWS))
    shops.save(labels)
    flags = ["--train", data, "--validation", data, "--taxonomy", labels, "--model", tiny_encoder, "--output", output]
    assert main(["train", *flags, "--architecture", kind, "--method", method, "--num-train-epochs", "2"]) == 0
    assert load_matcher(output).kind == kind and "paths" in pipeline(TASK, model=output)("wine")


def test_word_vectors_take_trainers_embedding_noise(tiny_encoder, shops, tmp_path):
    config = HierarchyConfig(tmp_path, neftune_noise_alpha=5, max_steps=1, **QUIET)
    assert HierarchyTrainer(prepared(tiny_encoder, "cnn", shops), config, train_dataset=ROWS).train().training_loss > 0


def test_fit_tunes_its_thresholds_and_leaves_its_weights(trained):
    fitted = fit(ZeroShotHierarchicalPipeline(trained), validation=ROWS * 6)
    assert all(map(torch.equal, trained.parameters(), fitted.model.parameters()))
    assert "Sushi" in fitted("fish and rice")["labels"]


@pytest.mark.slow
def test_a_pushed_word_level_model_loads_by_its_hub_id(tiny_encoder, shops, tmp_path):
    prepared(tiny_encoder, "xml-cnn", shops).save_pretrained(tmp_path / "model")
    code = f"""
import hf_hierzs, transformers
local = transformers.pipeline({TASK!r}, model={str(tmp_path / "model")!r})
local.push_to_hub("user/shops")
pushed = transformers.pipeline({TASK!r}, model="user/shops")
assert pushed("good wine", return_all_scores=True) == local("good wine", return_all_scores=True)
"""
    with loopback_hub(tmp_path) as hub:
        subprocess.run([sys.executable, "-c", code], env=hub.env, check=True, timeout=300)
        assert {"tokenizer.json", "learned_taxonomy.json"} <= hub.files("user/shops").keys()
