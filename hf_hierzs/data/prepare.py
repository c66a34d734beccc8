"""Building a dataset into a folder that plain `load_dataset` reads, and pushing it to the Hub."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import datasets
from huggingface_hub import HfApi

from ..files.atomic import StrPath, check_writable, replacing_folder
from .builders import BUILDERS, Builder
from .bundle import TAXONOMY_FILE, UNSEEN_FILE, hub_errors
from .card import TAG, dataset_card

# The files that a build owns, in a folder or a repository.
_OWNED = ["README.md", TAXONOMY_FILE, UNSEEN_FILE, "data/*.parquet"]


def prepare_dataset(
    name: str,
    output: StrPath,
    source: StrPath | None = None,
    *,
    push_to_hub: str | None = None,
    private: bool | None = None,
    **options: Any,
) -> str:
    """Build a dataset as Parquet files with a card and its taxonomy, and return the folder for `load_dataset`.

    Args:
        name: `reuters21578`, `20newsgroups`, `wos`, `yelp`, `rcv1`, `ag-multi`, or `table` for your own.
        output: A new or empty folder, or an earlier build. That is replaced only once the new one is complete.
        source: Your copy of the distribution, as an archive or a folder. Open datasets are downloaded without it.
        push_to_hub: A repository to upload the build to.
        private: Whether that repository must be private. Left out, it must for your own table and for data whose
            licence forbids passing it on; for the latter `False` is an error.
        **options: `seed` for the splits. `unseen`, a list or file of labels, is saved with the dataset and, unless
            the source comes already split, keeps the texts with those labels out of train.
            `20newsgroups` takes `tree`. `yelp` takes `taxonomy` and `reviews_per_business`. `table` takes
            `taxonomy`, `text_columns`, `label_column`, `skip_unknown`, `sheet`, `encoding` and `delimiter`.
    """
    kind = _check_request(name, source, options)
    _check_output(Path(output))
    if push_to_hub is not None:
        push_to_hub = _open_repository(push_to_hub, name, private)
    with replacing_folder(output) as folder:
        # A cache of its own, since `datasets` would reuse an earlier build without looking at the source.
        with tempfile.TemporaryDirectory(dir=folder) as cache:
            builder = kind(cache_dir=cache, dataset_name="rows", config_id="build", data_dir=_text(source), **options)
            _write_build(name, builder, Path(cache, "parquet"), folder)
        _keep_other_files(Path(output), folder)
    if push_to_hub is not None:
        with hub_errors(f"push to {push_to_hub} (the build is complete in {output})"):
            HfApi().upload_folder(
                repo_id=push_to_hub,
                repo_type="dataset",
                folder_path=output,
                allow_patterns=_OWNED,
                delete_patterns=_OWNED,
                commit_message=f"Build {kind.about.title}",
            )
    return os.path.abspath(output)


def _text(path: StrPath | None) -> str | None:
    return None if path is None else os.fspath(path)


def _check_request(name: str, source: StrPath | None, options: dict[str, Any]) -> type[Builder]:
    if name not in BUILDERS:
        raise ValueError(f"There is no dataset called {name!r}. Choose from {', '.join(BUILDERS)}.")
    kind = BUILDERS[name]
    inherited = {field.name for field in dataclasses.fields(datasets.BuilderConfig)}
    allowed = [field.name for field in dataclasses.fields(kind.BUILDER_CONFIG_CLASS) if field.name not in inherited]
    if unknown := [option for option in options if option not in allowed]:
        raise TypeError(f"The dataset {name} has no option {unknown[0]!r}. Its options are {', '.join(allowed)}.")
    if source is None and kind.about.url is None:
        raise ValueError(f"The dataset {name} cannot be downloaded. Give your copy (--source): {kind.about.needs}.")
    if not isinstance(source, str | os.PathLike | None):
        raise TypeError(
            f"The source must be the path of a file or a folder, not a {type(source).__name__}. "
            "Save the table first, for example with its `to_parquet` method."
        )
    if source is not None and not os.path.exists(source):
        raise FileNotFoundError(f"The source {source} does not exist. It should be {kind.about.needs}.")
    for option in ("taxonomy", "unseen"):
        if isinstance(options.get(option), str | os.PathLike) and not os.path.isfile(options[option]):
            raise FileNotFoundError(f"The {option} file {options[option]} does not exist.")
    return kind


def _check_output(output: Path) -> None:
    check_writable(output, folder=True)
    card = output / "README.md"
    is_build = card.is_file() and f"- {TAG}".encode() in card.read_bytes().splitlines() and (output / "data").is_dir()
    if output.exists() and any(output.iterdir()) and not is_build:
        raise FileExistsError(f"{output} holds files that are not an earlier build. Choose a new or empty folder.")


def _open_repository(repo_id: str, name: str, private: bool | None) -> str:
    """Create the repository if need be, so that a bad name or token shows before the build, and return its full id."""
    about = BUILDERS[name].about
    forbidden = f"The licence of {about.title} forbids passing it on"
    if private is False and not about.may_share:
        raise ValueError(f"{forbidden}, so it can only be pushed to a private repository.")
    if private is None and (name == "table" or not about.may_share):
        private = True
    api = HfApi()
    with hub_errors(f"open the repository {repo_id}"):
        repo_id = api.create_repo(repo_id, repo_type="dataset", private=private, exist_ok=True).repo_id
        # A repository that was already there keeps its visibility, whatever was asked for.
        exposed = private and not api.dataset_info(repo_id).private
    if exposed:
        reason = "To publish the data, pass --public (private=False)" if about.may_share else forbidden
        raise ValueError(f"The repository {repo_id} is public. Make it private, or name a new one. {reason}.")
    return repo_id


def _write_build(name: str, builder: Builder, scratch: Path, folder: Path) -> None:
    builder.download_and_prepare(str(scratch), file_format="parquet")
    (folder / "data").mkdir()
    files: dict[str, list[str]] = {}
    for split in builder.info.splits:
        for number, shard in enumerate(sorted(scratch.glob(f"rows-{split}*.parquet"))):
            # `load_dataset` keys its cache on the card, not on the files, so their names must follow their content.
            with shard.open("rb") as stream:
                path = f"data/{split}-{number:05}-{hashlib.file_digest(stream, 'sha256').hexdigest()[:16]}.parquet"
            shard.rename(folder / path)
            files.setdefault(str(split), []).append(path)
    builder.taxonomy.save(folder / TAXONOMY_FILE)
    if builder.unseen:
        (folder / UNSEEN_FILE).write_text("".join(f"{label}\n" for label in builder.unseen), encoding="utf-8")
    (folder / "README.md").write_text(dataset_card(name, builder, files), encoding="utf-8")


def _keep_other_files(old: Path, new: Path) -> None:
    """Copy over what the user put beside an earlier build, such as notes or a `.git` folder."""
    owned = {file for pattern in _OWNED for file in old.glob(pattern)}

    def skipped(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name) in owned]

    if old.exists():
        shutil.copytree(old, new, symlinks=True, ignore=skipped, dirs_exist_ok=True)
