import json
import shutil

import pytest
import torch
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer, models, normalizers, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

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


def assert_as_sentence_transformers(folder):
    reference = SentenceTransformer(str(folder), device="cpu")
    encoder = load_matcher(str(folder)).sentence_encoder
    texts = [text.strip() for text in TEXTS]
    for side, encode in (("text", reference.encode_query), ("label", reference.encode_document)):
        expected = encode(texts, normalize_embeddings=True, convert_to_tensor=True)
        torch.testing.assert_close(encoder.encode(texts, side, FLOAT32), expected, atol=1e-5, rtol=0)
    own_tokens = encoder.tokens.ids(texts[:1], encoder.capacity("text"))
    in_a_passage = encoder.encode_tokenised(texts[:1], own_tokens, FLOAT32)
    torch.testing.assert_close(in_a_passage, encoder.encode(texts[:1], "text", FLOAT32))


@pytest.mark.parametrize("prompt", ["about:", "about: "])
@pytest.mark.parametrize("include_prompt", [True, False])
def test_a_prompt_is_tokenised_with_its_text(tiny_embedding, tmp_path, prompt, include_prompt):
    pooling = {"pooling_mode": "mean", "include_prompt": include_prompt}
    folder = with_modules(tiny_embedding, tmp_path / "model", pooling, dense=False)
    (tmp_path / "model" / "config_sentence_transformers.json").write_text(json.dumps({"prompts": {"query": prompt}}))
    tokenizer = Tokenizer(models.BPE(unk_token="?"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    trainer = trainers.BpeTrainer(vocab_size=60, special_tokens=["<pad>", "?"], show_progress=False)
    tokenizer.train_from_iterator([prompt + text for text in TEXTS[:3]] * 3, trainer)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    assert_as_sentence_transformers(folder)


@pytest.mark.parametrize(
    ("file", "config", "tokenizer_limit"),
    [
        ("sentence_roberta_config.json", {"max_seq_length": 6}, 64),
        ("sentence_xlm-roberta_config.json", {"max_seq_length": 6}, 64),
        ("sentence_bert_config.json", {"query_length": 5}, 64),
        ("sentence_bert_config.json", {"query_length": 30, "document_length": 5, "max_seq_length": 12}, 64),
        ("sentence_bert_config.json", {"max_seq_length": 40}, 8),
    ],
)
def test_texts_are_cut_where_sentence_transformers_cuts_them(tiny_embedding, tmp_path, file, config, tokenizer_limit):
    folder = shutil.copytree(tiny_embedding, tmp_path / "model")
    (folder / file).write_text(json.dumps(config))
    AutoTokenizer.from_pretrained(folder, model_max_length=tokenizer_limit).save_pretrained(folder)
    assert_as_sentence_transformers(folder)
