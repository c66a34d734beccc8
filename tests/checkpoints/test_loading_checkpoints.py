"""A sentence-transformers checkpoint gives that library's vectors, or is refused by name."""

import json
import shutil

import pytest
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.base.modules import Dense, Router, Transformer
from sentence_transformers.sentence_transformer.modules import Dropout, LayerNorm, Pooling, StaticEmbedding
from transformers import AutoTokenizer, pipeline

from hf_hierzs import HierarchyConfig, HierarchyTrainer, ZeroShotHierarchicalPipeline
from hf_hierzs.classifier import Classifier
from hf_hierzs.cli.main import main
from hf_hierzs.models import Runtime

TASK = "zero-shot-hierarchical-classification"
TEXTS = ["good bread and cake", "wine", "the history of painting"]
EXACT = {"taxonomy": {"Food": ["Wine", "Cake"], "Arts": []}, "dtype": "float32", "return_all_scores": True}
E5 = {"query": "about: ", "document": "example: "}


def vectors(classify, side):
    return classify.model.sentence_encoder.encode(TEXTS, side, Runtime("float32"))


def assert_same_vectors(classify, side, encode, **options):
    expected = encode(TEXTS, convert_to_tensor=True, normalize_embeddings=True, **options)
    torch.testing.assert_close(vectors(classify, side), expected, atol=1e-5, rtol=0)


def saved(model, folder):
    model.save(str(folder), create_model_card=False)
    return str(folder)


def reloaded(classify, folder):
    classify.save_pretrained(folder)
    return pipeline(TASK, model=folder, **EXACT)


def test_a_sentence_transformer_in_memory_is_run_as_it_is_now(tiny_embedding, tmp_path):
    modules = [Transformer(tiny_embedding), Pooling(32, "cls"), Dropout(), Dense(32, 16)]
    model = SentenceTransformer(modules=modules, prompts=E5, truncate_dim=8, device="cpu")
    model.transformers_model.encoder.layer[0].output.dense.weight.data.mul_(2)
    classify = pipeline(TASK, model=model, **EXACT)
    assert vectors(classify, "text").shape == (3, 8)
    assert_same_vectors(classify, "text", model.encode_query)
    assert_same_vectors(classify, "label", model.encode_document)
    assert classify(TEXTS) == pipeline(TASK, model=saved(model, tmp_path / "theirs"), **EXACT)(TEXTS)
    assert classify(TEXTS) == reloaded(classify, tmp_path / "ours")(TEXTS)


def test_a_sentence_transformer_in_half_precision_is_left_alone(tiny_embedding):
    model = SentenceTransformer(tiny_embedding, device="cpu").to(torch.bfloat16)
    assert pipeline(TASK, model=model).model.dtype == torch.float32
    assert model.dtype == torch.bfloat16


def test_a_cross_encoder_in_memory_is_a_model_or_a_reranker(tiny_embedding, tiny_nli):
    model = CrossEncoder(tiny_nli, device="cpu")
    assert pipeline(TASK, model=model, **EXACT)(TEXTS) == pipeline(TASK, model=tiny_nli, **EXACT)(TEXTS)
    plain = pipeline(TASK, model=tiny_embedding, **EXACT)
    assert plain(TEXTS, reranker=model) == plain(TEXTS, reranker=tiny_nli) != plain(TEXTS)


@pytest.mark.parametrize(
    ("prompts", "default", "methods"),
    [
        (E5 | {"topic": "good "}, "topic", ("encode_query", "encode_document")),
        ({"query": "about: "}, "query", ("encode_query", "encode_document")),
        ({"topic": "good "}, "topic", ("encode", "encode")),
    ],
)
def test_a_default_prompt_gives_way_to_those_for_queries_and_documents(
    tiny_embedding, tmp_path, prompts, default, methods
):
    model = SentenceTransformer(tiny_embedding, prompts=prompts, default_prompt_name=default, device="cpu")
    classify = pipeline(TASK, model=saved(model, tmp_path))
    for side, method in zip(("text", "label"), methods, strict=True):
        assert_same_vectors(classify, side, getattr(model, method))


def test_given_prompts_act_as_the_checkpoints_own_and_are_saved(tiny_embedding, tmp_path, capsys):
    own = saved(SentenceTransformer(tiny_embedding, prompts=E5, device="cpu"), tmp_path / "own")
    classify = pipeline(TASK, model=tiny_embedding, prompts=E5, **EXACT)
    plain = pipeline(TASK, model=tiny_embedding, **EXACT)
    assert classify(TEXTS) == pipeline(TASK, model=own, **EXACT)(TEXTS) != plain(TEXTS)
    assert classify.fingerprint != plain.fingerprint
    assert classify(TEXTS) == reloaded(classify, tmp_path / "ours")(TEXTS)
    assert pipeline(TASK, model=own, prompts={"query": "", "passage": ""}, **EXACT)(TEXTS) == plain(TEXTS)

    classify.taxonomy.save(tmp_path / "labels.json")
    flags = ["--taxonomy", str(tmp_path / "labels.json"), "--dtype", "float32", "--return-all-scores"]
    printed = []
    for model in (["--model", tiny_embedding, "--prompts", *E5.values()], ["--model", own]):
        assert main(["classify", "--text", "wine", *flags, *model]) == 0
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]

    args = HierarchyConfig(str(tmp_path / "run"), matcher_options={"prompts": E5}, use_cpu=True)
    trainer = HierarchyTrainer(tiny_embedding, args, taxonomy=EXACT["taxonomy"])
    assert pipeline(TASK, model=trainer.model, **EXACT)(TEXTS) == classify(TEXTS)


