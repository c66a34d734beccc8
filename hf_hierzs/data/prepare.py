"""Building a dataset into a folder that plain `load_dataset` reads, and pushing it to the Hub."""

import dataclasses
import os
import tempfile
import warnings
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, DatasetCard, HfApi

from ..files.atomic import StrPath, check_writable
from ..files.outputs import content_hash, writing_folder
from .builders import BUILDERS, Builder
from .bundle import TAXONOMY_FILE, UNSEEN_FILE, hub_errors
from .card import dataset_card
from .signing import is_edited, with_hash

_CARD = "README.md"
_DATA_FILES = (TAXONOMY_FILE, UNSEEN_FILE, "data/*.parquet")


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
        output: The folder. An earlier build in it is replaced only once the new one is complete.
        source: Your copy of the distribution, as an archive or a folder. Open datasets are downloaded without it.
        push_to_hub: A repository to upload the build to.
        private: Whether that repository must be private. Left out, it must for your own table and for data whose
            licence forbids passing it on; for the latter `False` is an error.
        **options: `seed` for the splits. `unseen`, a list or file of labels, is saved with the dataset and, unless
            the source comes already split, keeps the texts with those labels out of train.
            `20newsgroups` takes `tree`. `yelp` takes `taxonomy` and `reviews_per_business`. `table` takes
            `taxonomy`, `text_columns`, `label_column`, `skip_unknown`, `sheet`, `encoding` and `delimiter`.
    """
    builder = _checked_builder(name, source, options)
    check_writable(output, folder=True)
    if source is not None and Path(source).resolve().is_relative_to(Path(output, "data").resolve()):
        raise ValueError(f"The source {source} lies where the build would go. Choose another output folder.")
    if push_to_hub is not None:
        push_to_hub = _open_repository(push_to_hub, name, private)
    with (
        writing_folder(output, "dataset", outdated=[UNSEEN_FILE], last=_CARD) as folder,
        tempfile.TemporaryDirectory(dir=folder) as scratch,
    ):
        splits = builder.build(None if source is None else os.fspath(source), Path(scratch))
        _write_build(name, builder, splits, folder)
    if push_to_hub is not None:
        with hub_errors(f"push to {push_to_hub} (the build is complete in {output})"):
            _push(Path(output), push_to_hub, f"Build {builder.about.title}")
    return os.path.abspath(output)


def _push(folder: Path, repo_id: str, message: str) -> None:
    """Replace an earlier build in one commit. A card that a person wrote only gets the new list of files."""
    api = HfApi()
    remote = api.list_repo_files(repo_id, repo_type="dataset")
    card = (folder / _CARD).read_text(encoding="utf-8")
    if _CARD in remote:
        old = Path(api.hf_hub_download(repo_id, _CARD, repo_type="dataset")).read_text(encoding="utf-8")
        if is_edited(old):
            kept = DatasetCard(old)
            kept.data["configs"] = DatasetCard(card).data["configs"]
            card = kept.content
            warnings.warn(f"The {_CARD} of {repo_id} was kept, as a person may have written it.", stacklevel=3)
    files = [file.relative_to(folder).as_posix() for pattern in _DATA_FILES for file in folder.glob(pattern)]
    outdated = [file for file in remote if file not in files and any(fnmatch(file, p) for p in _DATA_FILES)]
    operations = [
        CommitOperationAdd(_CARD, card.encode()),
        *(CommitOperationAdd(file, folder / file) for file in files),
        *map(CommitOperationDelete, outdated),
    ]
    api.create_commit(repo_id, operations, commit_message=message, repo_type="dataset")


def _checked_builder(name: str, source: StrPath | None, options: dict[str, Any]) -> Builder:
    if name not in BUILDERS:
        raise ValueError(f"There is no dataset called {name!r}. Choose from {', '.join(BUILDERS)}.")
    kind = BUILDERS[name]
    allowed = [field.name for field in dataclasses.fields(kind) if field.init]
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
    return kind(**options)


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


def _write_build(name: str, builder: Builder, splits: list[Path], folder: Path) -> None:
    (folder / "data").mkdir()
    files = {}
    for split in splits:
        # `load_dataset` keys its cache on the card, not on the files, so their names must follow their content.
        files[split.stem] = f"data/{split.stem}-{content_hash(split)[:16]}.parquet"
        split.rename(folder / files[split.stem])
    builder.taxonomy.save(folder / TAXONOMY_FILE)
    if builder.unseen:
        (folder / UNSEEN_FILE).write_text("".join(f"{label}\n" for label in builder.unseen), encoding="utf-8")
    (folder / _CARD).write_bytes(with_hash(dataset_card(name, builder, files)).encode())
