import importlib.util
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from hf_hierzs import Taxonomy
from hf_hierzs.matchers import Runtime, engines, fused, load_matcher
from hf_hierzs.matchers.label_texts import readable
from hf_hierzs.matchers.mentions import Mentions
from hf_hierzs.matchers.runtime import fastest_dtype, in_batches
from hf_hierzs.matchers.workers import workers
from hf_hierzs.pipeline import TASK

TEXTS = ["good bread and cake", "The history of painting, and a novel", "wine", "fish rice " * 60]
FLOAT32 = Runtime("float32")


def with_modules(source, folder, pooling, dense):
    shutil.copytree(source, folder)
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"word_embedding_dimension": 32} | pooling))
    prompts = {"prompts": {"query": "about this: ", "document": "example: "}}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 24}))
    if dense:
        (folder / "2_Dense").mkdir()
        config = {"in_features": 32, "out_features": 8, "activation_function": "torch.nn.modules.activation.Tanh"}
        (folder / "2_Dense" / "config.json").write_text(json.dumps(config))
        weights = {"linear.weight": torch.randn(8, 32) / 5, "linear.bias": torch.randn(8)}
        save_file(weights, folder / "2_Dense" / "model.safetensors")
        modules = json.loads((folder / "modules.json").read_text())
        modules.append({"idx": 2, "name": "2", "path": "2_Dense", "type": "sentence_transformers.models.Dense"})
        (folder / "modules.json").write_text(json.dumps(modules))
    return str(folder)


