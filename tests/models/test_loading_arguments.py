"""Whatever `pipeline(...)` is told about loading is honoured or refused."""

import json
import shutil
import warnings
from pathlib import Path

import peft
import pytest
import torch
import transformers
from transformers import AutoConfig, AutoModel, AutoTokenizer, pipeline

from hf_hierzs import ZeroShotHierarchicalPipeline, fit
from hf_hierzs.checkpoints import checkpoint_files
from hf_hierzs.models import load_matcher

TASK = "zero-shot-hierarchical-classification"
TEXTS = ["good bread and cake", "wine", "the history of painting"]
EXACT = {"taxonomy": {"Food": ["Wine", "Cake"], "Arts": []}, "dtype": "float32", "return_all_scores": True}
COMMIT = "a" * 40
OWN_CODE = """
from transformers import BertConfig, BertModel

class OwnConfig(BertConfig):
    model_type = "own-bert"

class OwnModel(BertModel):
    config_class = OwnConfig

    def forward(self, *args, **kwargs):
        output = super().forward(*args, **kwargs)
        output.last_hidden_state = output.last_hidden_state + SHIFT
        return output
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty Hub cache, with no network."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return tmp_path / "cache"


def put_in_cache(cache, name, source, without=(), absent=(), listed=False, branch="main", commit=COMMIT):
    """Lay a folder out as downloads leave it. The Hub has called some files `absent`, or has `listed` them all."""
    root = cache / f"models--{name.replace('/', '--')}"
    shutil.copytree(source, root / "snapshots" / commit, ignore=shutil.ignore_patterns(*without))
    files = {f"refs/{branch}": commit} | {f".no_exist/{commit}/{file}": "" for file in absent}
    if listed:
        paths = [str(file.relative_to(source)) for file in Path(source).rglob("*.*")]
        tree = {"format_version": 1, "files": {path: {"size": 1, "blob_id": commit} for path in paths}}
        files[f"trees/{commit}.json"] = json.dumps(tree)
    for file, content in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(content)


def from_cache(cache, name, **options):
    return pipeline(TASK, model=name, model_kwargs={"cache_dir": cache}, **EXACT, **options)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(
    ("missing", "named"), [("modules.json", "modules.json"), ("1_Pooling", "1_Pooling/config.json")]
)
@pytest.mark.filterwarnings("ignore:The cache has no")
def test_a_file_missing_from_the_cache_is_named(tiny_embedding, cache, missing, named, listed):
    put_in_cache(cache, "org/model", tiny_embedding, without=[missing], listed=listed)
    with pytest.raises(FileNotFoundError, match=f"{named} of the model 'org/model' is not in the cache"):
        from_cache(cache, "org/model")


def test_a_cache_that_knows_a_file_is_absent_serves_offline(tiny_embedding, tiny_nli, cache, tmp_path):
    optional = ["modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"]
    bare = shutil.copytree(tiny_embedding, tmp_path / "bare", ignore=shutil.ignore_patterns("modules.json"))
    put_in_cache(cache, "org/asked", bare, absent=optional)
    put_in_cache(cache, "org/listed", tiny_embedding, listed=True)
    put_in_cache(cache, "org/unsure", tiny_embedding)
    put_in_cache(cache, "org/nli", tiny_nli)
    expected = pipeline(TASK, model=tiny_embedding, **EXACT)(TEXTS)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert from_cache(cache, "org/asked")(TEXTS) == from_cache(cache, "org/listed")(TEXTS) == expected
        assert from_cache(cache, "org/nli")(TEXTS) == pipeline(TASK, model=tiny_nli, **EXACT)(TEXTS)
    with pytest.warns(UserWarning, match=r"cache has no \w+\.json"):
        assert from_cache(cache, "org/unsure")(TEXTS) == expected


def test_a_reranker_gets_the_token_and_the_cache_but_not_the_revision(tiny_embedding, tiny_nli, cache, monkeypatch):
    put_in_cache(cache, "org/model", tiny_embedding, listed=True, branch="v2")
    put_in_cache(cache, "org/reranker", tiny_nli, listed=True, commit="b" * 40)
    expected = pipeline(TASK, model=tiny_embedding, reranker=tiny_nli, **EXACT)(TEXTS)
    tokens, fetch = set(), checkpoint_files.cached_file

    def recording_fetch(name, file, **options):
        tokens.add((name, options.get("token")))
        return fetch(name, file, **options)

    monkeypatch.setattr(checkpoint_files, "cached_file", recording_fetch)
    classify = from_cache(cache, "org/model", revision="v2", token="made-up")
    assert classify(TEXTS, reranker="org/reranker") == expected
    assert tokens == {("org/model", "made-up"), ("org/reranker", "made-up")}


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
def test_an_adapter_and_a_reranked_model_load_by_their_hub_ids(tiny_embedding, tiny_nli, cache, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    put_in_cache(cache, "org/model", tiny_embedding, listed=True)
    model = AutoModel.from_pretrained("org/model")
    model.add_adapter(peft.LoraConfig(r=2, init_lora_weights=False))
    model.save_pretrained(tmp_path / "adapter")
    put_in_cache(cache, "org/adapter", tmp_path / "adapter", listed=True, commit="b" * 40)
    classify = pipeline(TASK, model="org/adapter", reranker=tiny_nli, **EXACT)
    assert classify(TEXTS) != pipeline(TASK, model="org/model", reranker=tiny_nli, **EXACT)(TEXTS)
    assert classify(TEXTS) == pipeline(TASK, model=model, reranker=tiny_nli, **EXACT)(TEXTS)
    classify.save_pretrained(tmp_path / "saved")
    put_in_cache(cache, "org/saved", tmp_path / "saved", commit="c" * 40)
    assert pipeline(TASK, model="org/saved", **EXACT)(TEXTS) == classify(TEXTS)


def with_own_code(source, folder, shift, code_repository=""):
    folder = shutil.copytree(source, folder)
    (folder / "own.py").write_text(f"SHIFT = {shift}\n{OWN_CODE}")
    classes = {"AutoConfig": f"{code_repository}own.OwnConfig", "AutoModel": f"{code_repository}own.OwnModel"}
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own-bert", "architectures": ["OwnModel"], "auto_map": classes}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def private_modules(tmp_path_factory, monkeypatch):
    """Keep the copies of loaded code out of the user's cache."""
    folder = tmp_path_factory.getbasetemp() / "modules"
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(folder))


