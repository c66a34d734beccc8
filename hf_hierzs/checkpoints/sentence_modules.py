"""Reading how sentence-transformers runs a checkpoint, and refusing by name what would be run differently here."""

import warnings
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

import torch
from safetensors.torch import load_file

from .checkpoint_files import CheckpointFiles

MODULES = "modules.json"
MODEL_CONFIG = "config_sentence_transformers.json"
TRANSFORMER_CONFIG = "sentence_bert_config.json"
OLDER_CONFIGS = [
    f"sentence_{name}_config.json" for name in ("roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
]
# The name of each pooling mode in older checkpoints, in the order in which sentence-transformers joins them.
POOLING_MODES = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
# The Transformer module passes these groups of arguments to Transformers. Some arguments change no vector.
PASSED_ON = ("model_args", "model_kwargs", "config_args", "config_kwargs", "tokenizer_args", "processor_kwargs")
HARMLESS = {"trust_remote_code", "add_pooling_layer", "attn_implementation", "dtype", "torch_dtype", "padding_side"}
FIRST_MODULES = {
    "StaticEmbedding": "is a static embedding model (model2vec), with no transformer",
    "Router": "has a Router module, which picks another encoder for each kind of input",
    "Asym": "has a Router module (Asym), which picks another encoder for each kind of input",
}


def has_modules(files: CheckpointFiles) -> bool:
    """Say whether this is a sentence-transformers checkpoint. Guessing would pool a CLS model by its mean."""
    if files.file(MODULES):
        return True
    if files.is_unknown(MODULES):
        raise files.not_cached(MODULES)
    return False


def check_first_module(files: CheckpointFiles, name: str | None = None) -> None:
    """Refuse a checkpoint that does not begin with one Transformers model at its root."""
    name = name or files.name
    modules = files.json(MODULES)
    if not modules:
        if files.json("config.json").get("model_type") == "model2vec":
            raise _refusal(name, FIRST_MODULES["StaticEmbedding"])
        return
    kind = _kind(modules[0])
    if kind != "Transformer":
        raise _refusal(name, FIRST_MODULES.get(kind, f"begins with a {kind} module"))
    if modules[0]["path"].strip("./"):
        raise _refusal(name, f"keeps its transformer in the subfolder {modules[0]['path']}")


def check_cross_encoder(files: CheckpointFiles, name: str) -> None:
    """Refuse a sentence-transformers CrossEncoder that is more than a sequence classifier on text and label."""
    modules = files.json(MODULES)
    model_config = files.json(MODEL_CONFIG) if modules else {}
    if model_config.get("model_type") != "CrossEncoder":
        return
    if len(modules) > 1:
        raise _refusal(name, f"is a CrossEncoder made of modules ({', '.join(map(_kind, modules))})")
    check_first_module(files, name)
    _check_transformer(files.json(TRANSFORMER_CONFIG), name, "sequence-classification", "logits")
    if (model_config.get("prompts") or {}).get(model_config.get("default_prompt_name")):
        raise _refusal(name, "is a CrossEncoder with a default prompt")


def read_modules(
    files: CheckpointFiles, name: str, prompts: Mapping[str, str] | None = None
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """Return a sentence encoder's pooling, prompts and further layers as options, and those layers' weights.

    A checkpoint without modules is pooled by its mean. `prompts` replace the checkpoint's own.
    """
    modules = files.json(MODULES) if has_modules(files) else []
    transformer_config = _optional_config(files, TRANSFORMER_CONFIG, expected=bool(modules))
    if modules and not transformer_config:
        transformer_config = next(filter(None, map(files.json, OLDER_CONFIGS)), {})
    model_config = _optional_config(files, MODEL_CONFIG, expected=bool(modules))
    if (model_type := model_config.get("model_type", "SentenceTransformer")) != "SentenceTransformer":
        raise _refusal(name, f"is a {model_type}, which gives no single dense vector for a text")
    _check_transformer(transformer_config, name, "feature-extraction", "last_hidden_state")

    options: dict[str, Any] = {
        "window": transformer_config.get("max_seq_length"),
        "text_window": transformer_config.get("query_length"),
        "label_window": transformer_config.get("document_length"),
        "lowercase": bool(transformer_config.get("do_lower_case")),
        **_own_prompts(model_config),
        **prompt_options(prompts),
        "pooling": ["mean"],
        "include_prompt": True,
        "layers": [],
    }
    weights: dict[str, torch.Tensor] = {}
    if modules:
        check_first_module(files, name)
        options |= _read_pooling(files, name, modules)
        options["layers"], weights = _read_layers(files, name, modules[2:])
    if model_config.get("truncate_dim"):
        options["truncate_dim"] = model_config["truncate_dim"]
    return options, weights


def prompt_options(prompts: Mapping[str, str] | None) -> dict[str, str]:
    """Return the options that the argument `prompts` sets: texts are queries, and labels are documents."""
    if prompts is None:
        return {}
    names = {"query": "text_prompt", "document": "label_prompt", "passage": "label_prompt"}
    if isinstance(prompts, Mapping) and all(key in names and isinstance(text, str) for key, text in prompts.items()):
        return {names[key]: text for key, text in prompts.items()}
    raise ValueError(
        f'prompts must be a dict such as {{"query": "query: ", "document": "passage: "}}, not {prompts!r}.'
    )


def _own_prompts(model_config: Mapping[str, Any]) -> dict[str, str]:
    """Follow `encode_query` and `encode_document` where a prompt is meant for one of them, and `encode` otherwise."""
    prompts = model_config.get("prompts") or {}
    query = prompts.get("query") or ""
    document = prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or ""
    if query or document:
        return {"text_prompt": query, "label_prompt": document}
    default = prompts.get(model_config.get("default_prompt_name")) or ""
    return {"text_prompt": default, "label_prompt": default}


def _optional_config(files: CheckpointFiles, file: str, expected: bool) -> dict[str, Any]:
    config = files.json(file)
    if expected and not config and files.is_unknown(file):
        warnings.warn(
            f"The cache has no {file} of the model {files.name!r}, and the Hub could not be asked for it. If there is "
            "one, its prompts or limits are left out. Load the model once with a network to be sure.",
            stacklevel=2,
        )
    return config


def _check_transformer(config: Mapping[str, Any], name: str, task: str, output: str) -> None:
    if config.get("transformer_task", task) != task:
        raise _refusal(name, f"runs its transformer for the task {config['transformer_task']}")
    modalities = config.get("modality_config") or {}
    if "message" in modalities:
        raise _refusal(name, "puts each text into a chat template")
    expected = {"method": "forward", "method_output_name": output}
    if modalities and any(modalities.get("text", {}).get(key) != value for key, value in expected.items()):
        raise _refusal(name, f"does not use its transformer's {output} for texts (see modality_config)")
    if config.get("query_expansion"):
        raise _refusal(name, "uses query_expansion")
    processing = config.get("processing_kwargs") or {}
    groups = [processing.get("common"), processing.get("text"), *map(config.get, PASSED_ON)]
    if arguments := {argument for group in groups for argument in group or ()} - HARMLESS:
        raise _refusal(name, f"sets {min(arguments)} in its {TRANSFORMER_CONFIG}")


def _read_pooling(files: CheckpointFiles, name: str, modules: list[dict[str, Any]]) -> dict[str, Any]:
    kinds = [_kind(module) for module in modules]
    if kinds[1:2] != ["Pooling"]:
        raise _refusal(name, f"has no Pooling module right after its transformer ({', '.join(kinds)})")
    config = files.json(_file_of(modules[1], "config.json"), required=True)
    older_modes = [mode for key, mode in POOLING_MODES.items() if config.get(f"pooling_mode_{key}")]
    modes = config.get("pooling_mode") or older_modes or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    if unknown := set(modes) - set(POOLING_MODES.values()):
        raise _refusal(name, f"has the pooling mode {min(unknown)}")
    return {"pooling": modes, "include_prompt": config.get("include_prompt", True)}


def _read_layers(
    files: CheckpointFiles, name: str, modules: list[dict[str, Any]]
) -> tuple[list[dict[str, Any] | None], dict[str, torch.Tensor]]:
    """Return the config of each dense layer, or None for a normalisation, and their weights."""
    layers: list[dict[str, Any] | None] = []
    weights: dict[str, torch.Tensor] = {}
    for module in modules:
        kind = _kind(module)
        if kind == "Dropout":
            continue
        if kind not in ("Dense", "Normalize"):
            raise _refusal(name, f"has a {kind} module after its pooling")
        config = files.json(_file_of(module, "config.json"), required=kind == "Dense")
        features = {config.get("module_input_name"), config.get("module_output_name")}
        if other := features - {None, "sentence_embedding"}:
            raise _refusal(name, f"has a {kind} module for {min(other)}")
        if kind == "Dense":
            weights |= {f"layers.{len(layers)}.{key}": tensor for key, tensor in _weights_of(files, module).items()}
        layers.append(config if kind == "Dense" else None)
    return layers, weights


def _weights_of(files: CheckpointFiles, module: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    safetensors = _file_of(module, "model.safetensors")
    if not files.file(safetensors) and (older := files.file(_file_of(module, "pytorch_model.bin"))):
        return torch.load(older, map_location="cpu", weights_only=True)
    return load_file(files.require(safetensors))


def _file_of(module: Mapping[str, Any], file: str) -> str:
    return str(PurePosixPath(module["path"], file))


def _kind(module: Mapping[str, Any]) -> str:
    """Return the class name of one of the library's modules. Any other keeps its full name, and so is unknown."""
    is_built_in = module["type"].startswith("sentence_transformers.")
    return module["type"].rpartition(".")[2] if is_built_in else module["type"]


def _refusal(name: str, cause: str) -> ValueError:
    return ValueError(
        f"The model {name!r} {cause}, and that is not supported. Choose a sentence-embedding model made of a "
        "transformer, pooling and dense layers, or an NLI model."
    )