def test_prompts_that_cannot_apply_are_refused(tiny_embedding, tiny_nli, tmp_path):
    classify = pipeline(TASK, model=tiny_embedding, prompts=E5, **EXACT)
    classify.save_pretrained(tmp_path)
    assert pipeline(TASK, model=tmp_path, prompts=E5, **EXACT)(TEXTS) == classify(TEXTS)
    with pytest.raises(ValueError, match="already has its prompts"):
        pipeline(TASK, model=tmp_path, prompts={"query": "other: "})
    with pytest.raises(ValueError, match="hypothesis_template"):
        pipeline(TASK, model=tiny_nli, prompts=E5)
    with pytest.raises(ValueError, match="prompts must be a dict"):
        pipeline(TASK, model=tiny_embedding, prompts={"qery": "a"})
    with pytest.raises(TypeError, match=r"prompts.*pipeline\(\.\.\.\)"):
        classify("wine", prompts=E5)


def test_a_t5_encoder_loads_and_is_saved(tiny_embedding, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny_embedding, model_input_names=["input_ids", "attention_mask"])
    config = transformers.T5Config(vocab_size=len(tokenizer), d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    transformers.T5EncoderModel(config).save_pretrained(tmp_path / "t5")
    tokenizer.save_pretrained(tmp_path / "t5")
    model = SentenceTransformer(modules=[Transformer(str(tmp_path / "t5")), Pooling(16), Dense(16, 8)], device="cpu")
    classify = pipeline(TASK, model=saved(model, tmp_path / "theirs"), **EXACT)
    assert_same_vectors(classify, "text", model.encode)
    assert classify(TEXTS) == reloaded(classify, tmp_path / "ours")(TEXTS)
    assert classify(TEXTS, dtype="float16") == classify(TEXTS)


def chat_template(folder):
    transformer = Transformer(folder, processor_kwargs={"chat_template": "about {{ messages[0].content }}"})
    return SentenceTransformer(modules=[transformer, Pooling(32)])


def static_embedding(folder):
    return SentenceTransformer(modules=[StaticEmbedding(AutoTokenizer.from_pretrained(folder), embedding_dim=8)])


def router(folder):
    routes = [[Transformer(folder), Pooling(32)] for _ in range(2)]
    return SentenceTransformer(modules=[Router.for_query_document(*routes)])


def modular_cross_encoder(folder):
    return CrossEncoder(modules=[Transformer(folder), Pooling(32, "cls"), Dense(32, 1, module_output_name="scores")])


def layer_norm(folder):
    return SentenceTransformer(modules=[Transformer(folder), Pooling(32), LayerNorm(32)])


def dense_on_tokens(folder):
    dense = Dense(32, 32, module_input_name="token_embeddings")
    return SentenceTransformer(modules=[Transformer(folder), dense, Pooling(32)])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (chat_template, "chat template"),
        (static_embedding, "static embedding"),
        (router, "has a Router"),
        (modular_cross_encoder, r"CrossEncoder made of modules \(Transformer, Pooling, Dense"),
        (layer_norm, "LayerNorm module"),
        (dense_on_tokens, "no Pooling module right after"),
    ],
)
def test_what_cannot_be_run_rightly_is_refused_by_name(tiny_embedding, tmp_path, build, cause):
    model = build(tiny_embedding)
    for source in (model, saved(model, tmp_path)):
        for load in (ZeroShotHierarchicalPipeline, Classifier.load):
            with pytest.raises(ValueError, match=cause):
                load(source)


def test_a_cross_encoder_with_a_default_prompt_is_refused(tiny_nli):
    with pytest.raises(ValueError, match="default prompt"):
        pipeline(TASK, model=CrossEncoder(tiny_nli, prompts={"a": "about "}, default_prompt_name="a"))


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "is a SparseEncoder"),
        ("sentence_bert_config.json", {"config_args": {"is_causal": False}}, "sets is_causal"),
        ("1_Pooling/config.json", {"pooling_mode": "attention"}, "pooling mode attention"),
        ("modules.json", [{"path": "", "type": "custom_st.Transformer"}], "custom_st.Transformer module"),
        ("modules.json", [{"path": ".", "type": "sentence_transformers.models.StaticEmbedding"}], "model2vec"),
        ("config.json", {"model_type": "model2vec"}, "model2vec"),
    ],
)
def test_settings_that_would_change_the_vectors_are_refused(tiny_embedding, tmp_path, file, content, cause):
    folder = shutil.copytree(tiny_embedding, tmp_path / "model")
    (folder / file).write_text(json.dumps(content))
    with pytest.raises((OSError, ValueError), match=cause):
        Classifier.load(folder)


def test_a_folder_without_its_pooling_config_is_refused(tiny_embedding, tmp_path):
    folder = shutil.copytree(tiny_embedding, tmp_path / "model", ignore=shutil.ignore_patterns("1_Pooling"))
    with pytest.raises(FileNotFoundError, match=r"1_Pooling/config\.json"):
        pipeline(TASK, model=folder)


def test_a_mistyped_folder_is_named(tmp_path):
    (tmp_path / "my-model").mkdir()
    with pytest.raises(FileNotFoundError, match=r"no model folder .*my-modle.*Did you mean .*my-model\?"):
        Classifier.load(tmp_path / "my-modle")
    with pytest.raises(FileNotFoundError, match=r"has no config\.json"):
        Classifier.load(tmp_path / "my-model")
