import json
import shutil

import pytest
import torch
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer

from hf_hierzs.models import Runtime, load_matcher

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
                torch.testing.assert_close(
                    matcher.sentence_encoder.encode(TEXTS, side, FLOAT32), expected, atol=1e-5, rtol=0
                )
