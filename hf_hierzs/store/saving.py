"""Putting a model and its card into a folder without harming what else is there. Everything saves through `save`."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

from ..files.atomic import StrPath, check_writable
from ..files.outputs import content_hash, writing_folder
from ..taxonomy import Taxonomy
from .card import CARD, card_text, is_our_card
from .saved_model import CONFIG, OPTIONAL_ENTRIES, TAXONOMY, SavedModel

# Transformers would load an adapter that lay beside the model in the model's place.
ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors", "adapter_model.bin")


def save(model: SavedModel, folder: StrPath, *, writer: str = "model", **card_options: Any) -> None:
    """Save into `folder`, keeping whatever else is in it. An interruption leaves a previous model whole.

    A model of another taxonomy or `writer`, or one that was edited, is set aside. `card_options` are `card_text`'s.
    """
    model.check_finite()
    target = Path(folder)
    saved = _saved_in(target)
    outdated = [name for name, key in OPTIONAL_ENTRIES.items() if saved.get(key)]
    with writing_folder(folder, _writer(writer, model), [*outdated, *ADAPTER_FILES], last=CONFIG) as staging:
        try:
            model.write(staging)
        except Exception as error:  # safetensors and tokenizers report a full disk with exceptions of their own
            raise OSError(f"Could not save the model in {folder} ({error}). Nothing there was changed.") from error
        if _may_write_card(target):
            (staging / CARD).write_text(card_text(model, **card_options), encoding="utf-8")
        _check_namesakes(target, staging)


def save_card(model: SavedModel, folder: StrPath, *, writer: str = "model", **card_options: Any) -> None:
    """Write only the card into `folder`."""
    if _may_write_card(Path(folder)):
        with writing_folder(folder, _writer(writer, model)) as staging:
            (staging / CARD).write_text(card_text(model, **card_options), encoding="utf-8")


def check_free(folder: StrPath, taxonomy: Taxonomy | None) -> None:
    """Raise an OSError now if a command could not save its model later. `taxonomy` is None while it is unknown."""
    check_writable(folder, folder=True)
    with tempfile.TemporaryDirectory() as staging:
        for name in (CONFIG, TAXONOMY):
            Path(staging, name).touch()
        if taxonomy is not None:
            taxonomy.save(Path(staging, TAXONOMY), writer=None)
        _check_namesakes(Path(folder), Path(staging))


def _writer(writer: str, model: SavedModel) -> str:
    kind = "distilled" if "student" in model.options else "plain"
    return f"{writer} {kind} {model.taxonomy and model.taxonomy.fingerprint}"


def _may_write_card(folder: Path) -> bool:
    readme = folder / CARD
    if readme.exists() and not is_our_card(readme):
        warnings.warn(f"{readme} is not a card of this package, so it is kept and none is written.", stacklevel=2)
        return False
    return True


def _check_namesakes(target: Path, staging: Path) -> None:
    """Refuse to move what only shares a name with a model's file, such as the `config.json` of a user's project."""
    saved = _saved_in(target)
    foreign = [name for name, key in OPTIONAL_ENTRIES.items() if not saved.get(key)]
    if "model_type" not in _config_in(target):
        foreign.append(CONFIG)
    for name in foreign:
        old, new = target / name, staging / name
        if old.exists() and new.exists() and content_hash(old) != content_hash(new):
            raise FileExistsError(f"Saving would replace {old}. Give the model a folder of its own.")


def _saved_in(folder: Path) -> dict[str, Any]:
    """Return what the config says of the model that was saved in `folder`; nothing if none was."""
    saved = _config_in(folder).get("hierzs")
    return saved if isinstance(saved, dict) else {}


def _config_in(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CONFIG).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
