"""A Transformers model's config, tokenizer and weights: from a folder, from the Hub, or already loaded."""

import copy
import os
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer, PreTrainedModel
from transformers.dynamic_module_utils import get_class_from_dynamic_module
from transformers.utils import logging

from . import lora
from .checkpoint_files import HUB_ARGUMENTS, CheckpointFiles, check_path, folder_hint
from .sentence_modules import MODULES, check_first_module

# The arguments of `from_pretrained` that choose which weights are read, or how attention is computed.
WEIGHT_ARGUMENTS = ("attn_implementation", "use_safetensors", "variant", "weights_only", "low_cpu_mem_usage")
LOADING_ARGUMENTS = ("trust_remote_code", "code_revision", *HUB_ARGUMENTS, *WEIGHT_ARGUMENTS)
# Encoder-decoders whose encoder alone serves as a sentence encoder, as in Sentence-T5 and GTR.
T5_TYPES = ("t5", "mt5", "umt5")


def _config_error(files: CheckpointFiles, error: Exception) -> Exception:
    """Return an error that names the cause for which Transformers could not read a config."""
    try:
        check_first_module(files)
        config = files.json("config.json")
    except OSError:
        config = {}  # the Hub does not have the model, or is away
    if config.get("auto_map") and "trust_remote_code" in str(error):
        return ValueError(
            f"The model {files.name!r} runs code of its own. Read that code, and if you trust it, load the model in "
            "Python with trust_remote_code=True."
        )
    if not files.is_on_hub and not config:
        if files.file(lora.ADAPTER_CONFIG):
            lora.import_peft(files.name)
        folder = Path(files.name, files.hub.get("subfolder", ""))
        return FileNotFoundError(f"The folder {folder} is no model: it has no config.json.")
    cause = str(error).strip().splitlines()[0]
    if config:
        return OSError(f"Transformers cannot read the config.json of the model {files.name!r}. ({cause})")
    return OSError(
        f"Could not load the model {files.name!r}. Give a folder that holds a config.json, or a Hub id; the first use "
        f"of one needs the network.{folder_hint(files.name)} ({cause})"
    )


