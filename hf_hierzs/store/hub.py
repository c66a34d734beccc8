"""Uploading a model to the Hub. Everything pushes through `push`."""

import inspect
import tempfile
import warnings
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from ..data.signing import is_edited, with_hash
from .card import CARD, METADATA_KEYS, card_text
from .privacy import holds_user_texts, public_form, public_notice
from .saved_model import SavedModel
from .saving import ADAPTER_FILES


def push(
    model: SavedModel,
    repo_id: str,
    *,
    commit_message: str | None = None,
    private: bool | None = None,
    token: Any = None,
    revision: str | None = None,
    create_pr: bool = False,
    run_as_future: bool = False,
    **options: Any,
) -> Any:
    """Upload a model and its card, in one commit, and return that commit or with `run_as_future` its future.

    A fitted or trained model is private, unless `private` is False, which uploads its `public_form`.
    `options` are the card's metadata (`tags`, `license`, `language`, `datasets`) and the other keywords of
    `HfApi.upload_folder`. Nothing is made on the Hub before they and the model have been checked.
    """
    options.pop("max_shard_size", None)  # Transformers takes it; these models are always one file
    metadata = {key: options.pop(key) for key in METADATA_KEYS if key in options}
    if unknown := options.keys() - inspect.signature(HfApi.upload_folder).parameters.keys():
        raise TypeError(f"push_to_hub has no argument {min(unknown)!r}. Leave it out.")
    model.check_finite()

    if private is None and holds_user_texts(model):
        private = True
    if private is False:
        if holds_user_texts(model):
            warnings.warn(public_notice(model), stacklevel=2)
        model = public_form(model)

    api = HfApi(token=token)
    repo_id = open_repository(repo_id, private=private, token=token)
    if revision is not None and not revision.startswith("refs/pr/"):
        _create_branch(api, repo_id, revision, create_pr)
    # The files are written now, so that a model that goes on training is uploaded as it is at this call.
    staging = tempfile.TemporaryDirectory()
    model.write(Path(staging.name))
    if _may_replace_card(api, repo_id, revision):
        Path(staging.name, CARD).write_bytes(with_hash(card_text(model, repo_id=repo_id, **metadata)).encode())
    deleted = options.pop("delete_patterns", None) or []
    options["delete_patterns"] = [*ADAPTER_FILES, *([deleted] if isinstance(deleted, str) else deleted)]

    def upload() -> Any:
        with staging:
            return api.upload_folder(
                repo_id=repo_id,
                folder_path=staging.name,
                commit_message=commit_message or "Upload a hierarchical classifier",
                revision=revision,
                create_pr=create_pr,
                **options,
            )

    return api.run_as_future(upload) if run_as_future else upload()


def open_repository(repo_id: str, *, private: bool | None, token: Any = None) -> str:
    """Create a model's repository if need be, and return its full id. Refuse a public one if it must be `private`."""
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    # A repository that was already there keeps its visibility, whatever was asked for.
    if private and not api.model_info(repo_id).private:
        raise ValueError(
            f"The repository {repo_id} is public, so nothing was sent. Make it private, or name a new one. "
            "To publish the model, pass private=False."
        )
    return repo_id


def _may_replace_card(api: HfApi, repo_id: str, revision: str | None) -> bool:
    if not api.file_exists(repo_id, CARD, revision=revision):
        return True
    card = Path(api.hf_hub_download(repo_id, CARD, revision=revision)).read_text(encoding="utf-8", errors="replace")
    if is_edited(card):
        warnings.warn(f"The {CARD} of {repo_id} was kept, as a person may have written it.", stacklevel=3)
        return False
    return True


def _create_branch(api: HfApi, repo_id: str, branch: str, for_pull_request: bool) -> None:
    try:
        api.create_branch(repo_id, branch=branch, exist_ok=True)
    except HfHubHTTPError as error:
        # Someone who may not write to a repository can still open a pull request against a branch that it has.
        if not (for_pull_request and error.response.status_code == 403):
            raise
