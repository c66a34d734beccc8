"""PEFT adapters count in every score, and are saved merged into the weights."""

import copy
import sys

import peft
import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoModelForSequenceClassification, pipeline

from hf_hierzs import HierarchyConfig, HierarchyTrainer, ZeroShotHierarchicalPipeline

TASK = "zero-shot-hierarchical-classification"
TEXTS = ["good bread and cake", "wine", "the history of painting"]
TAXONOMY = {"Food": ["Wine", "Cake"], "Arts": []}
EXACT = {"taxonomy": TAXONOMY, "dtype": "float32", "return_all_scores": True}


def lora(**options):
    torch.manual_seed(0)
    return peft.LoraConfig(r=2, target_modules=["query", "value"], init_lora_weights=False, **options)


def scores(model, **options):
    classify = model if isinstance(model, ZeroShotHierarchicalPipeline) else pipeline(TASK, model=model, **EXACT)
    results = classify(TEXTS, **options)
    return torch.tensor([list(result["all_scores"].values()) for result in results]).log()


def assert_close(first, second):
    torch.testing.assert_close(first, second, atol=2e-3, rtol=0)


def with_adapter(folder, is_nli):
    if not is_nli:
        return peft.get_peft_model(AutoModel.from_pretrained(folder), lora())
    model = peft.get_peft_model(AutoModelForSequenceClassification.from_pretrained(folder), lora(task_type="SEQ_CLS"))
    model.classifier.modules_to_save["default"].weight.data.mul_(-1)
    return model


@pytest.mark.parametrize("name", ["tiny_embedding", "tiny_nli"])
def test_a_peft_model_its_folder_and_a_saved_copy_score_as_the_merged_model(request, name, tmp_path):
    base = request.getfixturevalue(name)
    model = with_adapter(base, name == "tiny_nli")
    expected = scores(copy.deepcopy(model).merge_and_unload())
    assert (expected - scores(base)).abs().max() > 0.1
    before = copy.deepcopy(model.state_dict())

    model.save_pretrained(tmp_path / "adapter")
    classify = pipeline(TASK, model=model, **EXACT)
    classify.save_pretrained(tmp_path / "saved")
    from_folder = ZeroShotHierarchicalPipeline(tmp_path / "adapter", **EXACT)
    for source in (classify, from_folder, tmp_path / "adapter", tmp_path / "saved"):
        assert_close(scores(source), expected)
    assert from_folder.model.get_input_embeddings().weight.requires_grad
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


def test_an_adapter_added_to_a_sentence_transformer_is_kept(tiny_embedding, tmp_path):
    model = SentenceTransformer(tiny_embedding, prompts={"query": "about "}, device="cpu")
    plain = scores(model)
    model.add_adapter(lora())
    model.save(str(tmp_path), create_model_card=False)
    assert (scores(model) - plain).abs().max() > 0.1
    assert_close(scores(tmp_path), scores(model))


@pytest.mark.parametrize(
    ("name", "options"), [("tiny_embedding", {}), ("tiny_nli", {"modules_to_save": ["classifier"]})]
)
def test_an_adapter_added_to_a_pipelines_model_is_used_saved_and_can_be_turned_off(request, name, options, tmp_path):
    classify = pipeline(TASK, model=request.getfixturevalue(name), **EXACT)
    plain = scores(classify)
    classify.model.add_adapter(lora(**options))
    if options:
        classify.model.classifier.modules_to_save["default"].weight.data.mul_(-1)
    adapted = scores(classify)
    assert (adapted - plain).abs().max() > 0.1
    classify.save_pretrained(tmp_path)
    assert_close(scores(tmp_path), adapted)
    classify.model.disable_adapters()
    assert_close(scores(classify), plain)


def test_a_slight_adapter_counts_in_half_precision_too(tiny_embedding):
    classify = pipeline(TASK, model=tiny_embedding, **EXACT)
    plain = scores(classify, dtype="bfloat16")
    classify.model.add_adapter(lora(lora_alpha=0.2))
    assert not torch.equal(scores(classify, dtype="bfloat16"), plain)


def test_an_adapter_folder_may_have_a_saved_model_as_its_base(tiny_embedding, tmp_path):
    pipeline(TASK, model=tiny_embedding, taxonomy=["Zebras"]).save_pretrained(tmp_path / "base")
    model = peft.get_peft_model(pipeline(TASK, model=tmp_path / "base").model, lora())
    model.save_pretrained(tmp_path / "adapter")
    assert pipeline(TASK, model=tmp_path / "adapter").taxonomy.names == ("Zebras",)
    assert_close(scores(tmp_path / "adapter"), scores(model))


def test_training_moves_only_the_adapter_resumes_and_saves_a_whole_model(tiny_embedding, tmp_path):
    def build(steps):
        model = AutoModel.from_pretrained(tiny_embedding)
        model.add_adapter(lora())
        options = {"max_steps": steps, "save_steps": 1, "learning_rate": 0.01, "warmup_steps": 0, "frozen_layers": 0}
        args = HierarchyConfig(str(tmp_path / "run"), use_cpu=True, disable_tqdm=True, **options)
        return HierarchyTrainer(model, args, taxonomy=TAXONOMY, train_dataset=[("wine", ["Wine"]), ("a", ["Arts"])])

    build(1).train()
    trainer = build(2)
    before = copy.deepcopy(trainer.model.backbone.state_dict())
    trainer.train(resume_from_checkpoint=True)
    moved = [name for name, weight in trainer.model.backbone.state_dict().items() if not weight.equal(before[name])]
    assert moved and all("lora_" in name for name in moved)
    trainer.save_model(tmp_path / "saved")
    assert_close(scores(tmp_path / "saved"), scores(trainer.model))


def test_adapters_that_cannot_be_applied_are_refused(tiny_embedding, tiny_nli, tmp_path, monkeypatch):
    prompt_tuning = peft.PromptTuningConfig(task_type="FEATURE_EXTRACTION", num_virtual_tokens=2)
    with pytest.raises(ValueError, match="PromptTuningConfig, which cannot be merged"):
        pipeline(TASK, model=peft.get_peft_model(AutoModel.from_pretrained(tiny_embedding), prompt_tuning))
    # Trained on the bare encoder, its weights lack the prefix that they have inside the classifier.
    with_adapter(tiny_nli, is_nli=False).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="does not fit its base model"):
        pipeline(TASK, model=tmp_path)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(ImportError, match="pip install peft"):
        ZeroShotHierarchicalPipeline(tmp_path)
