"""How `fixtures/` was written.

This runs only with the package of commit 684f61f on the path, and the fixtures are never regenerated: they stand for
what users saved with that release. A later release adds fixtures of its own in another folder.
"""

import json
import os
import shutil
import warnings
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pandas as pd
import torch
import transformers
from hf_hierzs.labeling.journal import Journal
from released.cases import (
    CALLS,
    EXACT,
    EXAMPLE_WORDS,
    EXAMPLES,
    FIXTURES,
    FLAT_TRAINING,
    TASK,
    TEXTS,
    TRAINING,
    texts_of,
)
from safetensors.torch import save_file
from transformers import pipeline

from hf_hierzs import HierarchyConfig, HierarchyTrainer, RLHRConfig, RLHRTrainer, Taxonomy, fit
from hf_hierzs.cli.main import main

SIZE = 16
TAXONOMY = [
    {"id": "food", "name": "Food"},
    {"id": "bake", "name": "Bakeries", "parents": ["food"], "description": "bread and cake"},
    {"id": "pizza", "name": "Pizza", "parents": ["food"]},
    {"id": "sushi", "name": "Sushi", "parents": ["food"]},
    {"id": "other", "name": "Other", "parents": ["food"]},
    {"id": "arts", "name": "Arts"},
    {"id": "wine", "name": "Wineries", "parents": ["food", "arts"], "synonyms": ["vineyard"]},
    {"id": "museum", "name": "Museums", "parents": ["arts"]},
    {"id": "book", "name": "Q17", "description": "books"},
]
# Words of one group get nearby vectors, so that an untrained encoder has topics to find.
NAMES = {"bake": "bakeries", "pizza": "pizza", "sushi": "sushi", "wine": "wineries", "museum": "museums"}
GROUPS = [f"{NAMES[label]} {words}" for label, words in EXAMPLE_WORDS.items()]
GROUPS += ["books novel author chapter", "food meals", "arts"]
FILLER_WORDS = "this is about the example of a day we like good and"
# One word from each side of the probes by which the release scales an encoder's cosines.
PROBE_PAIRS = [
    "gardening pots",
    "astronomy galaxy",
    "car brake",
    "elections voters",
    "baking oven",
    "dentistry tooth",
    "football striker",
    "mortgages loan",
    "databases query",
    "air flight",
    "music violin",
    "weather rain",
]


def write_json(path, value, indent=1):
    Path(path).write_text(json.dumps(value, indent=indent) + "\n")


def write_bert(folder, architecture, seed, **config):
    words = " ".join([*GROUPS, *PROBE_PAIRS, FILLER_WORDS]).split()
    vocabulary = {piece: i for i, piece in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *".:?"])}
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=32).save_pretrained(folder)
    sizes = {"hidden_size": SIZE, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 4}
    # With so large an epsilon, short vectors stay short, and so count for little in the mean.
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), max_position_embeddings=32, layer_norm_eps=0.5, **sizes, **config
    )
    torch.manual_seed(seed)
    model = getattr(transformers, architecture)(config)
    vectors = model.get_input_embeddings().weight.data.normal_(std=0.1)
    for groups, noise in ((GROUPS, 0.3), (PROBE_PAIRS, 0.4)):
        for group, direction in zip(groups, torch.linalg.qr(torch.randn(SIZE, SIZE)).Q, strict=False):
            for word in group.split():
                vectors[vocabulary[word]] = 4 * direction + noise * torch.randn(SIZE)
    model.save_pretrained(folder)


