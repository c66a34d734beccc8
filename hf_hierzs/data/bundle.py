"""Reading a dataset, from a folder or the Hub, with the taxonomy and the unseen labels that travel with it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..files import read_table, read_text
from ..files.atomic import StrPath
from ..files.cells import as_text
from ..files.text import suffix_of
from ..taxonomy import Taxonomy

if TYPE_CHECKING:
    import datasets

TAXONOMY_FILE = "taxonomy.json"
UNSEEN_FILE = "unseen.txt"

_SPLIT_NAMES = {"train": "train", "test": "test"} | dict.fromkeys(("validation", "valid", "val", "dev"), "validation")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIX = re.compile(r"\.(csv|tsv|tab|txt|json|jsonl|ndjson|parquet|xls[xm]?|gz|zip)$", re.IGNORECASE)


def is_dataset(source: object) -> bool:
    """Say whether `source` is a folder or looks like a Hub id. Nothing is asked of the Hub.

    `owner/name` is a mistyped path, not an id, if it ends like a data file or `owner` is a local folder.
    """
    if not isinstance(source, str | os.PathLike):
        return False
    if os.path.exists(source) or not isinstance(source, str):
        return os.path.isdir(source)
    return bool(_HUB_ID.fullmatch(source) and not _FILE_SUFFIX.search(source) and not Path(source).parent.exists())


def dataset_taxonomy(source: StrPath) -> Taxonomy | None:
    """Return the dataset's own taxonomy, if it has one."""
    file = _side_file(source, TAXONOMY_FILE)
    return Taxonomy.from_file(file) if file else None


def dataset_unseen(source: StrPath) -> list[str] | None:
    """Return the ids of the labels that the dataset holds out of training, if it has a seen/unseen split."""
    file = _side_file(source, UNSEEN_FILE)
    return [line for line in read_text(file).split("\n") if line.strip()] if file else None


def split_tables(folder: StrPath) -> dict[str, Path]:
    """Return the files in `folder` that are named after a split, such as `train.csv` or `dev.jsonl.gz`."""
    files: dict[str, Path] = {}
    for file in sorted(Path(folder).iterdir()):
        split = _SPLIT_NAMES.get(file.name.lower().partition(".")[0])
        if split and _FILE_SUFFIX.search(file.name) and files.setdefault(split, file) != file:
            raise ValueError(f"Both {files[split]} and {file} could be the {split} split. Move one of them away.")
    return files


def split_names(source: StrPath) -> list[str]:
    """Return the names of the dataset's splits. The result of `Dataset.save_to_disk` counts as `train`."""
    import datasets

    with hub_errors(f"read the dataset {source}"):
        if local := _spreadsheets(source) or _saved_to_disk(source):
            return list(local)
        return [str(split) for split in datasets.load_dataset_builder(_location(source)).config.data_files]


def load_split(source: StrPath, split: str) -> datasets.Dataset:
    """Load one split, or raise a ValueError that lists those there are."""
    import datasets

    with hub_errors(f"read the dataset {source}"):
        splits = _spreadsheets(source) or _saved_to_disk(source) or datasets.load_dataset(_location(source))
    if split not in splits:
        raise ValueError(f"The dataset {source} has no {split!r} split. It has: {', '.join(map(str, splits))}.")
    if isinstance(splits[split], Path):
        rows = read_table(splits[split]).checked_rows()
        return datasets.Dataset.from_list([{key: as_text(cell) for key, cell in row.values.items()} for row in rows])
    return splits[split]


@contextmanager
def hub_errors(action: str) -> Iterator[None]:
    """Turn the many exceptions of the Hub's client and of `datasets` into built-in ones that say what failed."""
    try:
        yield
    except Exception as error:
        if type(error).__module__ == "builtins" and not isinstance(error, OSError):
            raise
        from huggingface_hub.errors import RepositoryNotFoundError

        missing = isinstance(error, FileNotFoundError | RepositoryNotFoundError)
        raise (FileNotFoundError if missing else OSError)(
            f"Could not {action}: {str(error).strip().rstrip('.')}. "
            "Check the name and, for the Hub, the connection and your login (`hf auth login`)."
        ) from error


def _location(source: StrPath) -> str:
    # A relative folder called `text` or `json` would be taken for one of the library's own loaders.
    return os.path.abspath(source) if os.path.isdir(source) else os.fspath(source)


def _spreadsheets(source: StrPath) -> dict[str, Any]:
    """Return a folder's splits if they are spreadsheets. `datasets` would read `007` as 7 and `NA` as nothing."""
    files = split_tables(source) if os.path.isdir(source) else {}
    return files if all(suffix_of(file) in (".csv", ".tsv", ".xlsx") for file in files.values()) else {}


def _saved_to_disk(source: StrPath) -> dict[str, datasets.Dataset] | None:
    import datasets

    if Path(source, "dataset_dict.json").is_file():
        return datasets.load_from_disk(_location(source))
    if Path(source, "state.json").is_file() and Path(source, "dataset_info.json").is_file():
        return {"train": datasets.load_from_disk(_location(source))}
    return None


def _side_file(source: StrPath, name: str) -> Path | None:
    if os.path.isdir(source):
        return Path(source, name) if Path(source, name).is_file() else None
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    with hub_errors(f"read the dataset {source}"):
        try:
            return Path(hf_hub_download(os.fspath(source), name, repo_type="dataset"))
        except RemoteEntryNotFoundError:
            return None
        except LocalEntryNotFoundError:
            # Offline, the cache may still remember that the repository has no such file.
            if try_to_load_from_cache(os.fspath(source), name, repo_type="dataset") is None:
                raise
            return None