@pytest.mark.parametrize(
    ("pooling", "dense"),
    [
        ({"pooling_mode_mean_tokens": True}, True),
        ({"pooling_mode_cls_token": True}, True),
        ({"pooling_mode_max_tokens": True, "pooling_mode_mean_sqrt_len_tokens": True}, False),
        ({"pooling_mode": "lasttoken"}, False),
        ({"pooling_mode": "weightedmean"}, False),
        ({"pooling_mode": "mean", "include_prompt": False}, False),
    ],
)
def test_vectors_equal_those_of_sentence_transformers(tiny_embedding, tmp_path, pooling, dense):
    folder = with_modules(tiny_embedding, tmp_path / "model", pooling, dense)
    load_matcher(folder).save_pretrained(tmp_path / "saved")
    reference = SentenceTransformer(folder, device="cpu")
    for matcher in (load_matcher(folder), load_matcher(tmp_path / "saved")):
        for side, prompt in (("text", "query"), ("label", "document")):
            expected = reference.encode(TEXTS, prompt_name=prompt, normalize_embeddings=True, convert_to_tensor=True)
            with torch.no_grad():
                torch.testing.assert_close(matcher.encode(TEXTS, side, FLOAT32), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "model",
    [
        "tiny_nli",
        pytest.param("cross-encoder/nli-MiniLM2-L6-H768", marks=pytest.mark.slow),
        pytest.param("MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33", marks=pytest.mark.slow),
    ],
)
def test_nli_scores_equal_those_of_the_stock_pipeline(model, request):
    model = request.getfixturevalue(model) if model == "tiny_nli" else model
    labels = ["wine", "art_history", "SoccerPlayer", "Other"]
    stock = transformers.pipeline("zero-shot-classification", model=model, dtype="float32")
    ours = transformers.pipeline(TASK, model=model, dtype="float32", return_all_scores=True)
    for text in TEXTS[:3]:
        expected = stock(text, labels, multi_label=True)
        expected = dict(zip(expected["labels"], expected["scores"], strict=True))
        assert ours(text, candidate_labels=labels)["all_scores"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("model", ["tiny_embedding", "tiny_nli"])
def test_a_pair_scores_the_same_whatever_else_is_asked_for(model, request, shops, tmp_path):
    matcher = load_matcher(request.getfixturevalue(model))
    pairs = torch.tensor([[2, 8], [0, 1], [2, 0]])
    torch.testing.assert_close(
        matcher(TEXTS, shops, pairs), matcher(TEXTS, shops)[pairs[:, 0], pairs[:, 1]], atol=1e-4, rtol=0
    )
    assert matcher(TEXTS, shops, pairs[:0]).sum().requires_grad
    matcher.save_pretrained(tmp_path)
    assert load_file(tmp_path / "model.safetensors").keys() == matcher.state_dict().keys()


def test_a_cross_encoder_takes_a_long_text_s_best_window(tiny_nli, shops):
    matcher, parts = load_matcher(tiny_nli), ["fish " * 150, "wine " * 150]
    with torch.no_grad():
        alone = matcher(parts, shops)
        joined = matcher.scorer([parts[0] + parts[1], parts[1] + parts[0]], shops, runtime=FLOAT32)(None)
    assert (alone[0] - alone[1]).abs().max() > 1e-2
    assert (joined >= alone.amax(dim=0) - 1e-4).all()


def test_a_changed_taxonomy_encodes_only_the_labels_that_changed(tiny_embedding, monkeypatch):
    classify = transformers.pipeline(TASK, model=tiny_embedding)
    classify("wine", {"Food": ["Cake", "Bread"]})
    encode, encoded = classify.model.encode, []
    monkeypatch.setattr(classify.model, "encode", lambda texts, *rest: encoded.extend(texts) or encode(texts, *rest))
    classify("wine", {"Food": ["Cake", "Fish", "Bread"]})
    assert encoded == ["Fish", "Food Fish"]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch was built without oneDNN")
@pytest.mark.parametrize("model", ["tiny_embedding", "tiny_nli"])
def test_the_fused_engine_is_used_and_agrees_with_the_stock_model(model, request):
    matcher = load_matcher(request.getfixturevalue(model))
    inputs = matcher.tokens.pad(
        [matcher.tokens.frame(ids, [7]) for ids in matcher.tokens.ids(TEXTS, 40)], matcher.device
    )
    real = slice(None) if model == "tiny_nli" else inputs["attention_mask"].bool()
    with torch.no_grad():
        expected = engines.stock_engine(matcher.backbone, matcher.output)(inputs)[real]
        for dtype in {torch.float32, fastest_dtype(matcher.device)}:
            found = engines._fused_engine(matcher.backbone, matcher.output, dtype, inputs)(inputs)[real].float()
            torch.testing.assert_close(found, expected, atol=1e-4 if dtype == torch.float32 else 0.15, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch was built without oneDNN")
@pytest.mark.parametrize("scores", [1, 800, fused.SCORES_A_HEAD])
def test_fused_deberta_agrees_with_the_stock_model_beyond_its_exact_distances(scores, monkeypatch):
    monkeypatch.setattr(fused, "SCORES_A_HEAD", scores)
    sizes = {"hidden_size": 32, "pooler_hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    v3 = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 8}
    config = DebertaV2Config(
        vocab_size=50, intermediate_size=64, max_position_embeddings=32, norm_rel_ebd="layer_norm", **sizes, **v3
    )
    torch.manual_seed(0)
    model = DebertaV2ForSequenceClassification(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter += torch.randn_like(parameter) / 5
    mask = (torch.arange(32) < torch.tensor([32, 20, 20, 20, 3, 1, 1])[:, None]).long()
    inputs = {"input_ids": torch.randint(1, 50, mask.shape) * mask, "attention_mask": mask}
    assert fused.can_fuse(model)
    for dtype, tolerance in ((torch.float32, 1e-4), (fastest_dtype(model.device), 0.15)):
        found = engines._fused_engine(model, "logits", dtype, inputs)(inputs)
        torch.testing.assert_close(found, model(**inputs).logits, atol=tolerance, rtol=0)


def test_the_stock_model_takes_over_when_the_fused_one_disagrees(tiny_embedding, monkeypatch):
    with torch.no_grad():
        expected = load_matcher(tiny_embedding).encode(TEXTS, "text", None)
        monkeypatch.setattr(fused, "_attend", lambda query, key, value: value)
        torch.testing.assert_close(load_matcher(tiny_embedding).encode(TEXTS, "text", FLOAT32), expected)


def test_attention_survives_scores_that_would_overflow():
    query = key = value = (torch.randn(1, 2, 5, 8, generator=torch.Generator().manual_seed(0)) * 30).bfloat16()
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value, scale=1.0)
    torch.testing.assert_close(fused._attend(query, key, value), expected)


def test_running_out_of_memory_shrinks_the_batch():
    def run(batch, most):
        if len(batch) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return torch.tensor(batch)

    lengths, cpu = [5, 9, 2, 7, 7, 1, 3, 8], torch.device("cpu")
    assert in_batches(lambda batch: run(batch, 2), lengths, cpu, None).tolist() == list(range(8))
    with pytest.raises(torch.OutOfMemoryError):
        in_batches(lambda batch: run(batch, 0), lengths, cpu, None)


def test_a_cpu_without_bfloat16_instructions_computes_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert fastest_dtype(torch.device("cpu")) == torch.float32


def test_names_are_read_as_words():
    names = ["Face_skincare", "SoccerPlayer", "iPhone", "McDonald", "Node.js", "_"]
    assert [readable(name) for name in names] == ["Face skincare", "Soccer Player", *names[2:]]


def test_mentions_count_whole_names_and_synonyms_but_not_catch_alls():
    records = [
        {"id": "a", "name": "Rechargeable batteries", "synonyms": ["lithium accumulators"]},
        {"id": "b", "name": "Other"},
    ]
    texts = ["one rechargeable battery", "a Lithium accumulator", "other batteries"]
    assert Mentions(Taxonomy.load(records))(texts).ravel() == pytest.approx([1, 0, 1, 0, 0.4**3, 0])


def test_batches_side_by_side_give_the_serial_scores_and_leave_the_thread_count(tiny_embedding, shops):
    classify = transformers.pipeline(TASK, model=tiny_embedding, taxonomy=shops, dtype="float32", batch_size=1)
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        serial = classify(TEXTS, threshold=0)
        torch.set_num_threads(2)
        for ours, theirs in zip(classify(TEXTS, threshold=0), serial, strict=True):
            assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-5)
        assert workers(2).submit(torch.get_num_threads).result() == 1
        assert ThreadPoolExecutor(1).submit(torch.get_num_threads).result() == torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("model", ["tiny_embedding", "tiny_nli"])
def test_openvino_runs_the_weights_as_they_are_and_loads_no_telemetry(model, request, shops):
    if not importlib.util.find_spec("openvino"):
        pytest.skip("the openvino extra is not installed")
    classify = transformers.pipeline(TASK, model=request.getfixturevalue(model), taxonomy=shops, dtype="float32")
    classify.model.backbone.base_model.encoder.layer[0].output.dense.weight.data.mul_(2)
    stock, compiled = (classify(TEXTS, return_all_scores=True, backend=name) for name in ("torch", "openvino"))
    for ours, theirs in zip(compiled, stock, strict=True):
        assert ours["all_scores"] == pytest.approx(theirs["all_scores"], abs=1e-3)
    assert not [name for name in sys.modules if name.startswith("openvino_telemetry")]


def test_a_missing_extra_names_its_install_command(tiny_embedding, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[openvino\]"'):
        transformers.pipeline(TASK, model=tiny_embedding, backend="openvino")