def write_sentence_encoder(folder, seed, prompts=None):
    write_bert(folder, "BertModel", seed, initializer_range=0.04)
    modules = {"": "Transformer", "1_Pooling": "Pooling"}
    (folder / "1_Pooling").mkdir()
    pooling = {"word_embedding_dimension": SIZE, "pooling_mode_mean_tokens": True}
    if prompts:
        modules |= {"2_Dense": "Dense", "3_Normalize": "Normalize"}
        pooling |= {"pooling_mode_max_tokens": True, "include_prompt": False}
        write_json(folder / "config_sentence_transformers.json", {"prompts": prompts})
        write_json(folder / "sentence_bert_config.json", {"max_seq_length": 24, "do_lower_case": True})
        (folder / "2_Dense").mkdir()
        dense = {"in_features": 2 * SIZE, "out_features": 12, "activation_function": "torch.nn.modules.activation.Tanh"}
        write_json(folder / "2_Dense" / "config.json", dense)
        weights = {f"linear.{name}": tensor for name, tensor in torch.nn.Linear(2 * SIZE, 12).state_dict().items()}
        save_file(weights, folder / "2_Dense" / "model.safetensors")
    write_json(folder / "1_Pooling" / "config.json", pooling)
    entries = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (path, kind) in enumerate(modules.items())
    ]
    write_json(folder / "modules.json", entries)


def check_rounding_is_safe(folder):
    """The recipe of an unsaved checkpoint is rounded at load, and every CPU must round it the same way."""
    numbers = []
    with mock.patch("hf_hierzs.matchers.probes.round", lambda x, n: numbers.append(x) or round(x, n), create=True):
        pipeline(TASK, model=folder)
    assert numbers
    assert all(abs(number * 1000 % 1 - 0.5) > 0.1 for number in numbers), numbers


def write_models():
    def save(name, classify):
        classify.save_pretrained(f"models/{name}")

    def build(model, **arguments):
        return pipeline(TASK, model=model, taxonomy=TAXONOMY, dtype="float32", **arguments)

    def train(name, trainer, model, config):
        trainer = trainer(model, config, taxonomy=TAXONOMY, train_dataset=EXAMPLES, eval_dataset=EXAMPLES)
        trainer.train()
        trainer.save_model(f"models/{name}")

    plain, pile = build("plain"), [row["text"] for row in EXAMPLES]
    shuffled = [row | {"labels": other["labels"]} for row, other in zip(EXAMPLES, EXAMPLES[::-1], strict=True)]
    save("names-only", plain)
    save("arguments", build("plain", exclude="pizza", threshold=0.3, hypothesis_template="good {}", decoding="flat"))
    save("prompts-and-dense", build("scratch/prompts"))
    save("examples", fit(plain, train=EXAMPLES[:12] + EXAMPLES[15:27] + EXAMPLES[:6]))
    save("unlabelled", fit(plain, unlabeled=pile * 4))
    save("target-reached", fit(plain, train=EXAMPLES[::4], validation=EXAMPLES * 2, target_precision=0.7))
    save("target-not-reached", fit(plain, validation=shuffled, target_precision=0.99))
    save("cross-encoder", build("scratch/nli"))
    save("one-output", fit(build("scratch/ranker"), validation=EXAMPLES))
    save("reranked-by-cross-encoder", build("plain", reranker="scratch/nli", shortlist=3))
    save("reranked-by-embedding", build("plain", reranker="models/unlabelled", shortlist=3))
    quiet = {"output_dir": "scratch/run", "save_strategy": "no"}
    train("trained-flat", HierarchyTrainer, "plain", HierarchyConfig(**quiet, **FLAT_TRAINING))
    train("trained-rlhr", RLHRTrainer, "plain", RLHRConfig(**quiet, **TRAINING))
    train("trained-cross-encoder", RLHRTrainer, "scratch/nli", RLHRConfig(**quiet, **TRAINING))
    for kind in ("cnn", "cnn-lwan", "zagcnn", "xml-cnn", "han", "transformer"):
        options = {} if kind == "transformer" else {"width": 4, "dropout": 0.1}
        if kind == "xml-cnn":
            options["features"] = 16
        steps = TRAINING | {"max_steps": 30, "learning_rate": 1e-2}
        config = HierarchyConfig(architecture=kind, matcher_options=options, **quiet, **steps)
        train(kind, HierarchyTrainer, "plain", config)
    for card in Path("models").glob("*/README.md"):
        if card.parent.name not in ("names-only", "trained-flat"):
            card.unlink()


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda number: round(float(number), 5))


