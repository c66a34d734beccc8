"""A model's files, in a folder or on the Hub, or a model that is already loaded."""

import json
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoTokenizer, PreTrainedModel
from transformers.utils import cached_file, logging

HUB_ARGUMENTS = ("revision", "token", "cache_dir", "local_files_only", "force_download", "proxies", "subfolder")


def check_folder(name: str, subfolder: str = "") -> None:
    """Refuse a name that can only be a path and holds no model, before the Hub takes it for a malformed id."""
    if os.path.isdir(name):
        if not os.path.isfile(os.path.join(name, subfolder, "config.json")):
            raise FileNotFoundError(f"The folder {os.path.join(name, subfolder)} is no model: it has no config.json.")
    elif name.startswith((".", "~")) or os.path.isabs(name) or os.path.isfile(name) or name.count("/") > 1:
        raise FileNotFoundError(f"There is no model folder {name}. Give a folder or a Hub id.")


class Checkpoint:
    """Fetches the parts of one model, each with the same Hub arguments."""

    def __init__(
        self, source: Any, tokenizer: Any = None, config: Any = None, trust_remote_code: Any = None, **hub: Any
    ) -> None:
        if not isinstance(source, str | os.PathLike | PreTrainedModel):
            raise TypeError(f"A model is a Hub id, a folder or a Transformers model, not a {type(source).__name__}.")
        self.model = source if isinstance(source, PreTrainedModel) else None
        self.name = str(source) if self.model is None else self.model.name_or_path
        self.hub = {name: value for name, value in hub.items() if value is not None}
        self.trust_remote_code = bool(trust_remote_code)
        self._tokenizer = tokenizer
        self.config = self.model.config if self.model is not None else config or self._load_config()

    def _load_config(self) -> Any:
        check_folder(self.name, self.hub.get("subfolder", ""))
        try:
            return AutoConfig.from_pretrained(self.name, trust_remote_code=self.trust_remote_code, **self.hub)
        except (OSError, ValueError) as error:
            raise OSError(
                f"Could not load the model {self.name!r}. Give a folder that holds a config.json, or a Hub id; the "
                f"first use of one needs the network. ({str(error).strip().splitlines()[0]})"
            ) from error

    @property
    def hub_id(self) -> str | None:
        """The name, unless it is a local path, which has no place in a saved model."""
        return self.name if self.name and not Path(self.name).exists() else None

    @cached_property
    def tokenizer(self) -> Any:
        if self._tokenizer is not None and not isinstance(self._tokenizer, str | Path):
            return self._tokenizer
        if not (self._tokenizer or self.name):
            raise ValueError("This model was not loaded from a checkpoint, so pass its tokenizer as `tokenizer=`.")
        source, hub = (self._tokenizer, {}) if self._tokenizer else (self.name, self.hub)
        try:
            tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=self.trust_remote_code, **hub)
        except Exception as error:  # the tokenizers library raises bare exceptions
            raise OSError(f"Could not load the tokenizer of {str(source)!r}: {error!r}") from error
        # Without its files Transformers makes a blank tokenizer, to which every word is the unknown one.
        if tokenizer.vocab_size < 100 and len(tokenizer.get_vocab().keys() - set(tokenizer.all_special_tokens)) < 2:
            raise FileNotFoundError(
                f"The model {str(source)!r} lacks its tokenizer's files, such as tokenizer.json. Save the tokenizer "
                "beside the weights, or copy or download the model again."
            )
        return tokenizer

    def file(self, name: str) -> Path | None:
        """Return a local path to one of the checkpoint's files, or None if it has no such file."""
        if not self.name or ".." in Path(name).parts or Path(name).is_absolute():
            return None
        found = cached_file(self.name, name, _raise_exceptions_for_missing_entries=False, **self.hub)
        return Path(found) if found else None

    def require(self, name: str) -> Path:
        if (path := self.file(name)) is None:
            raise FileNotFoundError(f"The model {self.name!r} lacks its file {name}. Copy or download it again.")
        return path

    def json(self, name: str) -> Any:
        path = self.file(name)
        return json.loads(path.read_text(encoding="utf-8")) if path else {}

    def backbone(self, auto_class: Any, **overrides: Any) -> tuple[PreTrainedModel, set[str]]:
        """Return the model in float32, and the names of the weights that the checkpoint lacked."""
        if self.model is not None and not overrides:
            return self.model, set()
        options = {"dtype": torch.float32, "trust_remote_code": self.trust_remote_code, **self.hub, **overrides}
        try:
            with _quietly():
                model, report = auto_class.from_pretrained(self.name, output_loading_info=True, **options)
        except (SafetensorError, pickle.UnpicklingError, RuntimeError) as error:
            raise ValueError(f"Could not load the weights of {self.name!r}, which may be damaged: {error}") from error
        return model, set(report["missing_keys"])

    def encoder(self, auto_class: Any) -> PreTrainedModel:
        """Return the model without any head, refusing one that lacks weights it needs."""
        model, missing = self.backbone(auto_class)
        if needed := {name for name in missing if not name.startswith("pooler.")}:
            raise ValueError(f"The model {self.name!r} has no weights for {min(needed)}. Choose another checkpoint.")
        # The pooler is never used, but random weights would give each load another fingerprint.
        for name in missing:
            model.get_parameter(name).data.zero_()
        return model.base_model


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back Transformers' table of missing weights: the callers judge those themselves."""
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
