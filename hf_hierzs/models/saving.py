"""Putting a model and its card into a folder without harming what else is there. Everything saves through `save`."""

import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..files.atomic import check_writable, remove_scratch_folders, replacing_folder, restore_folder, scratch_folder
from ..taxonomy import Taxonomy
from .card import CARD, card_text, is_our_card
from .saved_model import CONFIG, OPTIONAL_ENTRIES, RERANKER, TAXONOMY, SavedModel


def save(model: SavedModel, folder: Any, **card_options: Any) -> None:
    """Save into `folder`, keeping whatever else is in it. An interruption leaves a previous model whole.

    `card_options` are those of `card_text`.
    """
    model.check_finite()
    target = Path(folder).resolve()
    restore_folder(target)
    remove_scratch_folders(target)
    outdated = _optional_entries(target)

    def fill(staging: Path) -> None:
        try:
            model.write(staging)
        except Exception as error:  # safetensors and tokenizers report a full disk with exceptions of their own
            raise OSError(f"Could not save the model in {folder} ({error}). Nothing there was changed.") from error
        if _may_write_card(target):
            (staging / CARD).write_text(card_text(model, **card_options), encoding="utf-8")
        _check_nothing_is_lost(target, os.listdir(staging), model.taxonomy)

    if (target / CONFIG).exists() and _can_swap(target):
        with replacing_folder(target) as staging:
            fill(staging)
            _carry_over(target, staging, outdated)
        return
    if not target.is_dir():
        check_writable(target, folder=True)
        target.mkdir(parents=True, exist_ok=True)
    with scratch_folder(target) as staging:
        fill(staging)
        _move_in(staging, target, outdated)


def save_card(model: SavedModel, folder: Any, **card_options: Any) -> None:
    """Write only the card into `folder`."""
    if _may_write_card(Path(folder)):
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, CARD).write_text(card_text(model, **card_options), encoding="utf-8")


def check_free(folder: Any, taxonomy: Taxonomy | None) -> None:
    """Raise an OSError now if a command could not save its model later. `taxonomy` is None while it is unknown.

    In a folder that holds no saved model, this spares even what `save` may replace, such as a plain Transformers model.
    """
    check_writable(folder, folder=True)
    target = Path(folder)
    if not _saved_in(target):
        for name in (CONFIG, TAXONOMY, RERANKER):
            if (target / name).exists():
                raise _would_replace(target / name)
    elif taxonomy is not None:
        _check_nothing_is_lost(target, [TAXONOMY], taxonomy)


def _may_write_card(folder: Path) -> bool:
    readme = folder / CARD
    if readme.exists() and not is_our_card(readme):
        warnings.warn(f"{readme} is not a card of this package, so it is kept and none is written.", stacklevel=2)
        return False
    return True


def _can_swap(folder: Path) -> bool:
    is_in_use = Path.cwd().is_relative_to(folder) or os.path.ismount(folder)
    return not is_in_use and os.access(folder.parent, os.W_OK)


def _move_in(staging: Path, target: Path, outdated: set[str]) -> None:
    """Move a model's entries in one by one. The config goes last, because it makes the folder a model."""
    names = sorted(os.listdir(staging), key=lambda name: name == CONFIG)
    for name in names:
        if (staging / name).is_dir():
            shutil.rmtree(target / name, ignore_errors=True)
        os.replace(staging / name, target / name)
    for name in outdated.difference(names):
        if (target / name).exists():
            os.replace(target / name, staging / name)


def _carry_over(old: Path, new: Path, outdated: set[str]) -> None:
    """Give `new` the entries of `old` that it lacks, such as checkpoints, without copying their contents."""
    for entry in old.iterdir():
        place = new / entry.name
        if place.exists() or entry.name in outdated:
            continue
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, place, symlinks=True, copy_function=_link)
        else:
            _link(entry, place)


def _link(source: Any, place: Any) -> None:
    try:
        os.link(source, place, follow_symlinks=False)
    except (OSError, NotImplementedError):
        shutil.copy2(source, place, follow_symlinks=False)


def _check_nothing_is_lost(target: Path, names: Iterable[str], taxonomy: Taxonomy | None) -> None:
    """Refuse to replace what only shares a name with a model's file. What an interrupted save left may go."""
    may_go = {
        CONFIG: lambda: "model_type" in _config_in(target),
        TAXONOMY: lambda: taxonomy is not None and _is_saved_as(taxonomy, target / TAXONOMY),
        RERANKER: lambda: _is_bare_model(target / RERANKER),
    }
    for name in sorted((may_go.keys() & names) - _optional_entries(target)):
        if (target / name).exists() and not may_go[name]():
            raise _would_replace(target / name)


def _is_bare_model(folder: Path) -> bool:
    """Say whether `folder` is as a reranker is written. A model that a user saved there has a card as well."""
    return bool(_saved_in(folder)) and all(
        entry.name != TAXONOMY and entry.suffix in (".json", ".safetensors") for entry in folder.iterdir()
    )


def _is_saved_as(taxonomy: Taxonomy, file: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        taxonomy.save(Path(folder, TAXONOMY))
        return file.is_file() and file.read_bytes() == Path(folder, TAXONOMY).read_bytes()


def _would_replace(file: Path) -> FileExistsError:
    return FileExistsError(f"Saving would replace {file}. Give the model a folder of its own.")


def _optional_entries(folder: Path) -> set[str]:
    """Return the optional entries that belong to the model saved in `folder`."""
    saved = _saved_in(folder)
    return {name for name, key in OPTIONAL_ENTRIES.items() if saved.get(key)}


def _saved_in(folder: Path) -> dict[str, Any]:
    """Return what the config says of the model that was saved in `folder`; nothing if none was."""
    saved = _config_in(folder).get("hierzs")
    return saved if isinstance(saved, dict) else {}


def _config_in(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CONFIG).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