def write_results(folder):
    """Write the fingerprints on the first line, and then one result a line."""
    classify = pipeline(TASK, model=folder, **EXACT)
    lines = [{"default": pipeline(TASK, model=folder).fingerprint, "exact": classify.fingerprint}]
    for call, arguments in CALLS.items():
        try:
            results = classify(texts_of(call), **arguments)
        except ValueError as error:
            print(f"{folder.name} refuses {call}: {error}")
            continue
        for result in results:
            del result["sequence"]
            lines.append({"call": call, **rounded(result)})
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    folder.with_suffix(".jsonl").write_text(text)


def write_partial_output(name, *flags):
    command = ["classify", "rows.csv", "--device", "cpu", *flags, "--output"]
    assert main([*command, f"partial/{name}.finished.jsonl"]) == 0
    append = Journal.append

    def append_and_stop(journal, records):
        append(journal, records)
        raise KeyboardInterrupt

    with mock.patch.object(Journal, "append", append_and_stop):
        assert main([*command, f"partial/{name}.jsonl"]) == 130


def write_trainer_checkpoint(name, trainer, model, config, options):
    config = config(output_dir=f"runs/{name}", save_strategy="steps", save_steps=2, tune_thresholds=False, **options)
    trainer = trainer(model, config, taxonomy=TAXONOMY, train_dataset=EXAMPLES)
    trainer.train()
    results = pipeline(TASK, model=trainer.model, **EXACT)(texts_of("short"))
    write_json(f"runs/{name}.json", rounded([result["all_scores"] for result in results]))
    shutil.rmtree(f"runs/{name}/checkpoint-4")
    for card in Path("runs").rglob("README.md"):
        card.unlink()


def write_all():
    FIXTURES.mkdir()
    os.chdir(FIXTURES)
    os.environ["HIERZS_NO_CACHE"] = "1"
    warnings.simplefilter("ignore")
    for seed in range(100):
        shutil.rmtree("plain", ignore_errors=True)
        write_sentence_encoder(Path("plain"), seed)
        with suppress(AssertionError):
            check_rounding_is_safe("plain")
            break
    write_sentence_encoder(Path("scratch/prompts"), 1, {"query": "About this: ", "document": "example: "})
    classes = {"id2label": dict(enumerate(["entailment", "neutral", "contradiction"]))}
    write_bert("scratch/nli", "BertForSequenceClassification", 2, initializer_range=0.5, **classes)
    write_bert("scratch/ranker", "BertForSequenceClassification", 3, initializer_range=0.5, num_labels=1)
    Taxonomy.load(TAXONOMY).save("taxonomy.json")

    write_models()
    for folder in sorted(Path("models").iterdir()):
        write_results(folder)

    # The first chunk has 16 rows, so every kind of text comes after the interruption.
    pd.DataFrame({"text": [row["text"] for row in EXAMPLES[:16]] + list(TEXTS.values())}).to_csv("rows.csv")
    Path("partial").mkdir()
    unsaved = ["--model", "plain", "--taxonomy", "taxonomy.json"]
    write_partial_output("saved", "--model", "models/examples", "--dtype", "float32")
    write_partial_output("unsaved", *unsaved, "--dtype", "float32")
    write_partial_output("unsaved-default", *unsaved, "--return-all-scores")

    pd.DataFrame([{"text": row["text"], "labels": row["labels"][0]} for row in EXAMPLES]).to_csv(
        "gold.csv", index=False
    )
    assert main(["report", "gold.csv", *unsaved, "--dtype", "float32", "--output", "report.html"]) == 0

    write_trainer_checkpoint("flat", HierarchyTrainer, "plain", HierarchyConfig, FLAT_TRAINING)
    write_trainer_checkpoint("rlhr", RLHRTrainer, "models/cross-encoder", RLHRConfig, TRAINING)
    shutil.rmtree("scratch")


if __name__ == "__main__":
    write_all()
