import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from released.cases import FIXTURES
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from hf_hierzs.encoders import engines, fused, token_encoder
from hf_hierzs.encoders.batches import in_batches
from hf_hierzs.encoders.runtime import fastest_dtype, has_int8
from hf_hierzs.encoders.workers import map_side_by_side, workers
from hf_hierzs.integrations.pipeline import TASK
from hf_hierzs.models import Runtime, load_matcher

TEXTS = ["good bread and cake", "The history of painting, and a novel", "wine", "fish rice " * 60]
FLOAT32 = Runtime("float32")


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
    encoder = load_matcher(tiny_embedding).sentence_encoder
    with torch.no_grad():
        expected = encoder.encode_ids_for_training(encoder.token_ids(TEXTS, "text"), "text")
        monkeypatch.setattr(fused, "stock_kernel", lambda query, key, value: value)
        torch.testing.assert_close(encoder.encode(TEXTS, "text", FLOAT32), expected)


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


def test_a_long_call_does_not_queue_all_its_batches_ahead_of_a_short_one():
    started, done = threading.Event(), []

    def run(batch):
        started.set()
        time.sleep(0.002)
        done.append(batch[0])

    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(1) as pool:
            long_call = pool.submit(map_side_by_side, run, [[i] for i in range(300)], 2)
            started.wait()
            map_side_by_side(run, [[-1], [-2]], 2)
            long_call.result()
    finally:
        torch.set_num_threads(threads)
    assert done.index(-2) < done.index(290)


needs_int8 = pytest.mark.skipif(not has_int8(torch.device("cpu")), reason="this CPU has neither VNNI nor AMX")


@needs_int8
def test_int8_stays_near_the_exact_vectors_whatever_the_batch(tiny_embedding):
    encoder = load_matcher(tiny_embedding).sentence_encoder
    with torch.no_grad():
        exact, together = (encoder.encode(TEXTS, "text", Runtime(dtype)) for dtype in ("float32", "int8"))
        alone = encoder.encode(TEXTS, "text", Runtime("int8", batch_size=1))
    assert 0.995 < (exact * together).sum(dim=1).min() < 1 - 1e-6
    torch.testing.assert_close(alone, together, atol=1e-3, rtol=0)


@needs_int8
def test_int8_is_the_default_of_new_models_only_and_is_saved_as_such(tiny_embedding, tmp_path):
    classify = transformers.pipeline(TASK, model=tiny_embedding, device="cpu")
    classify.save_pretrained(tmp_path)
    assert classify.precision == transformers.pipeline(TASK, model=tmp_path, device="cpu").precision == "int8"
    released = FIXTURES / "models" / "names-only"
    assert transformers.pipeline(TASK, model=released).precision != "int8"
    assert transformers.pipeline(TASK, model=released, dtype="int8", device="cpu").precision == "int8"


@needs_int8
def test_a_callers_autocast_does_not_reach_the_scales_of_int8(tiny_embedding, shops):
    classify = transformers.pipeline(TASK, model=tiny_embedding, taxonomy=shops, return_all_scores=True, device="cpu")
    expected = classify(TEXTS)
    classify.model.cache.forget("engines")
    with torch.autocast("cpu"):
        assert classify(TEXTS) == expected


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch was built without oneDNN")
@pytest.mark.parametrize(("error", "runs"), [(0.0, True), (0.5, False)])
def test_int8_is_used_only_where_it_keeps_the_vectors(tiny_embedding, monkeypatch, error, runs):
    def quantized_encoder(backbone, dtype, calibration):
        exact = fused.FusedBert(backbone, torch.float32, first_token=False)
        return lambda inputs: exact(inputs) + error

    monkeypatch.setattr(token_encoder, "has_int8", lambda device: True)
    monkeypatch.setattr(engines, "quantized_encoder", quantized_encoder)
    classify = transformers.pipeline(TASK, model=tiny_embedding, device="cpu")
    assert (classify.precision == "int8") == runs
    if not runs:
        with pytest.raises(ValueError, match="int8 needs"):
            transformers.pipeline(TASK, model=tiny_embedding, dtype="int8", device="cpu")