@pytest.mark.usefixtures("private_modules")
def test_a_models_own_code_runs_only_when_trusted_and_is_saved_with_it(tiny_embedding, tmp_path):
    folder = with_own_code(tiny_embedding, tmp_path / "own", shift=1)
    with pytest.raises(ValueError, match="trust_remote_code=True"):
        pipeline(TASK, model=folder)
    reranker = with_own_code(tiny_embedding, tmp_path / "reranker", shift=4)
    classify = pipeline(TASK, model=folder, reranker=reranker, trust_remote_code=True, **EXACT)
    assert classify(TEXTS) != pipeline(TASK, model=tiny_embedding, reranker=tiny_embedding, **EXACT)(TEXTS)
    with pytest.raises(ValueError, match="trust_remote_code=True"):
        classify(TEXTS, reranker=with_own_code(tiny_embedding, tmp_path / "other", shift=2))
    classify.save_pretrained(tmp_path / "saved")
    expected = classify(TEXTS)
    shutil.rmtree(folder)
    assert pipeline(TASK, model=tmp_path / "saved", trust_remote_code=True, **EXACT)(TEXTS) == expected
    with pytest.raises(ValueError, match="trust_remote_code=True"):
        pipeline(TASK, model=tmp_path / "saved")


@pytest.mark.usefixtures("private_modules")
def test_code_revision_picks_the_code_that_is_run_and_saved(tiny_embedding, cache, tmp_path):
    put_in_cache(cache, "org/code", with_own_code(tiny_embedding, tmp_path / "new", shift=3))
    put_in_cache(cache, "org/code", with_own_code(tiny_embedding, tmp_path / "old", 0), branch="v1", commit="b" * 40)
    folder = with_own_code(tiny_embedding, tmp_path / "model", shift=5, code_repository="org/code--")
    expected = pipeline(TASK, model=tiny_embedding, **EXACT)(TEXTS)
    classify = from_cache(cache, folder, trust_remote_code=True, code_revision="v1")
    classify.save_pretrained(tmp_path / "saved")
    for same in (classify, pipeline(TASK, model=tmp_path / "saved", trust_remote_code=True, **EXACT)):
        assert same("wine")["all_scores"] == pytest.approx(expected[1]["all_scores"], rel=1e-3)
    assert from_cache(cache, folder, trust_remote_code=True)("wine")["all_scores"] != pytest.approx(
        expected[1]["all_scores"], rel=1e-3
    )


def test_a_config_is_honoured_and_a_saved_model_keeps_its_taxonomy_under_one(tiny_embedding, tmp_path):
    config = AutoConfig.from_pretrained(tiny_embedding, hidden_act="relu")
    expected = pipeline(TASK, model=AutoModel.from_pretrained(tiny_embedding, config=config), **EXACT)(TEXTS)
    plain = pipeline(TASK, model=tiny_embedding, **EXACT)
    assert pipeline(TASK, model=tiny_embedding, config=config, **EXACT)(TEXTS) == expected != plain(TEXTS)
    assert pipeline(TASK, model=tiny_embedding, model_kwargs={"hidden_act": "relu"}, **EXACT)(TEXTS) == expected
    plain.save_pretrained(tmp_path)
    under_config = pipeline(TASK, model=tmp_path, config=config)
    assert (under_config.taxonomy, under_config.model.config.hidden_act) == (plain.taxonomy, "relu")


