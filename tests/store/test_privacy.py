import json
import shutil
import string

import pytest
import torch
from released.cases import EXACT, EXAMPLES, FIXTURES, TASK
from safetensors.torch import load_file
from torch.nn import functional
from transformers import pipeline

from hf_hierzs import HierarchyConfig, HierarchyTrainer, fit
from hf_hierzs.models.embedding.answers import text_keys
from hf_hierzs.store import migration, privacy, saving

RELEASED = FIXTURES.parent / "format_2" / "fitted"
ROWS = [*EXAMPLES[::2], {"text": "loan query flight", "labels": []}]  # what the released model was fitted on
SECRET = {"text": "my password is tulip7731 and it fails", "labels": ["book"]}


def bucket(ngram, buckets):
    state = 0
    for character in ngram:
        state = (state + ord(character)) * 0x9E3779B97F4A7C15 % 2**64
    return (state >> 32) * buckets >> 32


def rebuilt_texts(folder):
    """Grow texts one character at a time along the n-grams that left a trace, and confirm each by its hash."""
    tensors = {name.split(".", 1)[-1]: tensor for name, tensor in load_file(folder / "model.safetensors").items()}
    weights = tensors.get("ngram_weights", tensors.get("spelling_weights"))
    has_trace = ((tensors["document_counts"] > 0) | weights.any(dim=1)).tolist()
    hashes = set(tensors["answers.keys"].tolist())
    shortest, longest = json.loads((folder / "config.json").read_text())["hierzs"]["options"]["recipe"]["ngram_lengths"]

    def can_go_on(text):
        return all(has_trace[bucket(text[-n:], len(has_trace))] for n in range(shortest, min(longest, len(text)) + 1))

    found, beginnings = set(), [" "]
    for _ in range(45):
        longer = (text + character for text in beginnings for character in string.ascii_lowercase + string.digits + " ")
        beginnings = list(filter(can_go_on, longer))[:5000]
        found |= {text.strip() for text, key in zip(beginnings, text_keys(beginnings), strict=True) if key in hashes}
    return found


@pytest.fixture(scope="module")
def plain():
    return pipeline(TASK, model=FIXTURES / "plain", taxonomy=FIXTURES / "taxonomy.json", **EXACT)


@pytest.fixture(scope="module")
def fitted(plain):
    return fit(plain, train=[*ROWS, SECRET], unlabeled=[row["text"] for row in ROWS[:3]])


def test_the_texts_of_a_released_model_can_be_rebuilt_until_it_is_saved_again(tmp_path):
    assert rebuilt_texts(RELEASED) == {row["text"] for row in ROWS}
    pipeline(TASK, model=RELEASED).save_pretrained(tmp_path)
    assert rebuilt_texts(tmp_path) == set()


