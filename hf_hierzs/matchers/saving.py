"""The saved form of a model: safetensors and JSON."""

from __future__ import annotations

import copy
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors.torch import save_file

from ..files.atomic import check_writable, replacing_folder

if TYPE_CHECKING:
    from ..taxonomy import Taxonomy
    from .base import Matcher

FORMAT_VERSION = 1
CONFIG, WEIGHTS, TAXONOMY, LEARNED, RERANKER = (
    "config.json",
    "model.safetensors",
    "taxonomy.json",
    "learned_taxonomy.json",
    "reranker",
)


def save(matcher: Matcher, folder: Any, add_files: Callable[[Path], Any] = lambda folder: None) -> None:
    """Save into `folder`, keeping whatever else is in it. An interruption leaves a previous model whole."""
    target = Path(folder).resolve()
    outdated = _companions(target)

    def fill(staging: Path) -> None:
        _write(matcher, staging)
        add_files(staging)
        _check_nothing_is_lost(target, os.listdir(staging), matcher.taxonomy)

    can_swap = not (Path.cwd().is_relative_to(target) or os.path.ismount(target)) and os.access(target.parent, os.W_OK)
    if can_swap and (target / CONFIG).exists():
        with replacing_folder(target) as staging:
            fill(staging)
            _carry_over(target, staging, outdated)
        return
    # Without a previous model there is nothing to lose, and the config, moved in last, makes the folder a model.
    if not target.is_dir():
        check_writable(target, folder=True)
        target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".tmp-") as name:
        fill(Path(name))
        for entry in sorted(Path(name).iterdir(), key=lambda entry: entry.name == CONFIG):
            shutil.rmtree(target / entry.name, ignore_errors=True)
            os.replace(entry, target / entry.name)
            outdated.discard(entry.name)
        for leftover in outdated:
            if (target / leftover).exists():
                os.replace(target / leftover, Path(name, leftover))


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


def _check_nothing_is_lost(target: Path, names: Iterable[str], taxonomy: Taxonomy | None) -> None:
    """Refuse to replace what only shares a name with a model's file. What an interrupted save left may go."""
    may_go = {
        CONFIG: lambda: "model_type" in _config_in(target),
        TAXONOMY: lambda: taxonomy is not None and _is_saved_as(taxonomy, target / TAXONOMY),
        RERANKER: lambda: _is_bare_model(target / RERANKER),
    }
    for name in sorted((may_go.keys() & names) - _companions(target)):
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


def _companions(folder: Path) -> set[str]:
    """Return the optional entries that belong to the model saved in `folder`."""
    saved = _saved_in(folder)
    flags = {TAXONOMY: "has_taxonomy", LEARNED: "has_learned_taxonomy", RERANKER: "has_reranker"}
    return {name for name, flag in flags.items() if saved.get(flag)}


def _would_replace(file: Path) -> FileExistsError:
    return FileExistsError(f"Saving would replace {file}. Give the model a folder of its own.")


def _config_in(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / CONFIG).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _saved_in(folder: Path) -> dict[str, Any]:
    """Return what the config says of the model that was saved in `folder`; nothing if none was."""
    saved = _config_in(folder).get("hierzs")
    return saved if isinstance(saved, dict) else {}


def _write(matcher: Matcher, folder: Path) -> None:
    taxonomy, reranker = matcher.taxonomy, matcher.reranker
    folder.mkdir(exist_ok=True)
    # Cloning unties shared weights, so that the file has exactly the keys of `state_dict()`.
    weights = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in matcher.state_dict().items()}
    save_file(weights, folder / WEIGHTS, metadata={"format": "pt"})
    matcher.tokenizer.save_pretrained(folder)
    for name, labels in ((TAXONOMY, taxonomy), (LEARNED, matcher.learned)):
        if labels is not None:
            labels.save(folder / name)
    if reranker is not None:
        _write(reranker.viewed_with(reranker.settings, None, None), folder / RERANKER)
    config = copy.deepcopy(matcher.config)
    config.hierzs = {
        "format_version": FORMAT_VERSION,
        "kind": matcher.kind,
        "options": matcher.options,
        "settings": asdict(matcher.settings.updated(max_length=matcher.max_length)),
        "has_taxonomy": taxonomy is not None,
        "has_learned_taxonomy": matcher.learned is not None,
        "has_reranker": reranker is not None,
    }
    config.save_pretrained(folder)
    # safetensors writes for the owner alone, which a server running as another user could not read.
    shutil.copymode(folder / CONFIG, folder / WEIGHTS)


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
