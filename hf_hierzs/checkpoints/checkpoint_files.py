"""The files of one model, in a folder or on the Hub."""

import difflib
import json
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from huggingface_hub import _CACHED_NO_EXIST, get_cached_repo_tree, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import CachedRepoTreeNotFoundError
from tqdm import tqdm
from transformers.utils.hub import cached_file, resolve_revision

# How to reach the Hub, which holds for every model, and where in its repository one model is.
ACCESS_ARGUMENTS = ("token", "cache_dir", "local_files_only", "force_download", "proxies")
HUB_ARGUMENTS = (*ACCESS_ARGUMENTS, "revision", "subfolder")
# Every kind of checkpoint has one of these, and they are small.
FIRST_FILES = ["config.json", "adapter_config.json", "modules.json"]


def folder_hint(name: str) -> str:
    """Return a sentence that names the folder which a mistyped `name` may stand for, if there is one."""
    path = Path(name)
    with suppress(OSError):
        folders = [entry.name for entry in path.parent.iterdir() if entry.is_dir()]
        for closest in difflib.get_close_matches(path.name, folders, n=1, cutoff=0.75):
            return f" Did you mean {path.with_name(closest)}?"
    return ""


def check_path(name: str) -> None:
    """Refuse a path that leads to no folder, before the Hub takes it for a malformed id."""
    is_path = name.startswith((".", "~")) or os.path.isabs(name) or os.path.isfile(name) or name.count("/") > 1
    if is_path and not os.path.isdir(name):
        raise FileNotFoundError(f"There is no model folder {name}. Give a folder or a Hub id.{folder_hint(name)}")


def check_folder(name: str) -> None:
    """Refuse, without loading anything, a path that holds no checkpoint."""
    check_path(name)
    if os.path.isdir(name) and not any(Path(name, file).is_file() for file in FIRST_FILES):
        raise FileNotFoundError(f"The folder {name} is no model: it has no config.json.")


class CheckpointFiles:
    """`hub` holds any of `HUB_ARGUMENTS`; an empty name has no files."""

    def __init__(self, name: str, **hub: Any) -> None:
        self.name = name
        self.hub = {key: value for key, value in hub.items() if value is not None}
        self.access = {key: value for key, value in self.hub.items() if key in ACCESS_ARGUMENTS}
        self.is_on_hub = bool(name) and not os.path.isdir(name)

    def file(self, name: str) -> Path | None:
        """Return a local path to a file, or None if the checkpoint lacks it or `is_unknown`."""
        if not self.name or ".." in Path(name).parts or Path(name).is_absolute():
            return None
        listing = self._listing
        if listing is not None and self._in_repository(name) not in listing:
            return None
        hub = self.hub | {"revision": self._revision}
        found = cached_file(self.name, name, _raise_exceptions_for_missing_entries=False, **hub)
        if found is None and listing is not None:
            raise self.not_cached(name)
        return Path(found) if found else None

    def is_unknown(self, name: str) -> bool:
        """Say whether a file that was not found may exist all the same: the cache cannot tell, and the Hub is away."""
        if not self.is_on_hub or self._listing is not None:
            return False
        cache = {"cache_dir": self.hub.get("cache_dir"), "revision": self._revision}
        return try_to_load_from_cache(self.name, self._in_repository(name), **cache) is not _CACHED_NO_EXIST

    def require(self, name: str) -> Path:
        if path := self.file(name):
            return path
        if self.is_unknown(name):
            raise self.not_cached(name)
        raise FileNotFoundError(f"The model {self.name!r} lacks its file {name}. Copy or download it again.")

    def folder(self, name: str) -> Path:
        """Return a local path to a whole subfolder. Transformers finds a model's own code only at a folder's top."""
        subfolder = self._in_repository(name)
        if not self.is_on_hub:
            return Path(self.name, subfolder)
        options = {"revision": self._revision, "allow_patterns": f"{subfolder}/*", **self._download_options}
        return Path(snapshot_download(self.name, **options), subfolder)

    def json(self, name: str, required: bool = False) -> Any:
        """Return the contents of a JSON file; an empty dict stands for one that is not there."""
        path = self.require(name) if required else self.file(name)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise ValueError(f"The file {name} of the model {self.name!r} is damaged: {error}") from error

    def not_cached(self, name: str) -> FileNotFoundError:
        return FileNotFoundError(
            f"The file {name} of the model {self.name!r} is not in the cache, and could not be fetched from the Hub. "
            "Load the model once with a network, or give a folder that holds all of it."
        )

    def _in_repository(self, name: str) -> str:
        return str(PurePosixPath(self.hub.get("subfolder", ""), name))

    @cached_property
    def _revision(self) -> Any:
        return resolve_revision(self.name, self.hub.get("revision"), **self._download_options)

    @property
    def _download_options(self) -> dict[str, Any]:
        return {key: self.hub[key] for key in ("token", "cache_dir", "local_files_only") if key in self.hub}

    @cached_property
    def _listing(self) -> set[str] | None:
        """The paths in the Hub repository, if they are known.

        A failed download does not always say whether the file exists. The listing does, and it stays in the cache.
        """
        if not self.is_on_hub:
            return None
        check_path(self.name)
        with suppress(OSError, ValueError):
            options = {"allow_patterns": FIRST_FILES, "tqdm_class": _NoProgress, **self._download_options}
            snapshot_download(self.name, revision=self._revision, **options)
        with suppress(CachedRepoTreeNotFoundError, ValueError):
            tree = get_cached_repo_tree(self.name, revision=self._revision, cache_dir=self.hub.get("cache_dir"))
            return {entry.path for entry in tree}
        return None


class _NoProgress(tqdm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, disable=True)