class Checkpoint:
    """The parts of one model. `options` are any of `LOADING_ARGUMENTS`.

    For a PEFT adapter, `files` are those of its base model. `module_files` say how sentence-transformers runs the
    model, and `prompts` replace the ones named there.
    """

    def __init__(
        self,
        source: Any,
        tokenizer: Any = None,
        config: Any = None,
        prompts: Mapping[str, str] | None = None,
        module_files: CheckpointFiles | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(source, str | os.PathLike | PreTrainedModel):
            raise TypeError(
                "A model is a Hub id, a folder, or a model of Transformers, sentence-transformers or PEFT, not a "
                f"{type(source).__name__}."
            )
        self.model = source if isinstance(source, PreTrainedModel) else None
        self.name = str(source) if self.model is None else self.model.name_or_path
        self.prompts = prompts
        self.code: dict[str, Any] = {"trust_remote_code": bool(options.get("trust_remote_code"))}
        self.code_revision = options.get("code_revision")
        self.weight_options = {key: options[key] for key in WEIGHT_ARGUMENTS if key in options}
        self._tokenizer = tokenizer

        self.files = CheckpointFiles(self.name, **{key: options.get(key) for key in HUB_ARGUMENTS})
        self.adapter: CheckpointFiles | None = None
        if self.model is None and (base := _base_of_adapter(self.files)):
            self.adapter = self.files
            self.files = base
        self.module_files = module_files or self._files_with(MODULES)
        self.config = self._read_config(config)
        if getattr(self.config, "quantization_config", None):
            raise ValueError(f"The model {self.name!r} is quantized, which is not supported. Use its full weights.")

    def _read_config(self, given: Any) -> Any:
        if self.model is not None:
            return self.model.config
        if given is not None:
            return copy.deepcopy(given)
        files = self.files
        check_path(files.name)
        try:
            return AutoConfig.from_pretrained(files.name, code_revision=self.code_revision, **self.code, **files.hub)
        except (OSError, ValueError) as error:
            raise _config_error(files, error) from error

    @property
    def hub_id(self) -> str | None:
        """The name, unless it is a local path, which has no place in a saved model."""
        return self.name if self.name and not Path(self.name).exists() else None

    @property
    def saved(self) -> dict[str, Any] | None:
        """What this package wrote into the config. A config that was given in its place may lack it."""
        if self.model is not None:
            return getattr(self.config, "hierzs", None)
        return self.files.json("config.json").get("hierzs")

    def _files_with(self, name: str) -> CheckpointFiles:
        return self.adapter if self.adapter is not None and self.adapter.file(name) else self.files

    @cached_property
    def tokenizer(self) -> Any:
        if self._tokenizer is not None:
            return self._given_tokenizer()
        if not self.name:
            raise ValueError("This model was not loaded from a checkpoint, so pass its tokenizer as `tokenizer=`.")
        files = self._files_with("tokenizer_config.json")
        return load_tokenizer(files.name, code_revision=self.code_revision, **self.code, **files.hub)

    def _given_tokenizer(self) -> Any:
        tokenizer = load_tokenizer(self._tokenizer, **self.code, **self.files.access)
        size = getattr(self.config, "vocab_size", None)
        if self.model is None and size is not None and len(tokenizer) > size:
            raise ValueError(
                f"The tokenizer given has {len(tokenizer):,} tokens, and the model {self.name!r} has {size:,}. Leave "
                "the tokenizer out to use the model's own."
            )
        return tokenizer

    def backbone(self, auto_class: Any, labels: Mapping[int, str] | None = None) -> tuple[PreTrainedModel, set[str]]:
        """Return the model, and the names of the weights that the checkpoint lacked.

        With `labels` its head has those classes. Weights from files are float32.
        """
        if self.model is not None and labels is None:
            return self.model, set()
        config = copy.deepcopy(self.config)
        if labels is not None:
            config.id2label = dict(labels)
            config.label2id = {name: i for i, name in labels.items()}
        if self.model is not None:
            return self._with_new_head(self.model, auto_class, config)

        options = {"code_revision": self.code_revision, **self.code, **self.files.hub, **self.weight_options}
        try:
            with _quietly():
                model, report = _auto_class_for(auto_class, config).from_pretrained(
                    self.files.name,
                    config=config,
                    dtype=torch.float32,
                    ignore_mismatched_sizes=labels is not None,
                    output_loading_info=True,
                    use_kernels=False,  # on a GPU they would be fetched from the Hub, and again for training
                    **options,
                )
        except (SafetensorError, pickle.UnpicklingError, RuntimeError) as error:
            raise ValueError(
                f"Could not load the weights of {self.name!r}, which may be damaged or not fit the config: {error}"
            ) from error
        if self.adapter is not None:
            # Only a head that is kept can be part of what the adapter was trained on.
            lora.apply_adapter(model if labels is None else model.base_model, self.adapter)
        return model, set(report["missing_keys"])

    def _with_new_head(self, old: PreTrainedModel, auto_class: Any, config: Any) -> tuple[PreTrainedModel, set[str]]:
        """Return a model with a head of `auto_class` and the weights that `old` has in memory."""
        if lora.has_adapters(old):
            old = copy.deepcopy(old)
            lora.merge_adapters(old)
        model = self.empty_backbone(auto_class, config)
        body = model.base_model
        lacking = body.load_state_dict(old.base_model.state_dict(), strict=False).missing_keys
        kept = {tensor for name, tensor in body.named_parameters() if name not in lacking}
        return model, {name for name, tensor in model.named_parameters() if tensor not in kept}

    def empty_backbone(self, auto_class: Any, config: Any) -> PreTrainedModel:
        """Return the model that `config` describes, without pretrained weights."""
        options = {"dtype": torch.float32}
        if "attn_implementation" in self.weight_options:
            options["attn_implementation"] = self.weight_options["attn_implementation"]
        own_class = (getattr(config, "auto_map", None) or {}).get(auto_class.__name__)
        if not (own_class and self.code["trust_remote_code"]):
            return _auto_class_for(auto_class, config).from_config(config, trust_remote_code=False, **options)
        # `from_config` would fetch the code without the Hub arguments.
        hub = self.files.hub | {"code_revision": self.code_revision}
        model_class = get_class_from_dynamic_module(own_class, self.files.name, **hub)
        model_class.register_for_auto_class(auto_class)
        return model_class._from_config(config, **options)

    def encoder(self, auto_class: Any) -> PreTrainedModel:
        """Return the model without any head, refusing one that lacks weights it needs."""
        model, missing = self.backbone(auto_class)
        if needed := {name for name in missing if not name.startswith("pooler.")}:
            raise ValueError(f"The model {self.name!r} has no weights for {min(needed)}. Choose another checkpoint.")
        # The pooler is never used, but random weights would give each load another fingerprint.
        for name in missing:
            model.get_parameter(name).data.zero_()
        return model.base_model


def load_tokenizer(source: Any, **options: Any) -> Any:
    """Return the tokenizer for what Transformers' pipelines take: itself, a name, or a name with its arguments."""
    if isinstance(source, tuple):
        source, arguments = source
        options |= arguments
    if not isinstance(source, str | os.PathLike):
        return source
    options = {name: value for name, value in options.items() if value is not None}
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, **options)
    except Exception as error:  # the tokenizers library raises bare exceptions
        raise OSError(f"Could not load the tokenizer of {str(source)!r}: {error!r}") from error
    # Without its files Transformers makes a blank tokenizer, to which every word is the unknown one.
    if tokenizer.vocab_size < 100 and len(tokenizer.get_vocab().keys() - set(tokenizer.all_special_tokens)) < 2:
        raise FileNotFoundError(
            f"The model {str(source)!r} lacks its tokenizer's files, such as tokenizer.json. Save the tokenizer "
            "beside the weights, or copy or download the model again."
        )
    return tokenizer


def _base_of_adapter(files: CheckpointFiles) -> CheckpointFiles | None:
    """Return the files of the base model if `files` hold a PEFT adapter and no model of their own."""
    try:
        adapter = files.json(lora.ADAPTER_CONFIG)
    except OSError:
        return None  # reading the config names the cause
    if not adapter:
        return None
    if not files.is_on_hub and files.file("config.json"):
        if "hierzs" not in files.json("config.json"):
            lora.import_peft(files.name)  # with it, Transformers loads the adapter beside the weights
        return None
    lora.import_peft(files.name)
    if not (base := adapter.get("base_model_name_or_path")):
        raise ValueError(f"The adapter {files.name!r} names no base model. Load the two with PEFT, and pass the model.")
    return CheckpointFiles(base, revision=adapter.get("revision"), **files.access)


def _auto_class_for(auto_class: Any, config: Any) -> Any:
    return AutoModelForTextEncoding if auto_class is AutoModel and config.model_type in T5_TYPES else auto_class


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back Transformers' table of missing weights: the callers judge those themselves."""
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
