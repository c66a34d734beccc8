import pytest
import torch
import transformers
from safetensors.torch import load_file

from hf_hierzs.integrations.pipeline import TASK
from hf_hierzs.models import Runtime, load_matcher

TEXTS = ["good bread and cake", "The history of painting, and a novel", "wine", "fish rice " * 60]
FLOAT32 = Runtime("float32")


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
        joined = matcher.logits([parts[0] + parts[1], parts[1] + parts[0]], shops, matcher.settings, FLOAT32).values
    assert (alone[0] - alone[1]).abs().max() > 1e-2
    assert (joined >= alone.amax(dim=0).numpy() - 1e-4).all()
