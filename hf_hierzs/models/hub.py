"""Uploading a model to the Hub. Everything pushes through `push`."""

import inspect
import tempfile
from typing import Any

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from .card import METADATA_KEYS
from .saved_model import SavedModel
from .saving import save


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
    """Upload what `save` writes, in one commit, and return that commit or with `run_as_future` its future.

    `options` are the card's metadata (`tags`, `license`, `language`, `datasets`) and the other keywords of
    `HfApi.upload_folder`. Nothing is made on the Hub before they and the model have been checked.
    """
    options.pop("max_shard_size", None)  # Transformers takes it; these models are always one file
    metadata = {key: options.pop(key) for key in METADATA_KEYS if key in options}
    if unknown := options.keys() - inspect.signature(HfApi.upload_folder).parameters.keys():
        raise TypeError(f"push_to_hub has no argument {min(unknown)!r}. Leave it out.")
    model.check_finite()

    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    if revision is not None and not revision.startswith("refs/pr/"):
        _create_branch(api, repo_id, revision, create_pr)
    # The files are written now, so that a model that goes on training is uploaded as it is at this call.
    staging = tempfile.TemporaryDirectory()
    save(model, staging.name, repo_id=repo_id, **metadata)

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


def _create_branch(api: HfApi, repo_id: str, branch: str, for_pull_request: bool) -> None:
    try:
        api.create_branch(repo_id, branch=branch, exist_ok=True)
    except HfHubHTTPError as error:
        # Someone who may not write to a repository can still open a pull request against a branch that it has.
        if not (for_pull_request and error.response.status_code == 403):
            raise