def test_a_tokenizer_beside_a_name_is_used(tiny_embedding, tmp_path):
    cased = AutoTokenizer.from_pretrained(tiny_embedding, do_lower_case=False)
    cased.save_pretrained(tmp_path)
    plain = pipeline(TASK, model=tiny_embedding, **EXACT)
    assert plain("WINE")["all_scores"] == plain("wine")["all_scores"]
    for tokenizer in (cased, str(tmp_path), (tiny_embedding, {"do_lower_case": False})):
        classify = pipeline(TASK, model=tiny_embedding, tokenizer=tokenizer, **EXACT)
        assert classify("WINE")["all_scores"] != classify("wine")["all_scores"]
    assert pipeline(TASK, model=plain.model, tokenizer=tiny_embedding, **EXACT)(TEXTS) == plain(TEXTS)
    with pytest.raises(ValueError, match="has a tokenizer of its own"):
        pipeline(TASK, model=plain.model, tokenizer=cased)
    cased.add_tokens(["zebras"])
    with pytest.raises(ValueError, match="tokens, and the model"):
        pipeline(TASK, model=tiny_embedding, tokenizer=cased)


def test_model_kwargs_are_honoured_or_refused(tiny_embedding, tmp_path):
    pipeline(TASK, model=tiny_embedding).save_pretrained(tmp_path)
    for model in (tiny_embedding, tmp_path):
        eager = pipeline(TASK, model=model, model_kwargs={"attn_implementation": "eager"})
        assert eager.model.backbone.config._attn_implementation == "eager"
    for name in ("dtype", "torch_dtype"):
        half = pipeline(TASK, model=tiny_embedding, model_kwargs={name: torch.float16})
        assert half.fingerprint == pipeline(TASK, model=tiny_embedding, dtype="float16").fingerprint
    with pytest.raises(ValueError, match="model_kwargs has 'load_in_8bit'"):
        pipeline(TASK, model=tiny_embedding, model_kwargs={"load_in_8bit": True})


def test_a_device_map_gives_each_process_its_own_gpu(tiny_embedding, monkeypatch):
    devices = []
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 2)

    class Recording(ZeroShotHierarchicalPipeline):
        def __init__(self, model, task, device, **_):
            devices.append(str(device))

    for device_map in ("auto", "balanced_low_0", "cpu", {"": "cuda:0"}):
        pipeline(TASK, model=tiny_embedding, device_map=device_map, pipeline_class=Recording)
    assert devices == ["cuda:1", "cuda:1", "cpu", "cuda:0"]


def test_a_backbones_own_buffers_move_with_the_model(tiny_embedding, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_embedding)
    config = transformers.FlaubertConfig(vocab_size=len(tokenizer), emb_dim=16, n_layers=1, n_heads=2)
    classify = pipeline(TASK, model=transformers.FlaubertModel(config), tokenizer=tokenizer, **EXACT)
    classify.save_pretrained(tmp_path)
    assert pipeline(TASK, model=tmp_path, **EXACT)(TEXTS) == classify(TEXTS)
    assert classify.model.to("meta").backbone.position_ids.is_meta


def test_a_model_in_memory_keeps_its_weights_under_a_new_head_and_trains_in_float32(tiny_encoder):
    model = transformers.AutoModelForMaskedLM.from_pretrained(tiny_encoder, dtype=torch.bfloat16)
    model.bert.encoder.layer[0].output.dense.weight.data.fill_(0.5)
    matcher = load_matcher(model, for_training=True)
    assert matcher.backbone.bert.encoder.layer[0].output.dense.weight.eq(0.5).all()
    assert matcher.backbone.classifier.out_features == 2
    assert load_matcher(model.bert, architecture="embedding", for_training=True).dtype == torch.float32


@pytest.fixture
def overflowing(tiny_embedding):
    """An encoder with activations far above 65,504, which its last normalisation takes back."""
    model = AutoModel.from_pretrained(tiny_embedding)
    for block in (model.encoder.layer[0].intermediate, model.encoder.layer[0].output):
        block.dense.weight.data.mul_(1000)
    return model


def test_an_encoder_that_overflows_in_float16_is_run_in_float32(overflowing, tmp_path):
    expected = pipeline(TASK, model=overflowing, **EXACT)
    classify = pipeline(TASK, model=overflowing, **EXACT | {"dtype": "float16"})
    with pytest.warns(UserWarning, match="overflows in float16") as caught:
        assert classify(TEXTS) == expected(TEXTS)
        classify(["fish"])
    assert len(caught) == 1
    fit(classify, train=[("wine", ["Wine"]), ("painting", ["Arts"])]).save_pretrained(tmp_path)
    assert pipeline(TASK, model=tmp_path)("wine")["labels"] == ["Food", "Food > Wine"]


def test_it_is_trained_in_float32_too(overflowing):
    classify = pipeline(TASK, model=overflowing, **EXACT)
    with torch.autocast("cpu", dtype=torch.float16), pytest.warns(UserWarning, match="overflows in float16"):
        logits = classify.model(TEXTS, classify.taxonomy)
    torch.testing.assert_close(logits, classify.model(TEXTS, classify.taxonomy))


def test_weights_that_give_no_numbers_are_refused(tiny_nli):
    classify = pipeline(TASK, model=tiny_nli, **EXACT)
    classify.model.classifier.bias.data.fill_(torch.nan)
    with pytest.raises(ValueError, match="not finite"):
        classify("wine")