def test_the_texts_of_a_fitted_model_could_be_rebuilt_but_for_the_rule(plain, fitted, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_hierzs.models.embedding.ngrams.FEWEST_TEXTS", 1)
    fit(plain, train=ROWS).save_pretrained(tmp_path / "leaky")
    assert "loan query flight" in rebuilt_texts(tmp_path / "leaky")
    fitted.save_pretrained(tmp_path)
    assert rebuilt_texts(tmp_path) == set()
    assert "A hash of each labelled text" in (tmp_path / "README.md").read_text()


def test_fitting_a_released_model_again_does_not_keep_its_rare_ngrams(tmp_path):
    fit(pipeline(TASK, model=RELEASED), train=[SECRET]).save_pretrained(tmp_path)
    assert rebuilt_texts(tmp_path) == set()


@pytest.mark.parametrize(("copies", "leaves_trace"), [(2, False), (3, True)])
def test_an_ngram_needs_three_distinct_texts(plain, copies, leaves_trace):
    texts = [f"{word} zqxjv zqxjv" for word in ("good", "wine", "cake")[:copies]]
    rows = [(text, ["book"]) for text in [*texts, *map(str.upper, texts), *texts]]
    head = fit(plain, train=[*rows, ("fish", ["sushi"])]).model.fitted_head
    place = bucket("zqxj", len(head.document_counts))
    assert bool(head.document_counts[place]) == bool(head.ngram_weights[place].any()) == leaves_trace


def test_a_rare_ngram_leaves_no_trace_in_a_bucket_that_others_share(plain, monkeypatch):
    monkeypatch.setattr("hf_hierzs.fitting.examples.MAX_BUCKETS", 64)
    monkeypatch.setattr("hf_hierzs.fitting.examples.UNSEEN_SHARE", 0)  # its draws follow the hashes of the texts
    # The encoder reads both secrets as one unknown token.
    heads = [fit(plain, train=[*ROWS, (f"good {secret}", ["book"])]).model.fitted_head for secret in ("ж", "ю")]
    assert torch.equal(heads[0].document_counts, heads[1].document_counts)
    torch.testing.assert_close(heads[0].ngram_weights, heads[1].ngram_weights, atol=1e-3, rtol=0)


def test_a_model_of_format_1_loses_the_tokens_that_one_text_gave_away():
    model = pipeline(TASK, model=FIXTURES.parent / "format_1" / "embedding").model
    is_rare = model.fitted_head.tokens.is_rare
    assert is_rare.any() and model.fitted_head.tokens.weights[:, is_rare].any()
    saved = model.saved_form().weights
    assert not saved["fitted_head.tokens.weights"][:, is_rare].any()
    assert not saved["fitted_head.tokens.center"][is_rare].any()
    assert "hashed tokens" in privacy.public_notice(model.saved_form())


def test_a_model_of_format_1_with_two_labels_keeps_the_weights_of_common_tokens():
    generator = torch.Generator().manual_seed(0)
    ratios, means = torch.randn(2000, generator=generator), torch.rand(2000, generator=generator) + 0.1
    ratios[1] = ratios[0]
    is_rare = migration._filled_by_one_text(torch.stack([ratios, -ratios]) * means, means)
    assert is_rare[:2].all() and is_rare.float().mean() < 0.02


def test_a_public_model_has_no_hash_and_no_vector_of_a_single_example(plain, fitted, tmp_path):
    saved = fitted.classifier.as_matcher().saved_form()
    assert privacy.holds_user_texts(saved) and not privacy.holds_user_texts(plain.model.saved_form())
    saving.save(privacy.public_form(saved), tmp_path)
    secret = torch.from_numpy(plain.classifier.vectors([SECRET["text"]]))[0]

    def likeness(weights):
        vectors = [t for name, t in weights.items() if name.startswith("fitted_head") and t.shape[1:] == secret.shape]
        return float((functional.normalize(torch.cat(vectors)) @ secret).abs().max())

    public = load_file(tmp_path / "model.safetensors")
    assert likeness(saved.weights) > 0.999 and likeness(public) < 0.95
    assert len(public["fitted_head.answers.keys"]) == 0
    assert "A hash" not in (tmp_path / "README.md").read_text()
    assert pipeline(TASK, model=tmp_path)("fish rice salmon")["paths"][0]["ids"][-1] == "sushi"


def test_a_public_model_does_not_show_which_common_ngrams_a_labels_only_example_has(plain):
    rows = [(f"{word} {pin}", ["sushi"]) for word in ("fish", "rice", "salmon") for pin in ("7731", "4058", "9264")]
    saved = fit(plain, train=[*rows, ("novel 4058", ["book"])]).model.saved_form()
    book, sushi = saved.learned.index["book"], saved.learned.index["sushi"]
    weights = saved.weights["fitted_head.ngram_weights"]
    assert max(("7731", "4058", "9264"), key=lambda pin: weights[bucket(pin, len(weights)), book]) == "4058"
    public = privacy.public_form(saved).weights["fitted_head.ngram_weights"]
    assert not public[:, book].any() and public[:, sushi].equal(weights[:, sushi])


@pytest.mark.parametrize("fitted_part", ["model", "reranker"])
@pytest.mark.parametrize(("target", "threshold"), [(0.9, None), (None, 0.8)])
def test_a_public_model_drops_a_threshold_with_its_target_precision(plain, fitted, fitted_part, target, threshold):
    model, reranker = (fitted.model, None) if fitted_part == "model" else (plain.model, fitted.model)
    settings = model.settings.updated(threshold=0.8, target_precision=target)
    public = privacy.public_form(model.viewed_with(settings, plain.taxonomy, reranker).saved_form())
    assert (public.settings.target_precision, public.settings.threshold) == (None, threshold)


def test_the_card_says_that_a_reranker_holds_texts(plain, fitted, tmp_path):
    plain.model.viewed_with(plain.model.settings, None, fitted.model).save_pretrained(tmp_path)
    assert "A reranker that learned from texts" in (tmp_path / "README.md").read_text()


def test_a_model_whose_training_did_not_finish_counts_as_trained(tmp_path):
    args = HierarchyConfig(str(tmp_path / "run"), use_cpu=True)
    trainer = HierarchyTrainer(str(FIXTURES / "plain"), args, taxonomy=FIXTURES / "taxonomy.json", train_dataset=ROWS)
    trainer.save_model(tmp_path / "interrupted")
    released = shutil.copytree(FIXTURES / "runs" / "flat" / "checkpoint-2", tmp_path / "released")
    pipeline(TASK, model=released).save_pretrained(tmp_path / "saved again")
    for folder in (tmp_path / "interrupted", tmp_path / "saved again"):
        model = pipeline(TASK, model=folder).model
        assert model.is_trained and privacy.holds_user_texts(model.saved_form())
        assert "may have memorised" in (folder / "README.md").read_text()
