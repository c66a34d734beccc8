"""The saved form of a model: safetensors and JSON, with no pickle and no training text."""

import copy
import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers.dynamic_module_utils import custom_object_save

from ..taxonomy import Taxonomy
from .saved_settings import Settings

FORMAT_VERSION = 3
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
TAXONOMY = "taxonomy.json"
LEARNED = "learned_taxonomy.json"
INDEX = "coding_index.json"
RERANKER = "reranker"
# The option, and the prefix of the weights, of what `fit` has learned
HEAD = "fitted_head"
# The key in the config under which training stages and results travel with the model
RECORD = "hierzs_record"
# For each entry that only some models have, the key in the config that says so.
OPTIONAL_ENTRIES = {
    TAXONOMY: "has_taxonomy",
    LEARNED: "has_learned_taxonomy",
    INDEX: "has_index",
    RERANKER: "has_reranker",
}


@dataclass(frozen=True)
class SavedModel:
    """All that is written of a matcher. `has_fixed_labels` and `tags` are only for the card.

    `model_with_code` is a backbone that came with code of its own, which is saved beside it.
    """

    kind: str
    config: Any
    tokenizer: Any
    weights: dict[str, torch.Tensor]
    options: dict[str, Any]
    settings: Settings
    taxonomy: Taxonomy | None
    learned: Taxonomy | None
    reranker: "SavedModel | None"
    has_fixed_labels: bool = False
    tags: tuple[str, ...] = ()
    model_with_code: Any = None

    def check_finite(self) -> None:
        """Raise a ValueError if the model could only give NaN, so that it never replaces a good one."""
        for name, tensor in self.weights.items():
            if not tensor.isfinite().all():
                raise ValueError(
                    f"The weights {name} are not finite, so the model was not saved. Fit or train it again, with "
                    'dtype="float32" or a lower learning rate.'
                )
        if self.reranker is not None:
            self.reranker.check_finite()

    def write(self, folder: Path) -> None:
        """Write the model's files into `folder`."""
        folder.mkdir(exist_ok=True)
        # Cloning unties shared weights, so that the file has exactly the keys of `state_dict()`.
        weights = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in self.weights.items()}
        save_file(weights, folder / WEIGHTS, metadata={"format": "pt"})
        self.tokenizer.save_pretrained(folder)
        if self.taxonomy is not None:
            self.taxonomy.save(folder / TAXONOMY)
        if self.learned is not None:
            self.learned.save(folder / LEARNED)
        if self.settings.index:
            pairs = ",\n".join(json.dumps(pair, ensure_ascii=False) for pair in self.settings.index)
            (folder / INDEX).write_text(f"[\n{pairs}\n]\n", encoding="utf-8")
        if self.reranker is not None:
            self.reranker.write(folder / RERANKER)
        config = copy.deepcopy(self.config)
        config.hierzs = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "options": self.options,
            "settings": asdict(self.settings.updated(index=())),
            **{key: (folder / name).exists() for name, key in OPTIONAL_ENTRIES.items()},
        }
        if self.model_with_code is not None:
            custom_object_save(self.model_with_code, folder, config)
        config.save_pretrained(folder)
        # safetensors writes for the owner alone, which a server running as another user could not read.
        shutil.copymode(folder / CONFIG, folder / WEIGHTS)
